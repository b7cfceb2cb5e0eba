import json

import pytest

from demo import control_plane, network
from demo.api import Api

from . import addons
from .machine import NAME, Machine


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    addons.start_cluster(tmp_path_factory.mktemp("kubeadm"))
    control_plane.wait_for_namespace(client := Api(), "default")
    return client


@pytest.fixture(scope="module")
def machine(request, api):
    """Fresh for each file, but for a pod network, its modules and the way to our registry."""
    made = Machine(request.path.stem.removeprefix("test_"))
    made.boot()
    ipam = {"type": "host-local", "subnet": network.POD_SUBNET, "routes": [{"dst": "0.0.0.0/0"}]}
    bridge = {"type": "bridge", "isGateway": True, "hairpinMode": True, "ipam": ipam}
    pods = {"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge]}
    made.put("/etc/cni/net.d/10-pods.conflist", json.dumps(pods))
    made.put(
        "/etc/default/kubelet", f'KUBELET_EXTRA_ARGS="--insecure-registry={addons.REGISTRY}"\n'
    )
    made.put("/etc/modules-load.d/kubernetes.conf", "br_netfilter\nnf_conntrack\n")
    made.run("systemctl restart systemd-modules-load; sync")
    yield made
    made.cut_power()
    api.request("DELETE", "/apis/apps/v1/namespaces/default/deployments")
    api.delete(f"/api/v1/nodes/{NAME}")
    api.request("DELETE", "/api/v1/namespaces/default/pods?gracePeriodSeconds=0")
    api.request("DELETE", "/api/v1/namespaces/kube-system/pods?gracePeriodSeconds=0")
