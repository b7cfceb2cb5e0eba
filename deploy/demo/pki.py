"""The cluster's certificate authority, and the keys and certificates that it issues."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import paths, tools

_NEW_CERTIFICATE = "openssl req -x509 -days 365 -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"


@dataclass(frozen=True)
class KeyPair:
    certificate: Path
    key: Path

    @staticmethod
    def named(name: str) -> "KeyPair":
        return KeyPair(paths.PKI / f"{name}.crt", paths.PKI / f"{name}.key")


CA = KeyPair.named("ca")
ADMIN = KeyPair.named("admin")
API_SERVER = KeyPair.named("apiserver")
TOKEN_SIGNER = KeyPair.named("token-signer")


def _generate(pair: KeyPair, subject: str, *options: str | Path) -> KeyPair:
    paths.PKI.mkdir(mode=0o700, exist_ok=True)
    outputs: list[str | Path] = ["-out", pair.certificate, "-keyout", pair.key]
    tools.run(
        *_NEW_CERTIFICATE.split(), "-config", "/dev/null", "-subj", subject, *outputs, *options
    )
    return pair


def create_authority(pair: KeyPair = CA) -> KeyPair:
    """Makes a self-signed authority: the cluster's own, or a stranger for a test."""
    return _generate(
        pair,
        f"/CN=podvisor demo {pair.key.stem}",
        "-addext",
        "basicConstraints=critical,CA:TRUE",
        "-addext",
        "keyUsage=critical,keyCertSign,digitalSignature",
    )


def issue(
    pair: KeyPair, subject: str, alt_names: Sequence[str] = (), authority: KeyPair = CA
) -> KeyPair:
    """Makes a certificate for a subject such as "/O=group/CN=user", good for client and server."""
    options: list[str | Path] = ["-CA", authority.certificate, "-CAkey", authority.key]
    options += ["-set_serial", str(secrets.randbits(63))]
    options += ["-addext", "extendedKeyUsage=clientAuth,serverAuth"]
    if alt_names:
        options += ["-addext", f"subjectAltName={','.join(alt_names)}"]
    return _generate(pair, subject, *options)
