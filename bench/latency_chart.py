"""Draws the results of latency.py for the README."""

import math
import statistics
from html import escape
from typing import NamedTuple

WIDTH, TOP, ROW, GAP = 820, 62, 26, 34
LABEL_X, LATENCY_X, CORES_X, PANEL = 16, 210, 540, 230
GROUPS = {"steady": "Beside steady batch work", "bursty": "Beside bursty batch work"}
MODES = {"stock": ("Stock Kubernetes", "#8c959f"), "cfsQuota": ("Fixed quota (cfsQuota)", "#d4a72c"),
         "adaptive": ("Gleaner (adaptive)", "#1a7f37")}


class Bar(NamedTuple):
    load: str
    mode: str
    ratios: list[float]  # p99 / alone, a value for each round
    cores: list[float]


def text(x: float, y: float, words: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(words)}</text>'


def bar(x: float, y: float, values: list[float], full_scale: float, colour: str, unit: str) -> list[str]:
    """The median, and a line from the least to the most, which may run off the scale."""
    median = statistics.median(values)
    low, middle, high = (x + PANEL * min(value / full_scale, 1) for value in (min(values), median, max(values)))
    return [f'<rect x="{x}" y="{y}" width="{middle - x:.1f}" height="18" rx="2" fill="{colour}"/>',
            f'<path d="M{low:.1f} {y + 9}H{high:.1f}" stroke="#1f2328"/>',
            text(high + 6, y + 14, f"{median:.2f}{unit}")]


def draw(bars: list[Bar], cpus: int) -> str:
    shown = [each for each in bars if each.load in GROUPS and each.mode in MODES]
    full_scale = math.ceil(max(statistics.median(each.ratios) for each in shown) * 1.1)
    bold, faint = 'font-weight="600"', 'fill="#59636e" font-size="12"'
    parts = [text(LATENCY_X, 26, "Service p99, times alone", bold), text(LATENCY_X, 43, "lower is better", faint),
             text(CORES_X, 26, f"Cores for batch work, of {cpus}", bold), text(CORES_X, 43, "higher is better", faint)]
    y = TOP
    for load, title in GROUPS.items():
        parts.append(text(LABEL_X, y, title, bold))
        y += 10
        for each in shown:
            if each.load == load:
                label, colour = MODES[each.mode]
                parts.append(text(LABEL_X, y + 14, label))
                parts += bar(LATENCY_X, y, each.ratios, full_scale, colour, "×")
                parts += bar(CORES_X, y, each.cores, cpus, colour, "")
                y += ROW
        y += GAP - 10
    alone_x = LATENCY_X + PANEL / full_scale
    parts += [f'<path d="M{alone_x:.1f} {TOP + 4}V{y - 22}" stroke="#1f2328" stroke-dasharray="3 3"/>',
              text(alone_x, y - 8, "alone", f'{faint} text-anchor="middle"'),
              text(WIDTH - 16, y - 8, "Bars: median round. Lines: best to worst round.", f'{faint} text-anchor="end"')]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 6}" viewBox="0 0 {WIDTH} {y + 6}" '
        'font-family="Helvetica, Arial, sans-serif" font-size="14" fill="#1f2328" role="img">',
        "<title>Service tail latency and batch throughput under three ways to run batch work</title>",
        '<rect width="100%" height="100%" rx="6" fill="#fff"/>', *parts, "</svg>", ""])
