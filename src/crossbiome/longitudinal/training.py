"""Adam, with the whole loop inside the compiled program."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from crossbiome.longitudinal.layers import Weights
from crossbiome.longitudinal.recipes import Schedule

_ROUND = 20
_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.999, 1e-7

# One thread a program: rounding then does not depend on the cores, and `thread_map` shares them.
compiled = partial(
    jax.jit, static_argnames="recipe", compiler_options={"xla_cpu_multi_thread_eigen": False}
)


def stacked(starts: list[Weights]) -> Weights:
    """Several networks' weights as one batch."""
    return jax.tree.map(lambda *each: np.stack(each, dtype=np.float32), *starts)


def train(
    loss: Callable[[Weights], jax.Array], start: Weights, schedule: Schedule
) -> tuple[Weights, jax.Array]:
    """The trained weights, and the epochs taken. Under `jax.vmap` each network stops by itself."""

    def epoch(state: Any, _: None) -> Any:
        weights, first, second, count = state
        value, gradient = jax.value_and_grad(loss)(weights)
        count += 1
        first = jax.tree.map(lambda m, g: m + (1 - _MOMENTUM) * (g - m), first, gradient)
        second = jax.tree.map(lambda v, g: v + (1 - _MEMORY) * (g * g - v), second, gradient)
        rate = schedule.rate * 0.5 ** (count / schedule.halving)
        rate *= jnp.sqrt(1 - _MEMORY**count) / (1 - _MOMENTUM**count)
        weights = jax.tree.map(
            lambda w, m, v: w - rate * m / (jnp.sqrt(v) + _EPSILON), weights, first, second
        )
        return (weights, first, second, count), value

    def one_round(progress: Any) -> Any:
        state, _, latest = progress
        state, values = jax.lax.scan(epoch, state, length=min(_ROUND, schedule.epochs))
        return state, latest, values.mean()

    def unfinished(progress: Any) -> jax.Array:
        state, earlier, latest = progress
        settled = abs(earlier - latest) < schedule.tolerance * latest
        return (state[-1] < schedule.epochs) & ~settled

    zeros = jax.tree.map(jnp.zeros_like, start)
    unknown = jnp.float32(jnp.inf)
    begin = (start, zeros, zeros, jnp.float32(0)), unknown, unknown
    weights, *_, epochs = jax.lax.while_loop(unfinished, one_round, begin)[0]
    return weights, epochs
