"""What the packaging tests share: using gradstep from outside its checkout."""

import os
import shlex
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
TRAINER = SOURCE / "tests" / "packaging" / "trainer"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
FLAGS = ["--cflags", "--libs", "gradstep"]
COMPILERS = {
    ".c": [*shlex.split(os.environ.get("CC", "cc")), "-std=c23"],
    ".cpp": [*shlex.split(os.environ.get("CXX", "c++")), "-std=c++23"],
}
# The headers are compiled in their callers' dialects, back to these.
OLDEST = {".c": "-std=c99", ".cpp": "-std=c++17"}


class CommandError(AssertionError):
    """A command failed. The text is the command and all that it printed."""


def run(*command: str | Path, cwd: Path | None = None, **variables: str) -> str:
    """Returns what the command wrote to its standard output."""
    done = subprocess.run(
        command,
        cwd=cwd,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )
    if done.returncode:
        line = shlex.join(map(str, command))
        raise CommandError(f"{line}\n{done.stdout}{done.stderr}")
    return done.stdout


class Prefix:
    """An installed gradstep, away from the prefix that it was configured for."""

    def __init__(self, build: Path, folder: Path) -> None:
        run("meson", "install", "-C", build, "--destdir", folder)
        self.folder = folder
        self.lib = self.find("gradstep.pc").parents[1]
        self.root = self.find("gradstep.h").parents[1]

    def find(self, name: str) -> Path:
        (found,) = self.folder.rglob(name)
        return found

    def pkg_config(self, *arguments: str) -> list[str]:
        path = str(self.lib / "pkgconfig")
        return shlex.split(run("pkg-config", *arguments, PKG_CONFIG_PATH=path))

    def run(self, *command: str | Path, cwd: Path | None = None) -> str:
        return run(*command, cwd=cwd, LD_LIBRARY_PATH=str(self.lib))


class OutsideTest(unittest.TestCase):
    """A test with an empty folder of its own, and the trainer to build there."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory(prefix="gradstep ")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def assert_trained(self, output: str) -> None:
        self.assertEqual(output, "3.000 -2.000\n")

    def assert_shared(self, program: Path, shared: bool) -> None:
        needed = run("readelf", "--dynamic", program)
        self.assertEqual("libgradstep.so" in needed, shared, needed)

    def train_by_pkg_config(self, prefix: Prefix, name: str, static: bool) -> None:
        source, program = TRAINER / name, self.folder / "trainer"
        if static:
            flags = ["-static", *prefix.pkg_config(*FLAGS, "--static")]
        else:
            flags = prefix.pkg_config(*FLAGS)
        compiler = [*COMPILERS[source.suffix], OLDEST[source.suffix], *STRICT]
        run(*compiler, source, "-o", program, *flags)
        self.assert_shared(program, not static)
        self.assert_trained(prefix.run(program))

    def configure_cmake(self, prefix: Prefix, *options: str) -> Path:
        build = self.folder / "cmake"
        search = f"-DCMAKE_PREFIX_PATH={prefix.root}"
        run("cmake", "-GNinja", "-S", TRAINER, "-B", build, search, *options)
        return build

    def train_by_cmake(self, prefix: Prefix, shared: bool) -> None:
        build = self.configure_cmake(prefix)
        run("cmake", "--build", build)
        for name in "trainer", "trainer-cpp", "trainer-static":
            self.assert_shared(build / name, shared and name != "trainer-static")
            self.assert_trained(run(build / name))
