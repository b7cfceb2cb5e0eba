"""What one round takes: the time on the clock, and the agent's CPU time."""

import time

from . import cpu
from .report import Figure

MIB = 1 << 20

Round = dict[Figure, float]


class Meter:
    """Runs from its making until stop()."""

    def __init__(self) -> None:
        self._cpu_before = cpu.agent_seconds()
        self._began = time.perf_counter()

    def stop(self) -> tuple[float, float]:
        """Both, in seconds."""
        return time.perf_counter() - self._began, cpu.agent_seconds() - self._cpu_before

    def stop_transfer(self, name: str, size: int) -> Round:
        seconds, cpu_seconds = self.stop()
        return {
            Figure(name, "MiB/s", more_is_better=True): size / MIB / seconds,
            Figure(f"{name}, agent CPU", "ms/MiB"): 1000 * cpu_seconds / (size / MIB),
        }
