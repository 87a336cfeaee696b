"""Rewrites ../vectors from the real frameworks: python tests/reference/make"""

import os
from collections.abc import Iterable
from importlib.metadata import version
from itertools import chain
from pathlib import Path

VECTORS = Path(__file__).resolve().parent.parent / "vectors"


def write(name: str, lines: Iterable[str]) -> None:
    versions = ", ".join(
        f"{p} {version(p)}" for p in ("torch", "keras", "optax", "jax")
    )
    text = "\n".join([f"# Made by tests/reference/make with {versions}.", *lines, ""])
    (VECTORS / name).write_text(text, newline="\n")
    print(f"{name}: {len(text)} bytes")


def main() -> None:
    # Keras and JAX read these as they are imported.
    os.environ.update(KERAS_BACKEND="jax", JAX_ENABLE_X64="1")
    import keras_rules
    import optax_rules
    import pytorch_rules
    import pytorch_step
    from script import case_lines, input_lines

    frameworks = pytorch_rules, keras_rules, optax_rules
    files = {
        "pytorch.txt": pytorch_rules.rule_cases(),
        "keras.txt": keras_rules.rule_cases(),
        "optax.txt": optax_rules.rule_cases(),
        "step.txt": chain(
            pytorch_step.cases(), keras_rules.step_cases(), optax_rules.step_cases()
        ),
        "handover.txt": chain(*(module.handover_cases() for module in frameworks)),
    }
    write("inputs.txt", input_lines())
    for name, cases in files.items():
        write(name, case_lines(cases))


if __name__ == "__main__":
    main()
