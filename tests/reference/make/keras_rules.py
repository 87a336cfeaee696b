"""The recipes of keras.optimizers, on the JAX backend."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import keras
import numpy as np
from script import (
    INPUTS,
    START,
    Case,
    Input,
    Lines,
    Settings,
    array,
    each,
    finish_here,
    line,
    one_tensor_run,
)

OPTIMIZERS: dict[str, Any] = {
    "sgd": keras.optimizers.SGD,
    "momentum": partial(keras.optimizers.SGD, momentum=0.9),
    "nesterov": partial(keras.optimizers.SGD, momentum=0.9, nesterov=True),
    "adagrad": keras.optimizers.Adagrad,
    "rmsprop": keras.optimizers.RMSprop,
    "adadelta": keras.optimizers.Adadelta,
    "adam": keras.optimizers.Adam,
    "adamw": keras.optimizers.AdamW,
    "nadam": keras.optimizers.Nadam,
    "lion": keras.optimizers.Lion,
}

# Our settings that Keras spells otherwise.
KEYWORDS = {
    "lr": "learning_rate",
    "eps": "epsilon",
    "alpha": "rho",
    "beta1": "beta_1",
    "beta2": "beta_2",
    "max_grad_norm": "global_clipnorm",
    "max_grad_value": "clipvalue",
    "weight_ema": "ema_momentum",
}

COMMON: Settings = {"lr": 0.02, "weight_decay": 0.1}
MOMENTS: Settings = {**COMMON, "beta1": 0.8, "beta2": 0.95}
TUNED: dict[str, Settings] = {
    "sgd": COMMON,
    "momentum": {**COMMON, "momentum": 0.8},
    "nesterov": {**COMMON, "momentum": 0.8},
    "adagrad": {**COMMON, "initial_accumulator_value": 0.05, "eps": 0.01},
    "rmsprop": {**COMMON, "alpha": 0.8, "eps": 0.01, "momentum": 0.5, "centered": 1},
    "adadelta": {**COMMON, "lr": 0.5, "rho": 0.8, "eps": 0.001},
    "adam": {**MOMENTS, "eps": 0.01, "amsgrad": 1},
    "adamw": {**MOMENTS, "eps": 0.01},
    "nadam": {**MOMENTS, "eps": 0.01},
    "lion": MOMENTS,
}

# Our arrays, by the ends of the names of Keras's variables.
ARRAYS = {
    "momentum": {"momentum_buffer": "-momentum"},
    "nesterov": {"momentum_buffer": "-momentum"},
    "adagrad": {"sum": "accumulator"},
    "rmsprop": {
        "square_avg": "velocity",
        "momentum_buffer": "momentum",
        "grad_avg": "average_gradient",
    },
    "adadelta": {
        "square_avg": "accumulated_grad",
        "acc_delta": "accumulated_delta_var",
    },
    "adam": {
        "exp_avg": "momentum",
        "exp_avg_sq": "velocity",
        "max_exp_avg_sq": "velocity_hat",
    },
    "nadam": {"exp_avg": "momentum", "exp_avg_sq": "velocity"},
    "lion": {"exp_avg": "momentum"},
}


class Run:
    """One variable under a Keras optimizer, and the lines that set up the same."""

    def __init__(self, algorithm: str, settings: Settings, dtype: str) -> None:
        keras.config.set_floatx(dtype)
        self.algorithm, self.settings, self.dtype = algorithm, settings, dtype
        self.weights = keras.Variable(np.array(START, dtype), dtype=dtype, name="w")
        self.optimizer = OPTIMIZERS[algorithm](
            use_ema="weight_ema" in settings,
            **{KEYWORDS.get(name, name): value for name, value in settings.items()},
        )
        self.lr = float(self.optimizer.learning_rate)

    def setup(self) -> Lines:
        yield from (line("create", self.algorithm), "follow keras")
        yield from each("set", self.settings)

    def take(self, steps: list[Input]) -> Any:
        for step in steps:
            self.optimizer.learning_rate = self.lr * step.lr_factor
            self.optimizer.apply([np.array(step.gradient, self.dtype)], [self.weights])
        return self.weights.numpy()

    def array(self, name: str) -> Any:
        variables = {v.name: v.numpy() for v in self.optimizer.variables}
        return variables["w_" + name]


def whole(algorithm: str, settings: Settings, dtype: str) -> Lines:
    run = Run(algorithm, settings, dtype)
    yield from run.setup()
    yield from one_tensor_run(run.take(INPUTS))
    if "weight_ema" in settings:
        yield array("expect", "average", run.array("average"))


def handed_over(algorithm: str, dtype: str) -> Lines:
    return finish_here(Run(algorithm, TUNED[algorithm], dtype), ARRAYS[algorithm])


def rule_cases() -> Iterator[Case]:
    for algorithm, tuned in TUNED.items():
        yield f"{algorithm}, defaults", partial(whole, algorithm, {})
        yield f"{algorithm}, tuned", partial(whole, algorithm, tuned)


def step_cases() -> Iterator[Case]:
    for stage, value in [("max_grad_norm", 0.5), ("max_grad_value", 0.2)]:
        settings = TUNED["adamw"] | {stage: value, "weight_ema": 0.9}
        yield f"Keras's adamw, {stage}, weight_ema", partial(whole, "adamw", settings)


def handover_cases() -> Iterator[Case]:
    for algorithm in ARRAYS:
        yield f"{algorithm} from Keras", partial(handed_over, algorithm)
