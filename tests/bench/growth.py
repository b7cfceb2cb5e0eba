"""How a manager's costs grow with its objects, and whether that is within what it promises."""

from dataclasses import asdict, dataclass

from .report import Figure, number, table

FORMAT_VERSION = 1
REST_LIMIT_MIB = 64
# A machine's speed drifts by about a fifth between runs, and so may a ratio of two times.
DRIFT = 1.2

TO_STATUS = Figure("time to the final status", "s")
TO_DELETE = Figure("time to delete", "s")
CPU = Figure("CPU time", "s")
PEAK_WORKERS = Figure("live workers, peak", "")
PEAK_MEMORY = Figure("memory, peak", "MiB")
REST_MEMORY = Figure("memory at rest", "MiB")
LAST_MEMORY = Figure("memory after deletion", "MiB")

_SLACK = {TO_STATUS: DRIFT, TO_DELETE: DRIFT, CPU: DRIFT, PEAK_MEMORY: 1, REST_MEMORY: 1}


@dataclass(frozen=True)
class Run:
    objects: int
    figures: dict[Figure, float]


@dataclass(frozen=True)
class Growth:
    max_workers: int
    few: Run
    many: Run

    def ratio(self, figure: Figure) -> float | None:
        base = self.few.figures[figure]
        return self.many.figures[figure] / base if base else None

    def faults(self) -> list[str]:
        found = []
        scale = self.many.objects / self.few.objects
        for figure, slack in _SLACK.items():
            if (ratio := self.ratio(figure)) and ratio > scale * slack:
                found.append(
                    f"{figure.name}: {number(ratio)} times for {scale:g} times the objects"
                )
        for run in (self.few, self.many):
            if (peak := run.figures[PEAK_WORKERS]) > self.max_workers:
                found.append(f"{run.objects} objects: {peak:g} workers, not {self.max_workers}")
            if (rest := run.figures[REST_MEMORY]) >= REST_LIMIT_MIB:
                found.append(f"{run.objects} objects: {number(rest)} MiB at rest")
        return found

    def as_json(self) -> dict[str, object]:
        runs = (self.few, self.many)
        figures = [
            {
                **asdict(each),
                "values": [run.figures[each] for run in runs],
                "ratio": self.ratio(each),
            }
            for each in self.few.figures
        ]
        return {
            "version": FORMAT_VERSION,
            "max_workers": self.max_workers,
            "objects": [run.objects for run in runs],
            "figures": figures,
            "faults": self.faults(),
        }

    def as_text(self) -> str:
        """The table is Markdown."""
        runs = (self.few, self.many)
        rows = [["Figure", "Unit", *(f"{run.objects:,} objects" for run in runs), "Ratio"]]
        for figure in self.few.figures:
            values = [run.figures[figure] for run in runs]
            cells = [number(value) if figure.unit else f"{value:g}" for value in values]
            ratio = self.ratio(figure)
            rows.append([figure.name, figure.unit, *cells, number(ratio) if ratio else ""])
        held = (
            f"Growth is linear or less, at most {self.max_workers} workers lived at once,"
            f" and the tree rests in under {REST_LIMIT_MIB} MiB."
        )
        return "\n".join([*table(rows), "", *([f"FAILED: {f}" for f in self.faults()] or [held])])
