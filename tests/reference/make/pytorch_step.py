"""The whole step from PyTorch: groups, clipping, schedules, scaling, rows."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
from pytorch_rules import MOMENTS, OPTIMIZERS, TUNED, keywords, start
from script import (
    HALFWAY,
    INPUTS,
    LISTED_ROWS,
    ROWS,
    STEPS,
    WIDTH,
    Case,
    Input,
    Lines,
    Settings,
    array,
    each,
    line,
)
from torch import Tensor, nn
from torch.optim import lr_scheduler, swa_utils

SIZES = {"body": 12, "bias": 3, "head": 6}
GROUPS: dict[str, Settings] = {"body": {"lr": 0.005}, "bias": {"weight_decay": 0}}
WARMUP, TOTAL, LAST = 10, 90, 0.1
NEVER = 10 * STEPS

# Our schedule's arguments after the warm-up, and PyTorch's schedulers with the
# step at which each takes over.
level = partial(lr_scheduler.ConstantLR, total_iters=NEVER)
fall = partial(lr_scheduler.LinearLR, start_factor=1, end_factor=LAST)
SCHEDULES: dict[str, tuple[list[float], dict[int, Any]]] = {
    "constant": ([], {WARMUP: partial(level, factor=1)}),
    "linear": ([TOTAL, LAST], {WARMUP: partial(fall, total_iters=TOTAL - WARMUP)}),
    "cosine": (
        [TOTAL, LAST],
        {
            WARMUP: partial(
                lr_scheduler.CosineAnnealingLR,
                T_max=TOTAL - WARMUP,
                eta_min=LAST * MOMENTS["lr"],
            ),
            TOTAL: partial(level, factor=LAST),
        },
    ),
    "step": (
        [25, 0.5],
        {WARMUP: partial(lr_scheduler.StepLR, step_size=25, gamma=0.5)},
    ),
    "exponential": ([0.97], {WARMUP: partial(lr_scheduler.ExponentialLR, gamma=0.97)}),
    "wsd": (
        [TOTAL, 30, LAST],
        {WARMUP: partial(level, factor=1), TOTAL - 30: partial(fall, total_iters=30)},
    ),
}


class Model:
    """Three tensors in their groups, and the lines that set up the same."""

    def __init__(self, algorithm: str, groups: dict[str, Settings], dtype: str) -> None:
        parts = start(dtype).split(list(SIZES.values()))
        self.tensors = nn.ParameterList(part.clone() for part in parts)
        self.optimizer = OPTIMIZERS[algorithm](
            [
                {"params": [tensor], **groups.get(name, {})}
                for name, tensor in zip(SIZES, self.tensors, strict=True)
            ],
            **keywords(TUNED[algorithm]),
        )
        self.algorithm, self.groups = algorithm, groups

    def setup(self, stages: Settings) -> Lines:
        yield line("create", self.algorithm)
        yield from each("set", TUNED[self.algorithm] | stages)
        for name, settings in self.groups.items():
            yield line("group", name)
            yield from each("set", settings, name)
        for name, size in SIZES.items():
            yield line("tensor", name, size, *([name] if name in self.groups else []))

    def backward(self, step: Input, scale: float = 1) -> None:
        parts = (torch.tensor(step.gradient) * scale).split(list(SIZES.values()))
        for tensor, part in zip(self.tensors, parts, strict=True):
            tensor.grad = part.clone()

    def expect_weights(self) -> str:
        return array("expect", "weights", torch.cat(list(self.tensors)))


def scheduled(algorithm: str, schedule: str, stages: Settings, dtype: str) -> Lines:
    # eta_min is one number for all groups, where ours is a share of each lr.
    groups = {"bias": GROUPS["bias"]} if schedule == "cosine" else GROUPS
    model = Model(algorithm, groups, dtype)
    arguments, phases = SCHEDULES[schedule]
    warmup = lr_scheduler.LinearLR(model.optimizer, 1 / WARMUP, 1, WARMUP - 1)
    scheduler = lr_scheduler.SequentialLR(
        model.optimizer,
        [warmup, *(make(model.optimizer) for make in phases.values())],
        list(phases),
    )
    average = swa_utils.AveragedModel(
        model.tensors, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(stages["weight_ema"])
    )
    yield from model.setup(stages)
    yield line("schedule", schedule, WARMUP, *arguments)
    for steps in (INPUTS[:HALFWAY], INPUTS[HALFWAY:]):
        for step in steps:
            model.backward(step, stages.get("grad_scale", 1))
            if "max_grad_norm" in stages:
                norm = nn.utils.clip_grad_norm_(model.tensors, stages["max_grad_norm"])
            if "max_grad_value" in stages:
                nn.utils.clip_grad_value_(model.tensors, stages["max_grad_value"])
            model.optimizer.step()
            scheduler.step()
            average.update_parameters(model.tensors)
        yield line("run", len(steps))
        if "max_grad_norm" in stages:
            yield array("expect", "norm", norm)
    yield model.expect_weights()
    yield array("expect", "average", torch.cat(list(average.parameters())))


def loss_scaled(tuned: bool, dtype: str) -> Lines:
    model = Model("adamw", GROUPS, dtype)
    scaler = torch.amp.GradScaler("cpu")
    if tuned:
        scaler = torch.amp.GradScaler("cpu", 1024, 4, 0.125, growth_interval=7)
    yield from model.setup(
        {
            "max_grad_norm": 0.5,
            "dynamic_loss_scale": 1,
            "loss_scale": scaler.get_scale(),
        }
    )
    yield from each(
        "set" if tuned else "expect-setting",
        {
            "loss_scale_growth": scaler.get_growth_factor(),
            "loss_scale_backoff": scaler.get_backoff_factor(),
            "loss_scale_interval": scaler.get_growth_interval(),
        },
    )
    # The first step, two in a row, and just before and just after a growth.
    overflows, pending = {0, 20, 21, 28, 36, 70}, 0
    for number, step in enumerate(INPUTS):
        scale = scaler.scale(torch.ones(())).item()
        model.backward(step, scale)
        if number in overflows:
            model.tensors[-1].grad[-1] = torch.inf
        scaler.unscale_(model.optimizer)
        nn.utils.clip_grad_norm_(model.tensors, 0.5)
        scaler.step(model.optimizer)
        scaler.update()
        pending += number not in overflows
        if scaler.get_scale() != scale or number == STEPS - 1:
            yield line("run", pending)
            yield from ["overflow"] * (number in overflows)
            yield from each("expect-setting", {"loss_scale": scaler.get_scale()})
            pending = 0
    yield model.expect_weights()
    yield line(
        "expect-steps head", int(model.optimizer.state[model.tensors[-1]]["step"])
    )


def unfrozen(dtype: str) -> Lines:
    """The body has no gradient for the first half of the run."""
    model = Model("adamw", GROUPS, dtype)
    for number, step in enumerate(INPUTS):
        model.backward(step)
        if number < HALFWAY:
            model.tensors[0].grad = None
        nn.utils.clip_grad_norm_(model.tensors, 0.5)
        model.optimizer.step()
    yield from model.setup({"max_grad_norm": 0.5})
    yield from ("freeze", line("run", HALFWAY))
    yield from ("thaw", line("run", STEPS - HALFWAY), model.expect_weights())
    for name, tensor in zip(SIZES, model.tensors, strict=True):
        yield line("expect-steps", name, int(model.optimizer.state[tensor]["step"]))


def sparse_gradient(step: Input) -> Tensor:
    values = torch.tensor(step.gradient).view(ROWS, WIDTH)[:LISTED_ROWS]
    return torch.sparse_coo_tensor([step.rows], values, (ROWS, WIDTH))


def sparse(
    algorithm: str, make: Any, settings: Settings, ours: Settings, dtype: str
) -> Lines:
    table = start(dtype).view(ROWS, WIDTH)
    optimizer = make([table], **keywords(settings))
    for step in INPUTS:
        optimizer.param_groups[0]["lr"] = settings["lr"] * step.lr_factor
        table.grad = sparse_gradient(step)
        optimizer.step()
    yield line("create", algorithm)
    yield from each("set", settings | ours)
    yield from ("tensor all", "sparse", "vary-lr", line("run", STEPS))
    for name, values in {"weights": table, **optimizer.state[table]}.items():
        if name != "step":
            yield array("expect", name, values)


def lazy_adamw(tables: list[Tensor], **settings: Any) -> Any:
    """Dense AdamW, with every row that is not listed put back after the step."""
    (table,) = tables
    optimizer = torch.optim.AdamW(tables, **settings)
    dense_step = optimizer.step

    def step() -> None:
        unlisted = torch.ones(ROWS, dtype=torch.bool)
        unlisted[table.grad.coalesce().indices()] = False
        table.grad = table.grad.to_dense()
        before = {"weights": table, **optimizer.state[table]}
        before = {name: values.clone() for name, values in before.items()}
        dense_step()
        for name, values in {"weights": table, **optimizer.state[table]}.items():
            if name != "step" and name in before:
                values[unlisted] = before[name][unlisted]

    optimizer.step = step
    return optimizer


def cases() -> Iterator[Case]:
    by_norm: Settings = {"weight_ema": 0.9, "max_grad_norm": 0.5}
    by_value: Settings = {"weight_ema": 0.99, "max_grad_value": 0.2}
    for algorithm, schedule, stages in [
        ("adamw", "cosine", by_norm),
        ("adamw", "wsd", by_norm | by_value),
        ("adam", "linear", by_value),
        ("nesterov", "step", by_norm | by_value | {"grad_scale": 0.75}),
        ("rmsprop", "exponential", by_norm),
        ("adagrad", "constant", by_norm | by_value),
    ]:
        title = ", ".join([algorithm, "groups", schedule, *stages])
        yield title, partial(scheduled, algorithm, schedule, stages)
    yield "GradScaler, defaults", partial(loss_scaled, False)
    yield "GradScaler, tuned", partial(loss_scaled, True)
    yield "a tensor that starts late", unfrozen

    def no_decay(settings: Settings) -> Settings:
        return {k: v for k, v in settings.items() if k != "weight_decay"}

    adagrad, adam = no_decay(TUNED["adagrad"]), no_decay(MOMENTS)
    yield "sparse Adagrad", partial(sparse, "adagrad", torch.optim.Adagrad, adagrad, {})
    yield (
        "SparseAdam is adam with eps_uncorrected",
        partial(sparse, "adam", torch.optim.SparseAdam, adam, {"eps_uncorrected": 1}),
    )
    yield (
        "sparse adamw is dense AdamW on the listed rows",
        partial(sparse, "adamw", lazy_adamw, MOMENTS, {}),
    )
