"""Turns the results of kernels.py into tables, and holds them against the targets."""

import statistics
from typing import NamedTuple

import kernels_chart
from labkit import REPO
from labkit.measure import table


class Cell(NamedTuple):
    kernel: str
    cpus: int
    service: str
    load: str
    mode: str


class Sample(NamedTuple):
    p99_us: int
    p999_us: int
    batch_mcpu: int


class Figures(NamedTuple):
    """Each is the worst of a cell's runs, as a ratio to another cell's run with the same requests."""
    p99: float
    p999: float
    batch: float


class Target(NamedTuple):
    p99: float
    p999: float
    p99_to_stock: float
    batch_to_stock: float


Results = dict[Cell, list[Sample]]

TARGETS = {"alone": Target(1.10, 1.25, 1.03, 0.90), "fifo": Target(1.10, 1.10, 1.10, 0.85)}
OURS = ("agent", "run")
GROUPS = {"One Burstable service": ("cpu", "rpc", "redis", "nginx"),
          "Mixed: Guaranteed, Burstable, daemon": ("guaranteed", "burstable", "daemon"),
          "Mixed: plain BestEffort": ("besteffort",)}


def yardstick(cpus: int) -> str:
    """The guest's CPUs share one clock, so each is faster while others are idle. With several, "alone" misleads."""
    return "alone" if cpus == 1 else "fifo"


def compare(results: Results, cell: Cell, mode: str) -> Figures:
    other = cell._replace(mode=mode, load="none" if mode == "alone" else cell.load)
    pairs = list(zip(results[cell], results[other]))
    return Figures(max(ours.p99_us / theirs.p99_us for ours, theirs in pairs),
                   max(ours.p999_us / theirs.p999_us for ours, theirs in pairs),
                   min(ours.batch_mcpu / max(theirs.batch_mcpu, 1) for ours, theirs in pairs))


def to_yardstick(results: Results, cell: Cell) -> Figures:
    return compare(results, cell, yardstick(cell.cpus))


def every_cell(results: Results) -> str:
    """A row for each kernel, service and load, and a column for each mode: p99 and p99.9 ratios, and batch cores."""
    modes = [mode for mode in dict.fromkeys(cell.mode for cell in results) if mode not in TARGETS]
    rows = []
    for row in dict.fromkeys(cell._replace(mode="") for cell in results if cell.mode in modes):
        reference = row._replace(mode=yardstick(row.cpus), load="none" if row.cpus == 1 else row.load)
        texts = [f"{max(each.p99_us for each in results[reference])}"]
        for cell in (row._replace(mode=mode) for mode in modes):
            if cell in results:
                p99, p999, _ = to_yardstick(results, cell)
                texts.append(f"{p99:.2f} / {p999:.2f} / {min(each.batch_mcpu for each in results[cell]) / 1000:.2f}")
            else:
                texts.append("")
        rows.append([row.kernel, str(row.cpus), row.service, row.load, *texts])
    return table(["Linux", "CPUs", "Service", "Batch", "Yardstick's p99, us", *modes], rows)


def summary(results: Results) -> str:
    """The median and the worst p99 ratio of each group of services, under plain Kubernetes and the agent."""
    def figures(cells: list[Cell]) -> str:
        ratios = [to_yardstick(results, cell).p99 for cell in cells]
        return f"{statistics.median(ratios):.2f}; {max(ratios):.2f}"

    rows = []
    for cpus, kernel in dict.fromkeys((cell.cpus, cell.kernel) for cell in results):
        for title, services in GROUPS.items():
            cells = [cell for cell in results
                     if (cell.cpus, cell.kernel, cell.mode) == (cpus, kernel, "agent") and cell.service in services]
            batch = statistics.median(compare(results, cell, "stock").batch for cell in cells)
            rows.append([kernel, str(cpus), title, figures([cell._replace(mode="stock") for cell in cells]),
                         figures(cells), f"{batch:.0%}"])
    return table(["Linux", "CPUs", "Services", "Plain Kubernetes", "Gleaner", "Batch CPU"], rows)


def targets(results: Results) -> str:
    """For each kernel, how many of Gleaner's cells meet each target, and the worst figure."""
    def tally(figures: list[float], limit: float, at_least: bool = False) -> str:
        met = sum(round(figure, 2) >= limit if at_least else round(figure, 2) <= limit for figure in figures)
        return f"{met} of {len(figures)}; {min(figures) if at_least else max(figures):.2f}"

    rows = []
    for cpus, kernel in dict.fromkeys((cell.cpus, cell.kernel) for cell in results):
        cells = [cell for cell in results if (cell.cpus, cell.kernel) == (cpus, kernel) and cell.mode in OURS]
        ratios, target = [to_yardstick(results, cell) for cell in cells], TARGETS[yardstick(cpus)]
        to_stock = [compare(results, cell, "stock") for cell in cells]
        rows.append([kernel, str(cpus), tally([each.p99 for each in ratios], target.p99),
                     tally([each.p999 for each in ratios], target.p999),
                     tally([each.p99 for each in to_stock], target.p99_to_stock),
                     tally([each.batch for each in to_stock], target.batch_to_stock, at_least=True)])
    return table(["Linux", "CPUs", "p99", "p99.9", "p99 / stock", "Batch / stock"], rows)


def record(results: Results) -> None:
    for name, marker, text in (("kernels.md", "summary", summary(results)), ("kernels.md", "targets", targets(results)),
                               ("kernel-results.md", "cells", every_cell(results))):
        page = REPO / "docs" / name
        before, start, rest = page.read_text().partition(f"<!-- {marker} -->\n")
        page.write_text(f"{before}{start}{text}\n{rest[rest.index('<!-- end -->'):]}")

    bars = []
    for kernel in dict.fromkeys(cell.kernel for cell in results):
        for mode in kernels_chart.MODES:
            cells = [cell for cell in results if (cell.kernel, cell.cpus, cell.mode) == (kernel, 1, mode)
                     and cell.service in GROUPS["One Burstable service"]]
            bars.append(kernels_chart.Bar(kernel, mode, [to_yardstick(results, cell).p99 for cell in cells],
                                          [compare(results, cell, "stock").batch for cell in cells]))
    (REPO / "docs/latency.svg").write_text(kernels_chart.draw(bars))
