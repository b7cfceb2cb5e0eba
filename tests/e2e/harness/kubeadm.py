"""Has the real kubeadm give the cluster what its own have: cluster-info, configuration and RBAC."""

import json
from pathlib import Path

from demo import api, kubeconfig, network, paths, pki, tools

_VERSION = "kubeadm.k8s.io/v1beta4"


def publish_cluster(scratch: Path, *components: api.Object, **cluster: object) -> Path:
    """Takes components' configurations, and keys of the cluster's. Returns kubeadm's file."""
    documents: list[api.Object] = [
        {
            "apiVersion": _VERSION,
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": network.NODE_IP, "bindPort": api.PORT},
            "nodeRegistration": {"criSocket": "unix:///none"},
        },
        {
            "apiVersion": _VERSION,
            "kind": "ClusterConfiguration",
            "kubernetesVersion": tools.KUBERNETES_VERSION,
            "networking": {"serviceSubnet": network.SERVICE_SUBNET},
            **cluster,
        },
        *components,
    ]
    config = scratch / "kubeadm.yaml"
    config.write_text("\n---\n".join(map(json.dumps, documents)))
    admin = kubeconfig.write(scratch / "admin.conf", api.URL, pki.ADMIN)
    for phase in ("upload-config all", "bootstrap-token"):
        tools.run(
            "kubeadm",
            "init",
            "phase",
            *phase.split(),
            f"--config={config}",
            f"--kubeconfig={admin}",
        )
    return config


def join_command() -> str:
    admin = f"--kubeconfig={paths.ADMIN_KUBECONFIG}"
    return tools.run("kubeadm", "token", "create", "--print-join-command", admin).strip()
