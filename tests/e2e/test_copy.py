"""kubectl cp of a large file. A file of its own, as only the plain build's memory can be judged."""

import hashlib
import os
import re
from pathlib import Path

MEGABYTE = 1_000_000


def kilobytes(process, name):
    return int(re.search(rf"{name}:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def checksum(path):
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def test_a_large_file_goes_both_ways_in_flat_memory(pods, spare, tmp_path, monkeypatch):
    pods.create("idle", nodeName=spare.node).wait_ready()
    gateway = spare.process("gateway")
    is_sanitized = b"__asan_init" in Path(f"/proc/{gateway.pid}/exe").read_bytes()
    original, inside, back = tmp_path / "original", pods.shared / "copy", tmp_path / "back"
    original.write_bytes(os.urandom((10 if is_sanitized else 100) * MEGABYTE))
    pods.kubectl("exec", "idle", "--", "true")
    before = kilobytes(gateway, "VmRSS")

    for uses_websockets in ("true", "false"):
        monkeypatch.setenv("KUBECTL_REMOTE_COMMAND_WEBSOCKETS", uses_websockets)
        pods.kubectl("cp", str(original), "idle:/shared/copy")
        pods.kubectl("cp", "idle:/shared/copy", str(back))
        assert checksum(inside) == checksum(back) == checksum(original)
        inside.unlink()
        back.unlink()
    original.unlink()

    peak = kilobytes(gateway, "VmHWM")
    print(f"the gateway had {before} kB before, and {peak} kB at most")
    assert is_sanitized or peak - before < 4096  # ASan holds freed memory back.
