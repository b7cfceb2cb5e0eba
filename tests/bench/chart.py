"""Draws ratios as bars on a logarithmic scale, in SVG."""

import math
from html import escape

from .report import number

WIDTH, LABELS, VALUES, ROW, TOP = 720, 190, 50, 24, 52
TITLE = "How many times less podvisor takes than kubelet with containerd"


def draw(ratios: dict[str, float]) -> str:
    """Bars begin at 1, so one for a ratio below that points left."""
    low = min(0, math.floor(math.log10(min(ratios.values()))))
    high = max(1, math.ceil(math.log10(max(ratios.values()))))
    bottom = TOP + ROW * len(ratios)

    def x(ratio: float) -> int:
        return round(LABELS + (WIDTH - LABELS - VALUES) * (math.log10(ratio) - low) / (high - low))

    parts = [f'<rect width="{WIDTH}" height="{bottom + 8}" fill="white"/>', _text(8, 20, TITLE)]
    for power in range(low, high + 1):
        at = x(10**power)
        parts += [f'<path d="M{at} {TOP - 4}V{bottom}" stroke="#ccc"/>']
        parts += [_text(at, TOP - 10, f"{10**power:g}", "middle")]
    for row, (name, ratio) in enumerate(ratios.items()):
        y, (left, right) = TOP + ROW * row, sorted((x(1), x(ratio)))
        parts += [
            f'<rect x="{left}" y="{y + 3}" width="{right - left}" height="17" fill="#326ce5"/>'
        ]
        parts += [_text(LABELS - 8, y + 16, name, "end"), _text(right + 5, y + 16, number(ratio))]
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + 8}"'
    return "\n".join([f'{head} font-family="sans-serif" font-size="13">', *parts, "</svg>\n"])


def _text(x: int, y: int, words: str, anchor: str = "start") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'
