"""Reads the CSV files that the benchmark writes."""

import csv
from dataclasses import dataclass, field
from pathlib import Path

LIBRARIES = ("pytorch", "deepspeed", "optax")


@dataclass(frozen=True)
class Timing:
    """One contestant in one cell. Times are nanoseconds for a step."""

    median: float
    spread: float  # half the distance between the quartiles, over the median
    relative: float  # the median of each round's time for a weight over gradstep's
    weights: int
    bytes_per_weight: int
    error: float
    resident_bytes: float

    @property
    def per_weight(self) -> float:
        return self.median / self.weights


@dataclass
class Cell:
    """One case at one thread count, with each contestant's fastest way."""

    section: str
    case: str
    threads: int
    build: str
    timings: dict[str, Timing] = field(default_factory=dict)

    @property
    def label(self) -> str:
        threads = f", {self.threads} threads" if self.threads > 1 else ""
        build = f", {self.build}" if self.section == "builds" else ""
        return self.case + threads + build

    def time(self, contestant: str) -> float | None:
        """Return nanoseconds for each weight, if the contestant ran."""
        timing = self.timings.get(contestant)
        return timing.per_weight if timing else None

    def fastest(self, *contestants: str) -> str | None:
        ran = [name for name in contestants if name in self.timings]
        return min(ran, key=lambda name: self.timings[name].relative, default=None)

    def speedup(self, *contestants: str) -> float | None:
        """Return gradstep's speed over that of the fastest of these."""
        rival = self.fastest(*contestants)
        return self.timings[rival].relative if rival else None

    def cost(self, *limits: str) -> float | None:
        """Return gradstep's time over that of the slowest of these."""
        speedups = filter(None, map(self.speedup, limits))
        return min((1 / speedup for speedup in speedups), default=None)


def read(folder: Path) -> list[Cell]:
    cells: dict[tuple[str, str, int, str], Cell] = {}
    for path in sorted(folder.glob("*.csv")):
        for row in csv.DictReader(path.read_text().splitlines()):
            key = row["section"], row["case"], int(row["threads"]), row["build"]
            timings = cells.setdefault(key, Cell(*key)).timings
            median, relative = float(row["median_ns"]), float(row["relative"])
            other_way = timings.get(row["contestant"])
            if not other_way or relative < other_way.relative:
                timings[row["contestant"]] = Timing(
                    median,
                    (float(row["high_ns"]) - float(row["low_ns"])) / (2 * median),
                    relative,
                    int(row["weights"]),
                    int(row["bytes_per_weight"]),
                    float(row["error"]),
                    float(row["resident_bytes"]),
                )
    return list(cells.values())


def select(cells: list[Cell], words: str, threads: int | None = None) -> list[Cell]:
    """Return the cells whose section and case have every word."""
    return [
        cell
        for cell in cells
        if set(words.split()) <= {cell.section, *cell.case.split()}
        and threads in (None, cell.threads)
    ]
