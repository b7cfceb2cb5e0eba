"""Builds OCI images in memory: busybox, or any layers and configuration."""

import functools
import gzip
import hashlib
import io
import json
import platform
import shutil
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import tools

MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
TAR_TYPE = "application/vnd.oci.image.layer.v1.tar"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())

Entry = tuple[tarfile.TarInfo, bytes]


def digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def entry(name: str, kind: bytes, content: bytes = b"", /, **attributes: object) -> Entry:
    """Any tar entry. The attributes are TarInfo's: mode, uid, linkname, pax_headers and so on."""
    info = tarfile.TarInfo(name)
    info.type, info.size = kind, len(content)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info, content


def file(name: str, content: bytes | str = b"", mode: int = 0o644, **attributes: object) -> Entry:
    data = content.encode() if isinstance(content, str) else content
    return entry(name, tarfile.REGTYPE, data, mode=mode, **attributes)


def directory(name: str, mode: int = 0o755, **attributes: object) -> Entry:
    return entry(name, tarfile.DIRTYPE, b"", mode=mode, **attributes)


def symlink(name: str, target: str) -> Entry:
    return entry(name, tarfile.SYMTYPE, mode=0o777, linkname=target)


def archive(*entries: Entry) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w", format=tarfile.PAX_FORMAT) as tar:
        for info, content in entries:
            tar.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


@dataclass(frozen=True)
class Blob:
    media_type: str
    content: bytes

    @property
    def digest(self) -> str:
        return digest(self.content)

    def descriptor(self) -> dict[str, object]:
        return {"mediaType": self.media_type, "digest": self.digest, "size": len(self.content)}


@dataclass(frozen=True)
class Layer(Blob):
    diff_id: str  # The digest of the uncompressed archive.


def layer(*entries: Entry) -> Layer:
    """A gzip layer. For another encoding, make a Layer from archive()."""
    tar = archive(*entries)
    return Layer(f"{TAR_TYPE}+gzip", gzip.compress(tar, compresslevel=1, mtime=0), digest(tar))


@dataclass(frozen=True)
class Image:
    manifest: Blob
    config: Blob
    layers: Sequence[Layer]


def build(layers: Sequence[Layer], **config: object) -> Image:
    """Takes the lowest layer first, and the image's settings as keywords: Cmd, Env, User..."""
    settings = {
        "os": "linux",
        "architecture": ARCHITECTURE,
        "config": config,
        "rootfs": {"type": "layers", "diff_ids": [each.diff_id for each in layers]},
    }
    config_blob = Blob(CONFIG_TYPE, json.dumps(settings).encode())
    manifest = {
        "schemaVersion": 2,
        "mediaType": MANIFEST_TYPE,
        "config": config_blob.descriptor(),
        "layers": [each.descriptor() for each in layers],
    }
    return Image(Blob(MANIFEST_TYPE, json.dumps(manifest).encode()), config_blob, layers)


@functools.cache
def busybox_layer() -> Layer:
    program = Path(shutil.which("busybox") or "busybox")
    applets = set(tools.run(program, "--list").split()) - {"busybox"}
    return layer(
        directory("bin"),
        file("bin/busybox", program.read_bytes(), 0o755),
        *(symlink(f"bin/{applet}", "busybox") for applet in sorted(applets)),
        directory("etc"),
        file("etc/passwd", "root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n"),
        file("etc/group", "root:x:0:\nnogroup:x:65534:\n"),
        directory("root", 0o700),
        directory("tmp", 0o1777),
    )


def busybox(*more_layers: Layer, **config: object) -> Image:
    defaults: dict[str, object] = {"Cmd": ["sh"], "Env": ["PATH=/bin"]}
    return build([busybox_layer(), *more_layers], **{**defaults, **config})
