"""The routes that build gradstep anew. Subproject and Tarball take git's HEAD."""

import json
import shlex
import shutil
import unittest
from pathlib import Path

from outside import SOURCE, TRAINER, CommandError, OutsideTest, Prefix, run

LIBRARY_ALONE = ["-Dtests=disabled", "-Dexamples=disabled", "-Dmpi=disabled"]


class FastMath(OutsideTest):
    def test_compiling_with_it_is_refused(self) -> None:
        for flag in "-ffast-math", "-ffinite-math-only":
            build = self.folder / flag
            run("meson", "setup", build, SOURCE, *LIBRARY_ALONE, f"-Dc_args={flag}")
            with self.assertRaisesRegex(CommandError, r"error: .*fast-math"):
                run("ninja", "-C", build, "-j1")

    def test_linking_with_it_is_refused(self) -> None:
        with self.assertRaisesRegex(CommandError, r"ERROR: .*-ffast-math"):
            run("meson", "setup", self.folder, SOURCE, LDFLAGS="-ffast-math")


def compile_flags(build: Path) -> dict[str, set[str]]:
    """For each object file, its flags apart from those that name paths."""
    return {
        entry["output"]: {
            word
            for word in shlex.split(entry["command"])
            if word.startswith("-") and not word.startswith("-I")
        }
        for entry in json.loads((build / "compile_commands.json").read_text())
    }


class Subproject(OutsideTest):
    def test_from_a_git_url(self) -> None:
        parent, build = self.folder / "parent", self.folder / "build"
        shutil.copytree(TRAINER, parent)
        (parent / "subprojects").mkdir()
        (parent / "subprojects" / "gradstep.wrap").write_text(
            f"[wrap-git]\nurl = {SOURCE.as_uri()}\nrevision = HEAD\n\n"
            "[provide]\ndependency_names = gradstep\n"
        )
        run("meson", "setup", build, parent, "--force-fallback-for=gradstep")
        run("meson", "compile", "-C", build)
        self.assert_trained(run(build / "trainer"))

        flags = compile_flags(build)
        trainer = flags.pop("trainer.p/trainer.c.o")
        alone = flags.pop("alone.p/trainer.c.o")
        self.assertEqual(trainer - {"-pthread"}, alone)
        self.assertEqual({f for f in alone if f.startswith(("-ffp", "-m"))}, set())
        self.assertLessEqual({"-O0", "-std=c99"}, alone)
        for built in flags:
            self.assertRegex(built, r"^subprojects/gradstep/lib/")
        self.assertEqual(json.loads(run("meson", "introspect", build, "--tests")), [])


class Tarball(OutsideTest):
    def test_builds_and_installs_away_from_the_checkout(self) -> None:
        clone, build = self.folder / "clone", self.folder / "build"
        run("git", "clone", SOURCE, clone)
        run("meson", "setup", clone / "build", clone, *LIBRARY_ALONE)
        run("meson", "dist", "-C", clone / "build", "--no-tests")
        (tarball,) = clone.glob("build/meson-dist/*.tar.xz")
        run("tar", "-xf", tarball, "-C", self.folder)
        shutil.rmtree(clone)

        # Static alone and another layout: what installed.py doesn't reach.
        (unpacked,) = self.folder.glob("gradstep-*")
        layout = ["--default-library=static", "--prefix=/opt/gradstep", "--libdir=lib"]
        run("meson", "setup", build, unpacked, "-Dtests=disabled", *layout)
        prefix = Prefix(build, self.folder / "root")
        shutil.rmtree(build)
        shutil.rmtree(unpacked)
        self.train_by_pkg_config(prefix, "trainer.c", static=True)
        self.train_by_cmake(prefix, shared=False)


if __name__ == "__main__":
    unittest.main()
