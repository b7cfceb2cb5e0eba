"""Waiting for a condition, with a deadline."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


class WaitTimeout(AssertionError):
    """The condition did not come about in time."""


def wait_for(
    what: str,
    probe: Callable[[], T | None],
    timeout: float = 60,
    explain: Callable[[], object] | None = None,
) -> T:
    """Returns the first true value of probe(). On timeout, the error includes explain()."""
    deadline = time.monotonic() + timeout
    pause = 0.02
    while not (value := probe()):
        if time.monotonic() > deadline:
            detail = f"\n{explain()}" if explain else ""
            raise WaitTimeout(f"waited {timeout:g} s in vain for {what}{detail}")
        time.sleep(pause)
        pause = min(pause * 1.4, 0.25)
    return value
