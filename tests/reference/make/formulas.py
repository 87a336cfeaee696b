"""The options that torch.optim lacks, as formulas in torch operations.

Each function takes the settings, the state, the gradient and the number of the
step, and returns what to subtract from the weights.
"""

from collections.abc import Callable

import torch
from script import Settings
from torch import Tensor

State = dict[str, Tensor]


def _root(settings: Settings, square: Tensor) -> Tensor:
    if settings.get("eps_inside"):
        return (square + settings["eps"]).sqrt()
    return square.sqrt() + settings["eps"]


def _average(state: State, name: str, decay: float, value: Tensor) -> Tensor:
    state[name] = decay * state[name] + (1 - decay) * value
    return state[name]


def _split_lr(settings: Settings) -> tuple[float, float]:
    """The factors before and after the momentum buffer."""
    return (settings["lr"], 1) if settings.get("lr_inside") else (1, settings["lr"])


def sgd(settings: Settings, state: State, g: Tensor, step: int) -> Tensor:
    before, after = _split_lr(settings)
    g, mu = before * g, settings["momentum"]
    if settings.get("ema_momentum"):
        g = (1 - mu) * g
    share = 1 if step == 1 else 1 - settings["dampening"]
    b = state["b"] = mu * state["b"] + share * g
    return after * (g + mu * b if settings["nesterov"] else b)


def adagrad(settings: Settings, state: State, g: Tensor, step: int) -> Tensor:
    state["sum"] = state["sum"] + g * g
    lr = settings["lr"] / (1 + (step - 1) * settings["lr_decay"])
    total = settings["initial_accumulator_value"] + state["sum"]
    return lr * g / _root(settings, total)


def rmsprop(settings: Settings, state: State, g: Tensor, _step: int) -> Tensor:
    before, after = _split_lr(settings)
    v = _average(state, "v", settings["alpha"], g * g)
    if settings["centered"]:
        v = v - _average(state, "m", settings["alpha"], g) ** 2
    state["b"] = settings["momentum"] * state["b"] + before * g / _root(settings, v)
    return after * state["b"]


def adam(settings: Settings, state: State, g: Tensor, step: int) -> Tensor:
    m = _average(state, "m", settings["beta1"], g)
    v = _average(state, "v", settings["beta2"], g * g)
    if settings["amsgrad"]:
        v = state["max"] = torch.maximum(state["max"], v)
    c1, c2 = 1.0, 1.0
    if settings.get("bias_correction", 1):
        c1, c2 = 1 - settings["beta1"] ** step, 1 - settings["beta2"] ** step
    if settings.get("eps_uncorrected"):
        return settings["lr"] * c2**0.5 / c1 * m / _root(settings, v)
    return settings["lr"] / c1 * m / _root(settings, v / c2)


RULES: dict[str, Callable[[Settings, State, Tensor, int], Tensor]] = {
    "sgd": sgd,
    "momentum": sgd,
    "nesterov": sgd,
    "adagrad": adagrad,
    "rmsprop": rmsprop,
    "adam": adam,
    "adamw": adam,
}
