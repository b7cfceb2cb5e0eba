"""The real registry once more, with the same images, behind Basic or Bearer authentication."""

import base64
import contextlib
import json
import secrets
import socket
import ssl
import subprocess
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

from demo import pki, registry
from demo.daemon import Daemon

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)
    import crypt

_SERVICE = "private"


@contextlib.contextmanager
def _serving(auth: object) -> Iterator[str]:
    daemon = Daemon(f"registry-{secrets.token_hex(4)}")
    # Go binds with SO_REUSEADDR too, so the port is ours until it listens.
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{holder.getsockname()[1]}"
        registry.start(daemon, address, auth=auth)
    try:
        yield address
    finally:
        daemon.stop()


def with_passwords(file: Path, passwords: dict[str, str]) -> contextlib.AbstractContextManager[str]:
    """Yields its address. The passwords' hashes go to `file`."""
    salt = crypt.mksalt(crypt.METHOD_BLOWFISH, rounds=16)
    file.write_text("".join(f"{u}:{crypt.crypt(p, salt)}\n" for u, p in passwords.items()))
    return _serving({"htpasswd": {"realm": _SERVICE, "path": str(file)}})


def with_tokens(realm: str) -> contextlib.AbstractContextManager[str]:
    """Yields its address. It accepts what token() makes."""
    names = {"service": _SERVICE, "issuer": _SERVICE}
    return _serving({"token": {"realm": realm, "rootcertbundle": str(pki.CA.certificate), **names}})


def token(scope: str, age_s: int = 0) -> str:
    """A JWT for "repository:NAME:pull", good for five minutes from its making."""
    kind, name, action = scope.split(":")
    made = int(time.time()) - age_s
    claims: dict[str, object] = {"iss": _SERVICE, "aud": _SERVICE, "nbf": made, "exp": made + 300}
    claims["access"] = [{"type": kind, "name": name, "actions": [action]}]
    signer = base64.b64encode(ssl.PEM_cert_to_DER_cert(pki.ADMIN.certificate.read_text()))
    parts = [{"alg": "ES256", "x5c": [signer.decode()]}, claims]
    text = b".".join(_url_safe(json.dumps(part).encode()) for part in parts)
    return (text + b"." + _url_safe(_sign(text))).decode()


def _url_safe(data: bytes) -> bytes:
    return base64.urlsafe_b64encode(data).rstrip(b"=")


def _sign(text: bytes) -> bytes:
    """A JWT has ECDSA's two numbers side by side, where openssl writes a DER sequence."""
    argv = ["openssl", "dgst", "-sha256", "-sign", str(pki.ADMIN.key)]
    der = subprocess.run(argv, input=text, capture_output=True, check=True).stdout
    end = 4 + der[3]
    numbers = (der[4:end], der[end:][2:])
    return b"".join(int.from_bytes(each, "big").to_bytes(32, "big") for each in numbers)
