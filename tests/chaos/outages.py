"""Breaks the node's connection to the API server, again and again."""

import random
import threading
from collections import Counter

from harness.relay import Connection, Relay


class Outages(Relay):
    def __init__(self) -> None:
        super().__init__()
        self.counts: Counter[str] = Counter()
        self._away = False

    def cause(self, chance: random.Random, over: threading.Event) -> None:
        """Each is too short for the control plane to take the node for lost, and move Ready."""
        while not over.wait(chance.uniform(2, 10)):
            kind = chance.choice(["cut", "stalled", "away"])
            self.counts[kind] += 1
            self._away = kind == "away"
            if kind == "stalled":
                self.stall()
            else:
                self.cut()
            over.wait(chance.uniform(0.5, 3))
            self._away = False

    def _serve(self, connection: Connection) -> None:
        if not self._away:
            super()._serve(connection)
