"""The recipes of optax, and lion, which follows optax by default."""

import inspect
from collections.abc import Iterator
from functools import partial
from typing import Any

import jax.numpy as jnp
import optax
from script import (
    INPUTS,
    START,
    Case,
    Input,
    Lines,
    Settings,
    each,
    finish_here,
    line,
    one_tensor_run,
)

OPTIMIZERS: dict[str, Any] = {
    "sgd": optax.sgd,
    "momentum": partial(optax.sgd, momentum=0.9),
    "nesterov": partial(optax.sgd, momentum=0.9, nesterov=True),
    "adagrad": optax.adagrad,
    "rmsprop": optax.rmsprop,
    "adadelta": optax.adadelta,
    "adam": optax.adam,
    "adamw": optax.adamw,
    "adamax": optax.adamax,
    "lion": optax.lion,
}

# Our settings that optax spells otherwise.
KEYWORDS = {"alpha": "decay", "beta1": "b1", "beta2": "b2", "eps_inside": "eps_in_sqrt"}

LR: Settings = {"lr": 0.02}  # optax has no default
BETAS: Settings = {"beta1": 0.8, "beta2": 0.95}
TUNED: dict[str, Settings] = {
    "sgd": {"weight_decay": 0.1},
    "momentum": {"momentum": 0.8},
    "nesterov": {"momentum": 0.8},
    "adagrad": {"initial_accumulator_value": 0.05, "eps": 0.01},
    "rmsprop": {"alpha": 0.8, "eps": 0.01, "momentum": 0.5, "centered": 1},
    "adadelta": {"lr": 0.5, "rho": 0.8, "eps": 0.001, "weight_decay": 0.1},
    "adam": {**BETAS, "eps": 0.01},
    "adamw": {**BETAS, "eps": 0.01, "weight_decay": 0.1},
    "adamax": {**BETAS, "eps": 0.01},
    "lion": {**BETAS, "weight_decay": 0.1},
}
OPTIONS: list[tuple[str, Settings]] = [
    ("rmsprop", {"eps_inside": 0}),
    ("adam", {"eps_inside": 1}),
    ("lion", {"maximize": 1}),
    ("lion", {"decoupled_weight_decay": 0}),
]

# Our arrays, by the fields of optax's state.
ARRAYS = {
    "momentum": {"momentum_buffer": "trace"},
    "adagrad": {"sum": "sum_of_squares"},
    "rmsprop": {"square_avg": "nu", "momentum_buffer": "-trace", "grad_avg": "mu"},
    "adadelta": {"square_avg": "e_g", "acc_delta": "e_x"},
    "adamw": {"exp_avg": "mu", "exp_avg_sq": "nu"},
    "adamax": {"exp_avg": "mu", "exp_inf": "nu"},
    "lion": {"exp_avg": "mu"},
}


def transformation(algorithm: str, settings: Settings, lr: float) -> Any:
    """What an alias doesn't take as an argument is chained in front of it."""
    make = OPTIMIZERS[algorithm]
    given = {name: value for name, value in settings.items() if name != "lr"}
    chain = []
    if "max_grad_norm" in given:
        chain.append(optax.clip_by_global_norm(given.pop("max_grad_norm")))
    if "max_grad_value" in given:
        chain.append(optax.clip(given.pop("max_grad_value")))
    if given.pop("maximize", 0):
        chain.append(optax.scale(-1))
    if "weight_decay" not in inspect.signature(make).parameters:
        chain.append(optax.add_decayed_weights(given.pop("weight_decay", 0)))
    elif not given.pop("decoupled_weight_decay", 1):
        chain.append(optax.add_decayed_weights(given["weight_decay"]))
        given["weight_decay"] = 0
    if algorithm == "adam" and given.pop("eps_inside", 0):
        given |= {"eps_root": given["eps"], "eps": 0}
    keywords = {KEYWORDS.get(name, name): value for name, value in given.items()}
    return optax.chain(*chain, make(lr, **keywords))


class Run:
    """One array under optax, and the lines that set up the same."""

    def __init__(self, algorithm: str, settings: Settings, dtype: str) -> None:
        self.algorithm, self.settings = algorithm, LR | settings
        self.at_lr = partial(transformation, algorithm, settings)
        self.weights = jnp.array(START, dtype)
        self.state = self.at_lr(0).init(self.weights)

    def setup(self, follow: bool = True) -> Lines:
        yield line("create", self.algorithm)
        yield from ["follow optax"] * follow
        yield from each("set", self.settings)

    def take(self, steps: list[Input]) -> Any:
        for step in steps:
            gradient = jnp.array(step.gradient, self.weights.dtype)
            update = self.at_lr(self.settings["lr"] * step.lr_factor).update
            updates, self.state = update(gradient, self.state, self.weights)
            self.weights = optax.apply_updates(self.weights, updates)
        return self.weights

    def array(self, name: str) -> Any:
        return optax.tree.get(self.state, name)


def whole(algorithm: str, settings: Settings, dtype: str, follow: bool = True) -> Lines:
    run = Run(algorithm, settings, dtype)
    yield from run.setup(follow)
    yield from one_tensor_run(run.take(INPUTS))


def handed_over(algorithm: str, dtype: str) -> Lines:
    return finish_here(Run(algorithm, TUNED[algorithm], dtype), ARRAYS[algorithm])


def rule_cases() -> Iterator[Case]:
    for algorithm, tuned in TUNED.items():
        yield f"{algorithm}, defaults", partial(whole, algorithm, {})
        yield f"{algorithm}, tuned", partial(whole, algorithm, tuned)
    for algorithm, options in OPTIONS:
        title = ", ".join([algorithm, "tuned", *options])
        yield title, partial(whole, algorithm, TUNED[algorithm] | options)
    yield "lion, with no recipe", partial(whole, "lion", {}, follow=False)


def step_cases() -> Iterator[Case]:
    settings = TUNED["adamw"] | {"max_grad_norm": 0.5, "max_grad_value": 0.2}
    yield "optax's adamw, clipped", partial(whole, "adamw", settings)


def handover_cases() -> Iterator[Case]:
    for algorithm in ARRAYS:
        yield f"{algorithm} from optax", partial(handed_over, algorithm)
