"""From the rounds of each agent to medians and ratios, as a table and as JSON."""

import math
import statistics
from dataclasses import asdict, dataclass, field

FORMAT_VERSION = 1
OURS, THEIRS = "podvisor", "kubelet"


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    more_is_better: bool = False


@dataclass
class Report:
    conditions: dict[str, str]
    rounds: dict[Figure, dict[str, list[float]]] = field(default_factory=dict)

    def add(self, agent: str, figure: Figure, value: float) -> None:
        self.rounds.setdefault(figure, {}).setdefault(agent, []).append(value)

    def ratio(self, figure: Figure) -> float | None:
        """Of the medians, above 1 if podvisor is better. None unless both were measured."""
        if self.rounds[figure].keys() != {OURS, THEIRS}:
            return None
        ours, theirs = (statistics.median(self.rounds[figure][agent]) for agent in (OURS, THEIRS))
        better, worse = (ours, theirs) if figure.more_is_better else (theirs, ours)
        return better / worse if worse else None

    def overlaps(self, figure: Figure) -> bool:
        """Whether the rounds fail to set the agents apart."""
        series = self.rounds[figure].values()
        lows, highs = [min(each) for each in series], [max(each) for each in series]
        return len(series) == 2 and max(lows) <= min(highs)

    def as_json(self) -> dict[str, object]:
        figures = [
            {
                **asdict(figure),
                "ratio": self.ratio(figure),
                "overlaps": self.overlaps(figure),
                "agents": {
                    agent: {"median": statistics.median(values), "rounds": values}
                    for agent, values in agents.items()
                },
            }
            for figure, agents in self.rounds.items()
        ]
        return {"version": FORMAT_VERSION, "conditions": self.conditions, "figures": figures}

    def as_text(self) -> str:
        """The table is Markdown."""
        lines = table([["Figure", "Unit", OURS, THEIRS, "Ratio"], *map(self._row, self.rounds)])
        lines += ["", "Medians, with the lowest and the highest round. A ratio above 1 favours"]
        lines += ["podvisor; ~ marks one where the agents' rounds overlap.", ""]
        return "\n".join(lines + [f"{key:<16}{value}" for key, value in self.conditions.items()])

    def _row(self, figure: Figure) -> list[str]:
        cells = [_spread(self.rounds[figure].get(agent, [])) for agent in (OURS, THEIRS)]
        ratio, mark = self.ratio(figure), " ~" if self.overlaps(figure) else ""
        return [figure.name, figure.unit, *cells, f"{number(ratio)}{mark}" if ratio else ""]


def table(rows: list[list[str]]) -> list[str]:
    """The lines of a Markdown table, whose head is the first row."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]


def _spread(values: list[float]) -> str:
    if len(values) < 2:
        return "".join(map(number, values))
    return f"{number(statistics.median(values))} ({number(min(values))}-{number(max(values))})"


def number(value: float) -> str:
    """Three significant digits or all the whole ones, and never an exponent."""
    decimals = 2 - math.floor(math.log10(value)) if value > 0 else 0
    return f"{value:.{max(decimals, 0)}f}"
