"""Draws the results of kernels.py for the README."""

import math
import statistics
from html import escape
from typing import NamedTuple

WIDTH, TOP, ROW, GAP = 820, 66, 24, 22
LABEL_X, LATENCY_X, BATCH_X, LATENCY_PANEL, BATCH_PANEL = 16, 190, 600, 340, 150
MODES = {"stock": ("Plain Kubernetes", "#8c959f"), "koordinator": ("Koordinator's rule", "#d4a72c"),
         "agent": ("Gleaner", "#1a7f37")}


class Bar(NamedTuple):
    kernel: str
    mode: str
    p99: list[float]  # times alone, for each service and load
    batch: list[float]  # times plain Kubernetes', likewise


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, values: list[float], pixels_each: float, colour: str, label: str) -> list[str]:
    """The median, and a line from the least to the most."""
    low, middle, high = (x + pixels_each * value for value in (min(values), statistics.median(values), max(values)))
    return [f'<rect x="{x}" y="{y}" width="{middle - x:.1f}" height="18" rx="2" fill="{colour}"/>',
            f'<path d="M{low:.1f} {y + 9}H{high:.1f}" stroke="#1f2328"/>', text(high + 6, y + 14, label)]


def draw(bars: list[Bar]) -> str:
    times_alone_px = LATENCY_PANEL / math.ceil(max(max(each.p99) for each in bars))
    bold, faint = 'font-weight="600"', 'fill="#59636e" font-size="12"'
    parts = [text(LATENCY_X, 26, "Service p99, times alone", bold), text(LATENCY_X, 43, "lower is better", faint),
             text(BATCH_X, 26, "CPU for batch work", bold), text(BATCH_X, 43, "of what plain Kubernetes gives", faint)]
    y = TOP
    for kernel in dict.fromkeys(each.kernel for each in bars):
        parts.append(text(LABEL_X, y, f"Debian's Linux {kernel}", bold))
        y += 8
        for each in (each for each in bars if each.kernel == kernel):
            label, colour = MODES[each.mode]
            parts.append(text(LABEL_X, y + 14, label))
            parts += bar(LATENCY_X, y, each.p99, times_alone_px, colour, f"{statistics.median(each.p99):.2f}×")
            parts += bar(BATCH_X, y, each.batch, BATCH_PANEL, colour, f"{statistics.median(each.batch):.0%}")
            y += ROW
        y += GAP
    alone_x = LATENCY_X + times_alone_px
    note = "One CPU, in virtual time. Bars: median of 4 services and 3 loads. Lines: best to worst."
    parts += [f'<path d="M{alone_x:.1f} {TOP + 4}V{y - 22}" stroke="#1f2328" stroke-dasharray="3 3"/>',
              text(alone_x, y - 8, "alone", f'{faint} text-anchor="middle"'),
              text(WIDTH - 16, y - 8, note, f'{faint} text-anchor="end"')]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 6}" viewBox="0 0 {WIDTH} {y + 6}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2328" role="img">',
        "<title>Service tail latency and batch throughput on stock kernels, under three ways to run batch work</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>', *parts, "</svg>", ""])
