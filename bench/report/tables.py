"""Markdown tables. One whose cells were not run is an empty string."""

from collections.abc import Callable, Iterable
from math import inf
from statistics import median

from results import LIBRARIES, Cell, select
from targets import Target

NAMES = {
    "O2": "`-O2`",
    "Ofast": "`-Ofast`",
    "pytorch": "PyTorch",
    "deepspeed": "DeepSpeed",
    "c++": "C++",
}


def table(header: list[str], rows: Iterable[list[str]], left: int = 1) -> str:
    """The first `left` columns are aligned left, and the others right."""
    body = list(rows)
    rule = ["---"] * left + ["--:"] * (len(header) - left)
    lines = [f"| {' | '.join(row)} |\n" for row in (header, rule, *body)]
    return "".join(lines) if body else ""


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"


def times(cells: list[Cell], spread: bool = False, step_ns: float = 0) -> str:
    """Give each contestant's ns for a weight, or its step in units of `step_ns`."""
    contestants = list(dict.fromkeys(name for cell in cells for name in cell.timings))

    def entry(cell: Cell, contestant: str) -> str:
        timing = cell.timings.get(contestant)
        if not timing:
            return ""
        text = figure(timing.median / step_ns if step_ns else timing.per_weight)
        return f"{text} ±{timing.spread:.0%}" if spread else text

    return table(
        ["Case", *(NAMES.get(name, name) for name in contestants)],
        ([cell.label, *(entry(cell, name) for name in contestants)] for cell in cells),
    )


def pivot(
    cells: list[Cell],
    place: Callable[[Cell], tuple[str, str]],
    entry: Callable[[Cell], str],
) -> str:
    """Put each cell's entry in the row and column that `place` names."""
    entries = {place(cell): entry(cell) for cell in cells}
    rows = dict.fromkeys(row for row, _ in entries)
    columns = dict.fromkeys(column for _, column in entries)
    return table(
        ["", *columns],
        ([row, *(entries.get((row, col), "") for col in columns)] for row in rows),
    )


def by_shape(cell: Cell) -> tuple[str, str]:
    rule, number_type, shape, *detail = cell.case.split()
    build = [cell.build] if cell.section == "builds" else []
    return " ".join([rule, number_type, *detail, *build]), shape


def ours(cell: Cell) -> str:
    return figure(cell.timings["gradstep"].per_weight)


def ours_and_speedup(*contestants: str) -> Callable[[Cell], str]:
    def entry(cell: Cell) -> str:
        rival = cell.fastest(*contestants)
        if not rival:
            return ours(cell)
        initial = f" {rival[0].upper()}" if len(contestants) > 1 else ""
        return f"{ours(cell)} ({cell.speedup(rival):.2f}x{initial})"

    return entry


def verdicts(targets: list[Target]) -> str:
    def row(target: Target) -> list[str]:
        figures, misses = target.figures(), target.misses()
        bound = f"≤ {target.most}" if target.most < inf else f"≥ {target.least}"
        if not figures:
            return [target.text, "", "not run", bound, ""]
        verdict = "**missed**" if misses else "met"
        if len(figures) > 1:
            verdict += f" in {len(misses or figures)} of {len(figures)}"
        if (target.least, target.most) == (-inf, inf):
            bound = verdict = ""
        value, label = figures[0]
        return [target.text, label, verdict, bound, f"{value:.2f}"]

    return table(
        ["Figure", "Worst case", "Verdict", "Target", "Measured"], map(row, targets), 3
    )


def quality(cells: list[Cell]) -> str:
    """Say how steady the times were, and how well the results agreed."""
    timings = [(cell, timing) for cell in cells for timing in cell.timings.values()]
    if not timings:
        return ""
    spreads = sorted(timing.spread for _, timing in timings)
    wide, bf16 = (
        max(
            (t.error for cell, t in timings if ("bf16" in cell.case) == narrow),
            default=0,
        )
        for narrow in (False, True)
    )
    return (
        f"Over {len(spreads)} medians, the quartiles are typically"
        f" ±{median(spreads):.1%} away, and within"
        f" ±{spreads[len(spreads) * 95 // 100]:.1%} for 95% of them.\n"
        f"The largest disagreement is {wide:.1g} in f32 and f64,"
        f" and {bf16:.1g} in bf16.\n"
    )


def page_tables(cells: list[Cell]) -> dict[str, str]:
    """Return the compact tables of docs/performance.md, by their markers."""
    one, two = select(cells, "grid", 1), select(cells, "grid", 2)
    return {
        "quality": quality(cells),
        "adam": times(select(one, "adam")),
        "grid": pivot(one, by_shape, ours_and_speedup(*LIBRARIES)),
        "grid-threads": pivot(two, by_shape, ours_and_speedup(*LIBRARIES)),
        "grid-ofast": pivot(one, by_shape, ours_and_speedup("Ofast")),
        "whole": times(select(cells, "whole", 1)),
        "entries": times(select(cells, "entries"), step_ns=1),
        "checkpoint": times(select(cells, "checkpoint"), step_ns=1e6),
        "untuned": pivot(select(cells, "untuned"), by_shape, ours_and_speedup("twin")),
        "builds": pivot(select(cells, "builds"), by_shape, ours),
    }
