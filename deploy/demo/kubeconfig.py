"""Writes kubeconfig files, in the form that kubeadm gives them."""

import base64
from pathlib import Path

from . import pki

_TEMPLATE = """\
apiVersion: v1
kind: Config
current-context: demo
contexts:
- name: demo
  context:
    cluster: demo
    user: demo
clusters:
- name: demo
  cluster:
    server: {server}
    certificate-authority-data: {authority}
users:
- name: demo
  user:
    client-certificate-data: {certificate}
    client-key-data: {key}
"""


def inline(file: Path) -> str:
    """A file's content as the value of a *-data key."""
    return base64.b64encode(file.read_bytes()).decode()


def write(path: Path, server: str, user: pki.KeyPair) -> Path:
    path.touch(mode=0o600)
    path.write_text(
        _TEMPLATE.format(
            server=server,
            authority=inline(pki.CA.certificate),
            certificate=inline(user.certificate),
            key=inline(user.key),
        )
    )
    return path
