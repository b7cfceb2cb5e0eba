"""etcd, the API server, the controller manager and the scheduler."""

import http.client

from . import api, kubeconfig, network, paths, pki
from .daemon import Daemon

ETCD = Daemon("etcd")
API_SERVER = Daemon("kube-apiserver")
CONTROLLER_MANAGER = Daemon("kube-controller-manager")
SCHEDULER = Daemon("kube-scheduler")

ETCD_URL = "http://127.0.0.1:2379"
# These programs are short-lived and share few cores: trade memory for less garbage collection.
_GO_TUNING = {"GOGC": "300"}
_CLIENT_FLAGS = (
    f"--kubeconfig={paths.ADMIN_KUBECONFIG}",
    "--kube-api-qps=200",
    "--kube-api-burst=400",
    "--leader-elect=false",
    "--secure-port=0",
)


def start() -> None:
    """Returns when the API server is ready. The controllers follow a little later."""
    _start_etcd()
    _create_credentials()
    start_api_server()
    CONTROLLER_MANAGER.start(
        [
            "kube-controller-manager",
            *_CLIENT_FLAGS,
            "--controllers=*,bootstrapsigner",
            f"--root-ca-file={pki.CA.certificate}",
            f"--cluster-signing-cert-file={pki.CA.certificate}",
            f"--cluster-signing-key-file={pki.CA.key}",
            f"--service-account-private-key-file={pki.TOKEN_SIGNER.key}",
            # The default is below /usr, where it would be created on the host.
            f"--flex-volume-plugin-dir={paths.STATE}/flex-volumes",
        ],
        _GO_TUNING,
    )
    SCHEDULER.start(["kube-scheduler", *_CLIENT_FLAGS], _GO_TUNING)


def start_api_server() -> None:
    """Also ends an outage that began with API_SERVER.stop()."""
    API_SERVER.start(
        [
            "kube-apiserver",
            f"--etcd-servers={ETCD_URL}",
            f"--advertise-address={network.NODE_IP}",
            f"--secure-port={api.PORT}",
            f"--tls-cert-file={pki.API_SERVER.certificate}",
            f"--tls-private-key-file={pki.API_SERVER.key}",
            f"--client-ca-file={pki.CA.certificate}",
            "--authorization-mode=Node,RBAC",
            "--enable-admission-plugins=NodeRestriction",
            "--enable-bootstrap-token-auth",
            "--allow-privileged",
            f"--service-cluster-ip-range={network.SERVICE_SUBNET}",
            "--service-account-issuer=https://kubernetes.default.svc.cluster.local",
            f"--service-account-key-file={pki.TOKEN_SIGNER.certificate}",
            f"--service-account-signing-key-file={pki.TOKEN_SIGNER.key}",
            f"--kubelet-client-certificate={pki.ADMIN.certificate}",
            f"--kubelet-client-key={pki.ADMIN.key}",
            "--kubelet-preferred-address-types=InternalIP",
        ],
        _GO_TUNING,
    )
    client = api.Api()
    API_SERVER.wait_until("the API server to be ready", lambda: _is_ready(client))


def wait_for_namespace(client: api.Api, name: str) -> None:
    """Waits for what the controllers add to every namespace, and every pod needs."""
    for needed in ("serviceaccounts/default", "configmaps/kube-root-ca.crt"):
        path = f"/api/v1/namespaces/{name}/{needed}"
        CONTROLLER_MANAGER.wait_until(path, lambda: client.find(path))


def _start_etcd() -> None:
    ETCD.start(
        [
            "etcd",
            f"--data-dir={paths.STATE}/etcd",
            f"--listen-client-urls={ETCD_URL}",
            f"--advertise-client-urls={ETCD_URL}",
            # The only member need not wait long to elect itself.
            "--heartbeat-interval=50",
            "--election-timeout=250",
        ],
        # etcd 3.4 runs on arm64 only when told to.
        {"ETCD_UNSUPPORTED_ARCH": "arm64", **_GO_TUNING},
    )


def _create_credentials() -> None:
    pki.create_authority()
    pki.issue(pki.ADMIN, "/O=system:masters/CN=demo-admin")
    pki.issue(pki.TOKEN_SIGNER, "/CN=token-signer")
    addresses = ("127.0.0.1", network.NODE_IP, network.API_SERVICE_IP)
    names = ["DNS:localhost", "DNS:kubernetes.default.svc", *(f"IP:{ip}" for ip in addresses)]
    pki.issue(pki.API_SERVER, "/CN=kube-apiserver", names)
    kubeconfig.write(paths.ADMIN_KUBECONFIG, api.URL, pki.ADMIN)


def _is_ready(client: api.Api) -> bool:
    try:
        return client.request("GET", "/readyz") == b"ok"
    except (OSError, http.client.HTTPException, api.ApiError):
        return False
