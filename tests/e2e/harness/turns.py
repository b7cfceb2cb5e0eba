"""Lets tests in different processes share the cluster, or have it alone."""

import contextlib
import fcntl
from collections.abc import Iterator

from demo import paths


@contextlib.contextmanager
def turn(exclusive: bool) -> Iterator[None]:
    with (paths.STATE / "tests.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH)
        yield
