"""Installs the build in GRADSTEP_BUILD, and uses it as another project would."""

import os
import re
import shutil
import unittest
from pathlib import Path

from outside import COMPILERS, SOURCE, STRICT, CommandError, OutsideTest, Prefix, run


class InstalledTest(OutsideTest):
    def setUp(self) -> None:
        super().setUp()
        self.prefix = Prefix(Path(os.environ["GRADSTEP_BUILD"]), self.folder / "root")


class PkgConfig(InstalledTest):
    def test_c_and_cpp_shared_and_fully_static(self) -> None:
        for name in "trainer.c", "trainer.cpp":
            for static in False, True:
                with self.subTest(name, static=static):
                    self.train_by_pkg_config(self.prefix, name, static)

    def test_version_is_the_headers(self) -> None:
        header = self.prefix.find("gradstep.h").read_text()
        parts = re.findall(r"#define GRADSTEP_VERSION_[A-Z]+ (\d+)", header)
        version = self.prefix.pkg_config("--modversion", "gradstep")
        self.assertEqual(version, [".".join(parts)])


@unittest.skipUnless(shutil.which("cmake"), "needs CMake")
class CMake(InstalledTest):
    def test_both_targets(self) -> None:
        self.train_by_cmake(self.prefix, shared=True)

    def test_versions_that_it_cannot_stand_in_for(self) -> None:
        for wanted in "0.9", "1.999", "999":
            with self.assertRaisesRegex(CommandError, "not accepted"):
                self.configure_cmake(self.prefix, f"-DWANTED={wanted}")


class Symbols(InstalledTest):
    def globals_of(self, library: Path, *options: str) -> set[str]:
        table = run("nm", "--defined-only", "--extern-only", "-A", *options, library)
        return {line.split()[-1] for line in table.splitlines()}

    def test_soname_has_the_major_version(self) -> None:
        (version,) = self.prefix.pkg_config("--modversion", "gradstep")
        soname = "libgradstep.so." + version.split(".")[0]
        dynamic = run("readelf", "--dynamic", self.prefix.lib / soname)
        self.assertRegex(dynamic, rf"SONAME.*\[{re.escape(soname)}\]")

    def test_needs_only_the_c_library(self) -> None:
        dynamic = run("readelf", "--dynamic", self.prefix.find("libgradstep.so"))
        needed = set(re.findall(r"NEEDED.*\[(lib\w+)", dynamic))
        self.assertIn("libc", needed)
        self.assertLessEqual(needed, {"libc", "libm", "libpthread"})

    def test_exports_are_the_headers_functions(self) -> None:
        header = self.prefix.find("gradstep.h").read_text()
        declared = re.findall(r"^GRADSTEP_API [^(]*?(\w+)\(", header, re.MULTILINE)
        self.assertIn("gradstep_step", declared)
        exported = self.globals_of(self.prefix.find("libgradstep.so"), "--dynamic")
        self.assertEqual(exported, set(declared))

    def test_archives_globals_have_the_prefix(self) -> None:
        for archive in self.prefix.lib.glob("libgradstep*.a"):
            names = self.globals_of(archive)
            self.assertEqual({n for n in names if not n.startswith("gradstep_")}, set())
        names = self.globals_of(self.prefix.find("libgradstep.a"))
        self.assertIn("gradstep_step", names)


@unittest.skipUnless(shutil.which("gnuplot"), "needs gnuplot")
class Races(InstalledTest):
    def test_they_draw_from_any_folder(self) -> None:
        programs = [
            program
            for race in ("canyon", "saddle")
            for program in self.prefix.root.glob(f"bin/*{race}")
        ]
        if os.environ["GRADSTEP_EXAMPLES"] != "true":
            self.skipTest("the examples are not built")
        self.assertEqual(len(programs), 2)
        for program in programs:
            self.prefix.run(program, "--out", program.name, cwd=self.folder)
            pictures = list((self.folder / program.name).glob("*.png"))
            self.assertTrue(pictures, f"{program.name} drew nothing")
            for picture in pictures:
                self.assertEqual(picture.read_bytes()[:4], b"\x89PNG")


def code_blocks(page: Path) -> list[tuple[int, str, str]]:
    """The first line, language and text of each C or C++ block in the page."""
    text = page.read_text()
    fences = re.finditer(r"^ *```(c|cpp)\n(.*?)^ *```", text, re.MULTILINE | re.DOTALL)
    return [(text.count("\n", 0, f.start(2)) + 1, f[1], f[2]) for f in fences]


class Docs(InstalledTest):
    def test_readme_shows_the_minimal_example(self) -> None:
        programs = [code for _, _, code in code_blocks(SOURCE / "README.md")]
        self.assertIn((SOURCE / "examples" / "minimal.c").read_text(), programs)

    def test_every_block_compiles_and_every_program_runs(self) -> None:
        for page in SOURCE / "README.md", *sorted(SOURCE.glob("docs/*.md")):
            for line, language, code in code_blocks(page):
                with self.subTest(f"{page.name}:{line}"):
                    source = self.folder / f"block.{language}"
                    source.write_text(f'#line {line} "{page.name}"\n{code}')
                    self.try_block(source, code)

    def try_block(self, source: Path, code: str) -> None:
        package = "gradstep-mpi" if "gradstep_mpi.h" in code else "gradstep"
        if not (self.prefix.lib / "pkgconfig" / f"{package}.pc").exists():
            self.skipTest(f"{package} is not built")

        command = [*COMPILERS[source.suffix], *STRICT, "-Wno-unused-function"]
        command.append(source.name)
        command += self.prefix.pkg_config("--cflags", package)
        if "#pragma omp" in code:
            command.append("-fopenmp")
        if not re.search(r"^int main\(", code, re.MULTILINE):
            run(*command, "-c", cwd=self.folder)
            return
        libraries = self.prefix.pkg_config("--libs", package)
        run(*command, "-o", "block", *libraries, "-lm", cwd=self.folder)
        ranks: list[str | Path] = [SOURCE / "tests/mpi/run-ranks.sh", "60", "2"]
        launcher = ranks if package == "gradstep-mpi" else []
        self.prefix.run(*launcher, "./block", cwd=self.folder)


if __name__ == "__main__":
    unittest.main()
