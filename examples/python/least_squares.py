"""Fits a linear model with gradstep's Adam, through ctypes on NumPy arrays.

It needs the installed shared library. For a prefix that the loader doesn't
search, set LD_LIBRARY_PATH to `pkg-config --variable=libdir gradstep`.
"""

import ctypes
import weakref
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_uint64, c_void_p
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]

# ctypes then refuses an array of another type, or one with gaps.
c_floats = np.ctypeslib.ndpointer(np.float32, flags="C_CONTIGUOUS,ALIGNED,WRITEABLE")

lib: Any = ctypes.CDLL("libgradstep.so.1")
for function, result, arguments in [
    (lib.gradstep_find, c_void_p, [c_char_p]),
    (lib.gradstep_create, c_int, [POINTER(c_void_p), c_void_p]),
    (lib.gradstep_destroy, None, [c_void_p]),
    (lib.gradstep_error, c_char_p, [c_void_p]),
    (lib.gradstep_set, c_int, [c_void_p, c_char_p, c_double]),
    (lib.gradstep_add_f32, c_int, [c_void_p, c_char_p, c_floats, c_floats, c_size_t]),
    (lib.gradstep_step, c_int, [c_void_p]),
    (lib.gradstep_schedule_cosine, c_double, [c_uint64, c_uint64, c_uint64, c_double]),
]:
    function.restype, function.argtypes = result, arguments


class Optimizer:
    """Updates arrays in place. Any status but GRADSTEP_OK is a RuntimeError."""

    def __init__(self, algorithm: str, **settings: float) -> None:
        found = lib.gradstep_find(algorithm.encode())
        if not found:
            raise ValueError(f"gradstep has no algorithm called {algorithm!r}")
        self._handle = c_void_p()
        self._arrays: list[Floats] = []  # the library keeps pointers into these
        self._check(lib.gradstep_create(ctypes.byref(self._handle), found))
        weakref.finalize(self, lib.gradstep_destroy, self._handle)
        self.set(**settings)

    def _check(self, status: int) -> None:
        if status != 0:
            raise RuntimeError(lib.gradstep_error(self._handle).decode())

    def set(self, **settings: float) -> None:
        for name, value in settings.items():
            self._check(lib.gradstep_set(self._handle, name.encode(), value))

    def add(self, name: str, weights: Floats) -> Floats:
        """Returns the array into which to write the weights' gradient."""
        gradient = np.zeros_like(weights)
        self._check(
            lib.gradstep_add_f32(
                self._handle, name.encode(), weights, gradient, weights.size
            )
        )
        self._arrays += [weights, gradient]
        return gradient

    def step(self) -> None:
        self._check(lib.gradstep_step(self._handle))


def fit(x: Floats, y: Floats, steps: int = 500) -> Floats:
    """The weights that make the mean of (x @ weights - y)^2 least."""
    weights = np.zeros(x.shape[1], np.float32)
    optimizer = Optimizer("adam", lr=0.1, max_grad_norm=1)
    gradient = optimizer.add("weights", weights)
    for step in range(steps):
        gradient[:] = 2 / len(y) * x.T @ (x @ weights - y)
        optimizer.set(lr_scale=lib.gradstep_schedule_cosine(step, 10, steps, 0))
        optimizer.step()
    return weights


def main() -> None:
    rng = np.random.default_rng(0)
    truth = np.array([2, -3, 0.5, 1], np.float32)
    x = rng.standard_normal((256, truth.size), np.float32)
    y = x @ truth + 0.1 * rng.standard_normal(len(x), np.float32)
    print("true weights:  ", truth)
    print("fitted weights:", fit(x, y).round(3))


if __name__ == "__main__":
    main()
