"""Ways to reach a pod through the API server, each as lean as its measurement needs."""

import contextlib
import json
import ssl
import subprocess
import threading
import urllib.parse
from collections.abc import Iterator, Sequence
from pathlib import Path

from demo import api, pki
from demo.errors import ClusterError
from harness.pod import Pod

TIMEOUT_SECONDS = 60
_STDOUT, _STATUS = b"\1", b"\3"


class Executor:
    """Speaks what kubectl speaks, without its start-up, which takes longer than an exec."""

    def __init__(self, pod: Pod) -> None:
        self._url = f"{api.URL.replace('https', 'wss')}{pod.path}/exec"
        self._tls = ssl.create_default_context(cafile=pki.CA.certificate)
        self._tls.load_cert_chain(pki.ADMIN.certificate, pki.ADMIN.key)

    def run(self, *command: str) -> bytes:
        """Returns the output of a command, as soon as it is known to have succeeded."""
        # Imported late, so that the host can tell what is missing.
        import websocket  # type: ignore[import]

        query = urllib.parse.urlencode({"command": command, "stdout": 1, "stderr": 1}, doseq=True)
        output = status = b""
        try:
            connection = websocket.create_connection(
                f"{self._url}?{query}",
                TIMEOUT_SECONDS,
                subprotocols=["v5.channel.k8s.io"],
                sslopt={"context": self._tls},
            )
            with contextlib.closing(connection.sock):
                while not status and (message := connection.recv()):
                    output += message[1:] if message.startswith(_STDOUT) else b""
                    status += message[1:] if message.startswith(_STATUS) else b""
        except (websocket.WebSocketException, OSError) as error:
            raise ClusterError(f"exec of {command}: {error}") from error
        if not status or json.loads(status)["status"] != "Success":
            raise ClusterError(f"exec of {command}: {status.decode() or 'no status came'}")
        return output


def kubectl_exec(pod: Pod, *command: str, stdin: bool = False) -> list[str]:
    kubectl = ["kubectl", "exec", f"--namespace={pod.namespace}", f"--stdin={stdin}"]
    return [*kubectl, pod.name, "--", *command]


def curl_log(pod: Pod, **query: object) -> list[str]:
    """`kubectl logs` makes a system call for each line, and would be all that is measured."""
    curl = ["curl", "--silent", "--show-error", "--fail", "--no-buffer", "--http2"]
    curl += ["--cacert", str(pki.CA.certificate)]
    curl += ["--cert", str(pki.ADMIN.certificate), "--key", str(pki.ADMIN.key)]
    return [*curl, f"{api.URL}{pod.path}/log?{urllib.parse.urlencode(query)}"]


@contextlib.contextmanager
def running(
    argv: Sequence[str], source: Path = Path("/dev/null"), sink: Path = Path("/dev/null")
) -> Iterator[subprocess.Popen[bytes]]:
    """Starts a client. Leaving the block waits for it, and it must succeed."""
    with source.open("rb") as stdin, sink.open("wb") as stdout:
        process = subprocess.Popen(argv, stdin=stdin, stdout=stdout, stderr=subprocess.PIPE)
    # A timeout on the wait itself would poll, and blur the moment of the exit.
    watchdog = threading.Timer(TIMEOUT_SECONDS, process.kill)
    watchdog.start()
    try:
        yield process
        _, complaint = process.communicate()
    finally:
        watchdog.cancel()
        process.kill()
    if process.returncode != 0:
        raise ClusterError(
            f"`{' '.join(argv)}` exited with {process.returncode}: {complaint.decode().strip()}"
        )


def run(
    argv: Sequence[str], source: Path = Path("/dev/null"), sink: Path = Path("/dev/null")
) -> None:
    with running(argv, source, sink):
        pass
