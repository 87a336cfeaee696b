"""Turns the benchmark's CSV files into tables, a chart and a summary."""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

import tables
from results import Cell, read, select
from targets import Target, targets

CHARTED = ("gradstep", "pytorch", "deepspeed", "optax", "Ofast", "floor")


def draw_chart(cells: list[Cell], folder: Path) -> Path | None:
    """Draw a panel for each size of f32 tensor, and one for whole steps."""
    panels = [
        [
            (cell.case.split()[0], cell)
            for cell in select(cells, f"grid f32 {shape}", 1)
            if "adamw" not in cell.case
        ]
        for shape in ("16Ki", "1Mi", "64Mi")
    ]
    panels.append(
        [(cell.case.split()[-1], cell) for cell in select(cells, "whole adamw 64Mi", 1)]
    )
    if not all(panels):
        return None
    blocks = (
        "".join(
            f'"{name}" {" ".join(str(cell.time(who) or 0) for who in CHARTED)}\n'
            for name, cell in panel
        )
        for panel in panels
    )
    (folder / "chart.dat").write_text("\n\n".join(blocks))
    script = Path(__file__).resolve().with_name("chart.gnuplot")
    subprocess.run(["gnuplot", script], cwd=folder, check=True)
    return folder / "performance.png"


def full_report(cells: list[Cell], goals: list[Target]) -> str:
    """Every miss, the worst first, and every median with its spread."""
    parts = ["# All results\n", tables.verdicts(goals), tables.quality(cells)]
    for goal in goals:
        if misses := goal.misses():
            rows = ([label, f"{value:.2f}"] for value, label in misses)
            parts += [f"## Missed: {goal.text}\n", tables.table(["Case", ""], rows)]
    for section in dict.fromkeys(cell.section for cell in cells):
        parts += [
            f"## {section}: ns for each weight\n",
            tables.times(select(cells, section), spread=True),
        ]
    return "\n".join(parts)


def rewrite(page: Path, blocks: dict[str, str]) -> None:
    """Replace what lies between the page's markers, where there are results."""

    def replace(match: re.Match[str]) -> str:
        block = blocks.get(match["name"])
        return f"{match['start']}\n{block}\n{match['end']}" if block else match[0]

    markers = r"(?P<start><!-- bench: (?P<name>\S+) -->\n).*?(?P<end><!-- end -->)"
    page.write_text(re.sub(markers, replace, page.read_text(), flags=re.DOTALL))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the folder of CSV files")
    parser.add_argument("--page", type=Path, help="a page to bring up to date")
    arguments = parser.parse_args()
    folder = arguments.results

    cells = read(folder)
    goals = targets(cells)
    (folder / "report.md").write_text(full_report(cells, goals))
    chart = draw_chart(cells, folder)
    print(tables.verdicts([goal for goal in goals if goal.figures()]))
    print(f"Every figure is in {folder / 'report.md'}")

    if arguments.page:
        blocks = {path.stem: path.read_text() for path in folder.glob("*.md")}
        blocks |= tables.page_tables(cells)
        blocks["targets"] = tables.verdicts(goals) if cells else ""
        if chart:
            images = arguments.page.with_name("images")
            images.mkdir(exist_ok=True)
            shutil.copy(chart, images)
            blocks["chart"] = f"![Time for each weight](images/{chart.name})\n"
        rewrite(arguments.page, blocks)


if __name__ == "__main__":
    main()
