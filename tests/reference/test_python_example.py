"""examples/python against NumPy's own solver. It skips without NumPy."""

import contextlib
import io
import sys
import unittest

try:
    import numpy as np
except ImportError:
    print("Skipped: this Python has no NumPy.")
    sys.exit(77)

import ctypes

from least_squares import Optimizer, fit, main


class LeastSquares(unittest.TestCase):
    def test_it_runs(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            main()
        self.assertIn("fitted weights:", output.getvalue())

    def test_it_finds_the_solution(self) -> None:
        rng = np.random.default_rng(1)
        x = rng.standard_normal((100, 6), np.float32)
        y = rng.standard_normal(100, np.float32)
        solution = np.linalg.lstsq(x, y, rcond=None)[0]
        np.testing.assert_allclose(fit(x, y), solution, atol=1e-5)

    def test_errors_name_their_cause(self) -> None:
        with self.assertRaisesRegex(ValueError, "adamm"):
            Optimizer("adamm")
        with self.assertRaisesRegex(RuntimeError, "beta1"):
            Optimizer("adam", beta1=2)

    def test_other_arrays_are_refused(self) -> None:
        for weights in (np.zeros(4, np.float64), np.zeros(4, np.float32)[::2]):
            with self.assertRaises(ctypes.ArgumentError):
                Optimizer("sgd").add("weights", weights)


if __name__ == "__main__":
    unittest.main()
