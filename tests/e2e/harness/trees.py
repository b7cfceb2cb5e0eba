"""Looks into directories that a running process changes, where pathlib's glob would raise."""

import contextlib
from pathlib import Path

_TRIES = 100


def matching(root: Path, pattern: str) -> list[Path]:
    """As Path.glob, sorted. Begins again if a directory goes while it is searched."""
    for _ in range(_TRIES - 1):
        with contextlib.suppress(FileNotFoundError):
            return sorted(root.glob(pattern))
    return sorted(root.glob(pattern))


def texts(root: Path, pattern: str) -> list[str]:
    """What the matching files hold, but for those that go before they are read."""
    found = []
    for file in filter(Path.is_file, matching(root, pattern)):
        with contextlib.suppress(FileNotFoundError):
            found.append(file.read_text(errors="replace"))
    return found


def descriptors(pid: int) -> dict[int, str]:
    """What a process has open, by number, but for what it closes meanwhile."""
    found = {}
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            found[int(link.name)] = str(link.readlink())
    return found
