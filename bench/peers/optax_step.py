"""optax's training step, under jit with donated buffers."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

TYPES = {2: jnp.bfloat16, 4: jnp.float32, 8: jnp.float64}


class Carry(NamedTuple):
    """What one step hands to the next."""

    weights: Any
    gradients: Any
    state: Any
    masters: Any
    average: Any
    stepped: Any


def transformation(rule: str, settings: dict[str, float]) -> Any:
    """Return optax's closest match to PyTorch's rule."""
    lr, eps = settings["lr"], settings["eps"]
    betas = settings["beta1"], settings["beta2"]
    update = {
        "sgd": optax.sgd(lr),
        "momentum": optax.sgd(lr, settings["momentum"]),
        "nesterov": optax.sgd(lr, settings["momentum"], nesterov=True),
        "adagrad": optax.adagrad(lr, initial_accumulator_value=0, eps=eps),
        "rmsprop": optax.rmsprop(lr, settings["alpha"], eps, eps_in_sqrt=False),
        "adadelta": optax.adadelta(lr, settings["rho"], eps),
        "adam": optax.adam(lr, *betas, eps),
        "adamw": optax.adamw(lr, *betas, eps, weight_decay=settings["weight_decay"]),
    }[rule]
    if settings["max_norm"]:
        return optax.chain(optax.clip_by_global_norm(settings["max_norm"]), update)
    return update


def cast(arrays: list[Any], dtype: Any) -> list[Any]:
    return [array.astype(dtype) for array in arrays]


class Trainer:
    """Trains copies of the workload's arrays, since XLA must own its buffers."""

    def __init__(
        self,
        rule: str,
        width: int,
        settings: dict[str, float],
        has_masters: int,
        *arrays: list[memoryview],
    ) -> None:
        self.weights, gradients, self.average = (
            [np.frombuffer(view, TYPES[width]) for view in views] for views in arrays
        )
        optimizer = transformation(rule, settings)
        decay = settings["average_decay"]

        def step(carry: Carry) -> Carry:
            # The barrier keeps work on the gradients inside the loop.
            given = jax.lax.optimization_barrier(carry.gradients)
            weights = carry.masters or carry.weights
            updates, state = optimizer.update(
                cast(given, weights[0].dtype), carry.state, weights
            )
            weights = optax.apply_updates(weights, updates)
            share = jnp.where(carry.stepped, 1 - decay, 1).astype(weights[0].dtype)
            return Carry(
                cast(weights, TYPES[width]),
                given,
                state,
                carry.masters and weights,
                carry.average
                and optax.incremental_update(weights, carry.average, share),
                True,
            )

        def steps(carry: Carry, count: int) -> Any:
            return jax.lax.fori_loop(0, count, lambda _, carry: step(carry), carry)

        weights = [jnp.array(array) for array in self.weights]
        masters = cast(weights, jnp.float32) if has_masters else []
        self.carry = Carry(
            weights,
            [jnp.array(array) for array in gradients],
            optimizer.init(masters or weights),
            masters,
            [jnp.array(array) for array in self.average] if decay else [],
            jnp.array(False),
        )
        self.steps = jax.jit(steps, donate_argnums=0)

    def run(self, count: int) -> None:
        """Take all the steps in one call, so that dispatch is paid once."""
        self.carry = jax.block_until_ready(self.steps(self.carry, count))

    def publish(self) -> None:
        for own, shared in zip(
            self.carry.weights + self.carry.average,
            self.weights + self.average,
            strict=False,
        ):
            np.copyto(shared, np.asarray(own))
