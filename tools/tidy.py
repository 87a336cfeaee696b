#!/usr/bin/env python3
"""Runs clang-tidy on the C and C++ sources, with the flags that builds use.

A source that is compiled several ways, as the kernels are, is checked in just
enough of those ways to see each of its macros and instruction sets once.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TOP = Path(__file__).resolve().parents[1]
PEERS = TOP / "bench/peers"  # only their own build knows where their headers are
VARYING = ("-D", "-m", "--target=")


class Compilation(NamedTuple):
    source: Path
    folder: Path
    flags: list[str]

    def variant(self) -> set[str]:
        return {flag for flag in self.flags if flag.startswith(VARYING)}


def compilations(build: Path) -> list[Compilation]:
    found = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        first = next(i for i, word in enumerate(words) if word.startswith("-"))
        folder = Path(entry["directory"])
        source = (folder / entry["file"]).resolve()
        found.append(Compilation(source, folder, words[first : words.index("-MD")]))
    return found


def cover(ways: list[Compilation]) -> list[Compilation]:
    """A few of the ways that between them have every flag that any has."""
    unseen = set().union(*(way.variant() for way in ways))
    chosen: list[Compilation] = []
    while unseen or not chosen:
        chosen.append(max(ways, key=lambda way: len(way.variant() & unseen)))
        unseen -= chosen[-1].variant()
    return chosen


def passes(job: Compilation) -> bool:
    flags = [*job.flags, "-Wno-unknown-warning-option", "-fno-caret-diagnostics"]
    done = subprocess.run(
        ["clang-tidy-22", "--quiet", str(job.source), "--", *flags],
        cwd=job.folder,
        capture_output=True,
        text=True,
        check=False,
    )
    print(done.stdout, done.stderr, sep="", end="", flush=True)
    return done.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured build folder")
    parser.add_argument("paths", nargs="*", help="only the sources under these")
    arguments = parser.parse_args()

    ways = defaultdict(list)
    for way in compilations(arguments.build):
        ways[way.source].append(way)
    tracked = subprocess.check_output(["git", "ls-files", *arguments.paths], text=True)

    jobs = []
    for source in (Path(name).resolve() for name in tracked.splitlines()):
        if source in ways:
            jobs += cover(ways[source])
        elif source.suffix in (".c", ".cpp") and source.parent != PEERS:
            standard = "-std=c23" if source.suffix == ".c" else "-std=c++23"
            jobs.append(Compilation(source, TOP, [standard, "-Iinclude"]))
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        failures = list(pool.map(passes, jobs)).count(False)
    print(f"clang-tidy found faults in {failures} of {len(jobs)} compilations.")
    return 1 if failures or not jobs else 0


if __name__ == "__main__":
    sys.exit(main())
