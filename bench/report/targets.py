"""The project's targets for speed and memory, set against the results."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from statistics import geometric_mean

from results import LIBRARIES, Cell, select

Measure = Callable[[Cell], float | None]


@dataclass
class Target:
    """A bound on a figure in each of some cells, or on its geometric mean."""

    text: str
    cells: list[Cell]
    measure: Measure
    least: float = -inf
    most: float = inf
    mean: bool = False

    def figures(self) -> list[tuple[float, str]]:
        """Return the figures and where each was measured, the worst first."""
        figures = [
            (value, cell.label)
            for cell in self.cells
            if (value := self.measure(cell)) is not None
        ]
        if self.mean and figures:
            mean = geometric_mean(value for value, _ in figures)
            return [(mean, f"geometric mean of {len(figures)} cells")]
        return sorted(figures, reverse=self.most < inf)

    def misses(self) -> list[tuple[float, str]]:
        return [
            (value, label)
            for value, label in self.figures()
            if not self.least <= value <= self.most
        ]


def speed_over(*contestants: str) -> Measure:
    return lambda cell: cell.speedup(*contestants)


def time_over(*limits: str) -> Measure:
    return lambda cell: cell.cost(*limits)


def time_for_each_byte_over_twin(cell: Cell) -> float:
    ours, twin = cell.timings["gradstep"], cell.timings["twin"]
    return twin.bytes_per_weight / ours.bytes_per_weight / twin.relative


def time_over_default_build(builds: list[Cell]) -> Measure:
    """The default build is the first that ran."""

    def measure(cell: Cell) -> float | None:
        default = next(other for other in builds if other.case == cell.case)
        if cell is default:
            return None
        return cell.timings["gradstep"].median / default.timings["gradstep"].median

    return measure


def step_time(contestant: str, unit_ns: float) -> Measure:
    return lambda cell: cell.timings[contestant].median / unit_ns


def resident_per_weight(cell: Cell) -> float:
    timing = cell.timings["gradstep"]
    return timing.resident_bytes / timing.weights


def mebibytes_beyond_state(cell: Cell) -> float | None:
    """A plain f32 step moves 12 bytes, and each byte of its state twice."""
    if cell.case.endswith("-bit"):
        return None
    timing = cell.timings["gradstep"]
    state = timing.weights * (timing.bytes_per_weight - 12) / 2
    return (timing.resident_bytes - state) / 2**20


def targets(cells: list[Cell]) -> list[Target]:
    def among(*choices: str, threads: int | None = None) -> list[Cell]:
        return [cell for words in choices for cell in select(cells, words, threads)]

    grid = among("grid")
    peers, pytorch, ofast = (
        speed_over(*LIBRARIES),
        speed_over("pytorch"),
        speed_over("Ofast"),
    )
    return [
        Target("Grid: speed over the fastest library", grid, peers, 2, mean=True),
        Target("Grid: the same in every cell", grid, peers, 0.95),
        Target("Grid: speed over the `-Ofast` loop", grid, ofast, mean=True),
        Target("Grid: the same in every cell", grid, ofast, 0.95),
        Target(
            "f32 Adam at 16 Ki: speed over the `-Ofast` loop",
            among("grid adam f32 16Ki", threads=1),
            ofast,
            least=1.3,
        ),
        Target(
            "Plain steps from 1 Mi: time over the floor or the divider",
            among("limits"),
            time_over("floor", "divider"),
            most=1.15,
        ),
        Target(
            "Plain steps at 64 Mi: time over the floor",
            among("grid 64Mi"),
            time_over("floor"),
            most=1.1,
        ),
        Target(
            "Whole steps from 64 Mi: time over the floor",
            among("whole 64Mi", "whole gpt2"),
            time_over("floor"),
            most=1.2,
        ),
        *(
            Target(f"{text}: speed over {name}", among(words, threads=1), over, least)
            for text, words, name, over, least in (
                ("f32 whole step", "whole adamw f32 1Mi", "PyTorch", pytorch, 2.5),
                ("f32 whole step", "whole adamw f32 64Mi", "PyTorch", pytorch, 1.5),
                ("bf16 with masters", "whole clip+masters 64Mi", "PyTorch", pytorch, 2),
                ("All bf16", "whole all-bf16 64Mi", "PyTorch", pytorch, 2),
                ("8-bit state", "whole 8-bit 64Mi", "f32", speed_over("twin"), 1.3),
            )
        ),
        Target(
            "Two threads at 1 Mi: speed over one",
            among("1Mi", threads=2),
            speed_over("serial"),
            least=1.5,
        ),
        Target(
            "Two threads anywhere: time over one", cells, time_over("serial"), most=1.05
        ),
        Target(
            "Adam on 2 weights through the handle: ns",
            among("entries adam 2"),
            step_time("gradstep", 1),
            most=60,
        ),
        Target(
            "1,000 tensors of 1 Ki: time over one of 1 Mi",
            among("scale 1000x1Ki"),
            time_over("twin"),
            most=1.25,
        ),
        Target(
            "Adding 100,000 tensors: seconds",
            among("scale 100000x16"),
            step_time("add", 1e9),
            most=1,
        ),
        Target("640 Mi: time over 64 Mi", among("huge"), time_over("twin"), most=1.1),
        Target(
            "Untuned inputs: time for each byte over the tidy twin",
            among("untuned"),
            time_for_each_byte_over_twin,
            most=1.3,
        ),
        Target(
            "Other tiers and clang: time over the default build",
            among("builds"),
            time_over_default_build(among("builds")),
            most=1.3,
        ),
        Target(
            "Memory beyond the state arrays: MiB",
            among("memory"),
            mebibytes_beyond_state,
            most=1,
        ),
        Target(
            "Adam's 16-bit state: bytes for each weight",
            among("memory 16-bit"),
            resident_per_weight,
            most=4.02,
        ),
        Target(
            "Adam's 8-bit state: bytes for each weight",
            among("memory 8-bit"),
            resident_per_weight,
            most=2.1,
        ),
    ]
