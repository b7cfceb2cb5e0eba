"""Containers that keep their own record, against which podvisor's account can be checked.

Each run appends to its pod's record: "CONTAINER RUN start", "... term" for each SIGTERM, and
"... end CODE LINES". It prints "RUN 1", "RUN 2" and so on, and makes a hard link to its log file,
which therefore outlasts the pod.
"""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from demo.api import Object

from . import cri_log
from .pods import container

# A hard link cannot cross a mount, so the containers get all of this one.
NODE_LOGS = Path("/var/log")
_DELETION = "deletion"

_SCRIPT = """\
cd {home}
read run </proc/sys/kernel/random/uuid
note() {{ echo "{name} $run $*" >>record; }}
line() {{ n=$((n + 1)); echo "$run $n"; }}
pause() {{ read -t {tick} _ <>silence; }}
trap 'note term; stop=1' TERM
ln {logs}/{name}/*.log {name} 2>/dev/null
set -- {name}/*.log
code=$(({code} ? {code} + $# % 20 : 0))
note start
{volumes} && test -s /identity/token || note incomplete
line
until [ "$stop" -o -e {name}.released -o $n -gt {ticks} ]; do pause; line; done
[ "$stop" ] && for _ in {linger}; do pause; line; done
note end $code $n
exit $code
"""


@dataclass
class Run:
    """What one run of a container says of itself."""

    id: str
    overlaps: bool = False  # It began before the run before it had ended.
    incomplete: bool = False  # Its token or its volume's content was missing.
    terminated: bool = False  # It got SIGTERM.
    terminated_early: bool = False  # And that before the pod was deleted.
    code: int | None = None  # None if it has not reached its end.
    lines: int = 0


@dataclass(frozen=True)
class Habits:
    """How a container behaves. It ends after `ticks`, or when it is released or terminated."""

    code: int = 0  # Unless this is 0, each attempt adds a number of its own, below 20.
    ticks: int = 10_000
    linger: int = 0  # Ticks between SIGTERM and its end.


@dataclass(frozen=True)
class Workload:
    """The containers "init" and "main". They share a volume, and have a token."""

    policy: str
    main: Habits
    init: Habits = Habits()
    tick_seconds: float = 0.1
    fields: Object = field(default_factory=dict)  # More for each container's spec.


def parse(record: Iterable[str]) -> dict[str, list[Run]]:
    """Each container's runs, the oldest first."""
    runs: dict[str, list[Run]] = {"init": [], "main": []}
    by_id: dict[str, Run] = {}
    deleted = False
    for line in record:
        match line.split():
            case [name, run_id, "start"]:
                run = by_id.setdefault(run_id, Run(run_id))
                run.overlaps = any(earlier.code is None for earlier in runs[name])
                runs[name].append(run)
            case [_, run_id, "term"]:
                run = by_id.setdefault(run_id, Run(run_id))
                run.terminated = True
                run.terminated_early |= not deleted
            case [_, run_id, "incomplete"]:
                by_id[run_id].incomplete = True
            case [_, run_id, "end", code, lines]:
                by_id[run_id].code, by_id[run_id].lines = int(code), int(lines)
            case words:
                assert words == [_DELETION], f"not a line of a record: {line!r}"
                deleted = True
    return runs


class Witness:
    """One pod's record and logs."""

    def __init__(self, namespace: str, name: str) -> None:
        self._log_dir_pattern = f"{namespace}_{name}_*"
        self._home = NODE_LOGS / "witnesses" / namespace / name
        for each in ("init", "main"):
            (self._home / each).mkdir(parents=True)
        (self._home / "record").touch()
        os.mkfifo(self._home / "silence")

    def spec(self, workload: Workload, pod_logs_dir: Path) -> Object:
        def one(name: str, habits: Habits, volumes: str) -> Object:
            script = _SCRIPT.format(
                home=self._home,
                logs=pod_logs_dir / self._log_dir_pattern,
                name=name,
                tick=workload.tick_seconds,
                code=habits.code,
                ticks=habits.ticks,
                linger="_ " * habits.linger,
                volumes=volumes,
            )
            mounts = [
                {"name": "logs", "mountPath": str(NODE_LOGS)},
                {"name": "scratch", "mountPath": "/scratch"},
                {"name": "identity", "mountPath": "/identity"},
            ]
            return container(script, name, volumeMounts=mounts, **workload.fields)

        # The usual token volume has a random name, and so would its crash points.
        identity = [
            {"serviceAccountToken": {"path": "token"}},
            {"configMap": {"name": "kube-root-ca.crt"}},
        ]
        return {
            "automountServiceAccountToken": False,
            "restartPolicy": workload.policy,
            "initContainers": [one("init", workload.init, "echo >/scratch/ready")],
            "containers": [one("main", workload.main, "test -s /scratch/ready")],
            "volumes": [
                {"name": "logs", "hostPath": {"path": str(NODE_LOGS)}},
                {"name": "scratch", "emptyDir": {}},
                {"name": "identity", "projected": {"sources": identity}},
            ],
        }

    def release(self, name: str) -> None:
        (self._home / f"{name}.released").touch()

    def note_deletion(self) -> None:
        with (self._home / "record").open("a") as record:
            record.write(f"{_DELETION}\n")

    def runs(self) -> dict[str, list[Run]]:
        return parse((self._home / "record").read_text().split("\n")[:-1])

    def logs(self) -> dict[str, dict[int, list[str]]]:
        """The lines that podvisor has logged, by container and attempt."""
        return {
            name: {
                int(file.stem): cri_log.output(cri_log.read(file)).decode().splitlines()
                for file in (self._home / name).iterdir()
            }
            for name in ("init", "main")
        }
