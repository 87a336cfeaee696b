"""Every algorithm and option, and runs handed over, from torch.optim."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import formulas
import torch
from script import (
    HALFWAY,
    INPUTS,
    START,
    Case,
    Input,
    Lines,
    Settings,
    each,
    handover,
    line,
    one_tensor_run,
)
from torch import Tensor, optim

OPTIMIZERS: dict[str, Any] = {
    "sgd": optim.SGD,
    "momentum": partial(optim.SGD, momentum=0.9),
    "nesterov": partial(optim.SGD, momentum=0.9, nesterov=True),
    "adagrad": optim.Adagrad,
    "rmsprop": optim.RMSprop,
    "adadelta": optim.Adadelta,
    "adam": optim.Adam,
    "adamw": optim.AdamW,
    "adamax": optim.Adamax,
    "nadam": optim.NAdam,
    "radam": optim.RAdam,
}
NOT_MATHEMATICAL = {"foreach", "fused", "capturable", "differentiable"}

# Every number away from its default, and far enough to show in f32.
COMMON: Settings = {"lr": 0.02, "weight_decay": 0.1}
MOMENTS: Settings = {**COMMON, "beta1": 0.8, "beta2": 0.95, "eps": 0.01}
TUNED: dict[str, Settings] = {
    "sgd": {**COMMON, "momentum": 0.7},
    "momentum": {**COMMON, "momentum": 0.8},
    "nesterov": {**COMMON, "momentum": 0.8},
    "adagrad": {
        **COMMON,
        "lr_decay": 0.02,
        "initial_accumulator_value": 0.05,
        "eps": 0.01,
    },
    "rmsprop": {**COMMON, "alpha": 0.9, "eps": 0.01, "momentum": 0.5},
    "adadelta": {**COMMON, "lr": 0.5, "rho": 0.8, "eps": 0.001},
    "adam": MOMENTS,
    "adamw": MOMENTS,
    "adamax": MOMENTS,
    "nadam": {**MOMENTS, "momentum_decay": 0.05},
    "radam": MOMENTS,
}

# Tried on top of TUNED, besides maximize and the other kind of decay.
SGD_OPTIONS: list[Settings] = [{"dampening": 0.3}, {"ema_momentum": 1}]
ADAM_OPTIONS: list[Settings] = [
    {"amsgrad": 1},
    {"eps_inside": 1},
    {"bias_correction": 0},
    {"eps_uncorrected": 1},
]
OPTIONS: dict[str, list[Settings]] = {
    "sgd": [
        *SGD_OPTIONS,
        {"nesterov": 1},
        {"lr_inside": 1},
        {"momentum": 0},
        {"lr_inside": 1, "dampening": 0.3},
        {"lr_inside": 1, "ema_momentum": 1, "maximize": 1},
    ],
    "momentum": [*SGD_OPTIONS, {"nesterov": 1}, {"lr_inside": 1}],
    "nesterov": [
        {"nesterov": 0, "dampening": 0.3},
        {"ema_momentum": 1},
        {"lr_inside": 1},
    ],
    "adagrad": [{"eps_inside": 1}],
    "rmsprop": [
        {"centered": 1},
        {"eps_inside": 1},
        {"lr_inside": 1},
        {"momentum": 0, "centered": 1},
        {"centered": 1, "eps_inside": 1, "lr_inside": 1, "maximize": 1},
    ],
    "adam": [
        *ADAM_OPTIONS,
        {"eps_inside": 1, "bias_correction": 0},
        {"amsgrad": 1, "eps_inside": 1, "eps_uncorrected": 1, "maximize": 1},
    ],
    "adamw": ADAM_OPTIONS,
}

# What makes an algorithm keep all the arrays that it can.
ALL_STATE: dict[str, Settings] = {
    "momentum": {"dampening": 0.3},
    "rmsprop": {"centered": 1},
    "adam": {"amsgrad": 1},
}


def start(dtype: str) -> Tensor:
    """The first weights. NAdam keeps its running product in the default dtype."""
    torch.set_default_dtype(getattr(torch, dtype))
    return torch.tensor(START)


def defaults(algorithm: str) -> Settings:
    """What torch.optim takes for this algorithm, with its default values."""
    found = dict(OPTIMIZERS[algorithm]([torch.zeros(1)]).defaults)
    if "betas" in found:
        found["beta1"], found["beta2"] = found.pop("betas")
    return {k: v for k, v in found.items() if k not in NOT_MATHEMATICAL}


def keywords(settings: Settings) -> dict[str, Any]:
    result: dict[str, Any] = dict(settings)
    if "beta1" in result:
        result["betas"] = result.pop("beta1"), result.pop("beta2")
    return result


def take_step(optimizer: Any, weights: Tensor, lr: float, step: Input) -> None:
    optimizer.param_groups[0]["lr"] = lr * step.lr_factor
    weights.grad = torch.tensor(step.gradient)
    optimizer.step()


def by_torch(algorithm: str, settings: Settings, weights: Tensor) -> None:
    """Where torch.optim has no decoupled decay, it is applied before the step."""
    given, decay = dict(settings), 0.0
    if "decoupled_weight_decay" not in defaults(algorithm):
        if given.pop("decoupled_weight_decay", 0):
            decay = given.pop("weight_decay")
    elif algorithm == "adamw" and not given.get("decoupled_weight_decay", 1):
        algorithm = "adam"
    optimizer = OPTIMIZERS[algorithm]([weights], **keywords(given))
    lr = optimizer.defaults["lr"]
    for step in INPUTS:
        weights *= 1 - lr * step.lr_factor * decay
        take_step(optimizer, weights, lr, step)


def by_formula(algorithm: str, settings: Settings, weights: Tensor) -> None:
    settings = defaults(algorithm) | settings
    state: formulas.State = defaultdict(lambda: torch.zeros_like(weights))
    for number, step in enumerate(INPUTS, 1):
        now = settings | {"lr": settings["lr"] * step.lr_factor}
        g = torch.tensor(step.gradient) * (-1 if now["maximize"] else 1)
        if now.get("decoupled_weight_decay"):
            weights *= 1 - now["lr"] * now["weight_decay"]
        else:
            g += now["weight_decay"] * weights
        weights -= formulas.RULES[algorithm](now, state, g, number)


def in_torch(algorithm: str, settings: Settings) -> bool:
    return settings.keys() <= {*defaults(algorithm), "decoupled_weight_decay"}


def with_defaults(algorithm: str, dtype: str) -> Lines:
    weights = start(dtype)
    by_torch(algorithm, {}, weights)
    yield line("create", algorithm)
    yield from each("expect-setting", defaults(algorithm))
    yield from one_tensor_run(weights)


def back_to_defaults(algorithm: str, dtype: str) -> Lines:
    """Following PyTorch undoes another recipe."""
    create, *rest = with_defaults(algorithm, dtype)
    yield from (create, "follow keras", "follow pytorch", *rest)


def with_settings(algorithm: str, settings: Settings, dtype: str) -> Lines:
    weights = start(dtype)
    run = by_torch if in_torch(algorithm, settings) else by_formula
    run(algorithm, settings, weights)
    yield line("create", algorithm)
    yield from each("set", settings)
    yield from one_tensor_run(weights)


def handed_over(algorithm: str, dtype: str) -> Lines:
    settings = TUNED[algorithm] | ALL_STATE.get(algorithm, {})
    weights = start(dtype)
    optimizer = OPTIMIZERS[algorithm]([weights], **keywords(settings))

    def arrays_after(steps: list[Input]) -> dict[str, Tensor]:
        for step in steps:
            take_step(optimizer, weights, settings["lr"], step)
        arrays = {"weights": weights, **optimizer.state[weights]}
        return {name: a.clone() for name, a in arrays.items() if a.dim() == 1}

    yield line("create", algorithm)
    yield from each("set", settings)
    yield from handover(arrays_after(INPUTS[:HALFWAY]), arrays_after(INPUTS[HALFWAY:]))
    if "step" in optimizer.state[weights]:
        yield line("expect-steps all", int(optimizer.state[weights]["step"]))


def rule_cases() -> Iterator[Case]:
    for algorithm, tuned in TUNED.items():
        yield f"{algorithm}, defaults", partial(with_defaults, algorithm)
        other_decay: Settings = {"decoupled_weight_decay": algorithm != "adamw"}
        shared: list[Settings] = [{}, {"maximize": 1}, other_decay]
        for options in shared + OPTIONS.get(algorithm, []):
            source = "" if in_torch(algorithm, options) else " (by formula)"
            title = ", ".join([algorithm, "tuned", *options]) + source
            yield title, partial(with_settings, algorithm, tuned | options)
    for algorithm in ("rmsprop", "adamw"):
        yield f"{algorithm}, back from Keras", partial(back_to_defaults, algorithm)


def handover_cases() -> Iterator[Case]:
    for algorithm in TUNED:
        yield f"{algorithm} from PyTorch", partial(handed_over, algorithm)
