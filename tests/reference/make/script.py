"""The inputs that every case shares, and the lines of a vector file."""

import math
import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

STEPS = 100
HALFWAY = STEPS // 2
ROWS, WIDTH = 7, 3
COUNT = ROWS * WIDTH  # a whole vector and a tail on every instruction set
LISTED_ROWS = 5  # in each sparse gradient
DTYPES = {"f64": "float64", "f32": "float32"}

Settings = dict[str, float]
Lines = Iterator[str]
Case = tuple[str, Callable[[str], Lines]]  # a title, and the lines for a dtype


@dataclass(frozen=True)
class Input:
    """What one step is given."""

    lr_factor: float
    rows: list[int]
    gradient: list[float]


def _short(value: float) -> float:
    return float(f"{value:.3g}")


def _draw_inputs() -> tuple[list[float], list[Input]]:
    """Gradients span six decades, so that the place of any eps shows."""
    rng = random.Random(1)
    start = [_short(rng.uniform(-1, 1)) for _ in range(COUNT)]
    sizes = [10.0 ** -(i % 8 * 6 / 7) for i in range(COUNT)]
    sizes[-2] = 0
    drifts = [rng.uniform(-0.5, 0.5) for _ in range(COUNT)]
    inputs = []
    for step in range(STEPS):
        # Loud and quiet spells make amsgrad's maximum and clipping come and go.
        spell = 1 if step % 40 < 15 else 0.2
        gradient = [
            _short(size * spell * (drift + rng.uniform(-1, 1)))
            if size and rng.random() > 0.1
            else 0
            for size, drift in zip(sizes, drifts, strict=True)
        ]
        rows = [int(rng.random() * ROWS) for _ in range(LISTED_ROWS)]
        inputs.append(Input(_short(0.6 + 0.4 * math.cos(step / 3)), rows, gradient))
    return start, inputs


START, INPUTS = _draw_inputs()


def line(*words: object) -> str:
    return " ".join(map(str, words))


def input_lines() -> Lines:
    yield line("start", *START)
    for step in INPUTS:
        yield line("input", step.lr_factor, *step.rows, *step.gradient)


def each(command: str, settings: Settings, *group: str) -> Lines:
    """A `set` or an `expect-setting` for each of the settings."""
    for name, value in settings.items():
        yield line(command, name, repr(float(value)).removesuffix(".0"), *group)


def array(command: str, name: str, values: Any) -> str:
    """A framework's array, with the digits that give its values back exactly."""
    digits = 17 if values.dtype.itemsize == 8 else 9
    return line(command, name, *(f"{x:.{digits}g}" for x in values.flatten().tolist()))


def one_tensor_run(weights: Any) -> Lines:
    """The usual ending: all the steps, with a changing lr, lead to `weights`."""
    yield from ("tensor all", "vary-lr", line("run", STEPS))
    yield array("expect", "weights", weights)


def handover(halfway: dict[str, Any], end: dict[str, Any]) -> Lines:
    """A run taken over with the arrays `halfway` ends with the arrays `end`."""
    yield from ("tensor all", "vary-lr", line("resume", HALFWAY))
    yield from (array("write", name, values) for name, values in halfway.items())
    yield line("run", STEPS - HALFWAY)
    yield from (array("expect", name, values) for name, values in end.items())


def finish_here(run: Any, names: dict[str, str]) -> Lines:
    """Hands over a Keras or optax Run, whose arrays `names` gives for ours.

    A name that begins with a minus is negated.
    """
    halfway = {"weights": run.take(INPUTS[:HALFWAY])}
    for ours, theirs in names.items():
        values = run.array(theirs.removeprefix("-"))
        halfway[ours] = -values if theirs.startswith("-") else values
    yield from run.setup()
    yield from handover(halfway, {"weights": run.take(INPUTS[HALFWAY:])})


def case_lines(cases: Iterable[Case]) -> Lines:
    """Runs each case in both types, and marks the lines that differ."""
    for title, make in cases:
        yield from ("", line("case", title))
        runs = [list(make(dtype)) for dtype in DTYPES.values()]
        for versions in zip(*runs, strict=True):
            if len(set(versions)) == 1:
                yield versions[0]
            else:
                yield from map(line, DTYPES, versions)
