"""A Debian machine in qemu, whose only network is the sandbox's. Its units are in guest/."""

import contextlib
import shlex
import signal
import socket
from pathlib import Path

from demo import paths, tools
from demo.daemon import Daemon
from demo.errors import ClusterError

PARTS = tools.REPOSITORY / "build/vm"
NAME = "vm"
_SHELL = ("192.0.2.20", 2222)
_TAP = "tap0"
_KERNEL_FLAGS = "root=/dev/vda rw console=ttyS0 net.ifnames=0 systemd.journald.forward_to_console=1"


class Machine:
    """Fresh when made. Its journal goes to the console, which is the daemon's log."""

    def __init__(self, name: str) -> None:
        self.qemu = Daemon(name)
        self._disk = paths.STATE / f"{name}.disk"
        tools.run("cp", "--sparse=always", PARTS / "machine/disk", self._disk)
        if not Path("/sys/class/net", _TAP).exists():
            tools.run("ip", "tuntap", "add", _TAP, "mode", "tap")
            tools.run("ip", "link", "set", _TAP, "master", "uplink", "up")

    def boot(self) -> None:
        self.qemu.start(
            [
                "qemu-system-x86_64",
                # Emulated, since a KVM within another machine may start and then fail.
                *"-machine q35,accel=tcg -cpu Nehalem -smp 2 -m 1024".split(),
                *"-nodefaults -display none -serial stdio -no-reboot".split(),
                *("-kernel", PARTS / "machine/kernel", "-initrd", PARTS / "machine/initrd"),
                *("-append", _KERNEL_FLAGS, "-device", "virtio-rng-pci"),
                *("-drive", f"file={self._disk},format=raw,if=virtio"),
                *("-nic", f"tap,ifname={_TAP},script=no,downscript=no,model=virtio-net-pci"),
            ]
        )
        self.qemu.wait_until("the machine to boot", self._answers)

    def cut_power(self) -> None:
        """All that the guest has not written to its disk is lost."""
        self.qemu.stop(signal.SIGKILL)

    def attempt(self, command: str, stdin: bytes = b"") -> tuple[int, str]:
        """Runs one line of shell as root. Returns its exit code, and all that it printed."""
        with socket.create_connection(_SHELL, 5) as shell:
            shell.settimeout(300)
            shell.sendall(f"{command}\n".encode() + stdin)
            shell.shutdown(socket.SHUT_WR)
            said, _, code = shell.makefile(errors="replace").read().rpartition("\n")
        return int(code), said

    def run(self, command: str, stdin: bytes = b"") -> str:
        code, said = self.attempt(command, stdin)
        if code != 0:
            raise ClusterError(f"`{command}` exited with {code}:\n{said}")
        return said.strip()

    def put(self, path: str, content: bytes | str, mode: int = 0o644) -> None:
        data = content.encode() if isinstance(content, str) else content
        self.run(f"cat | install -D -m {mode:o} /dev/stdin {shlex.quote(path)}", data)

    def _answers(self) -> bool:
        with contextlib.suppress(OSError):
            return self.attempt("systemctl is-system-running --wait")[1] != ""
        return False
