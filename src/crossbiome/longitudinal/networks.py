"""The layers that both networks are made of, and their training by Adam.

Values are steps x lanes x columns. The whole training loop is inside the compiled program.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from crossbiome.longitudinal.recipes import Schedule

Weights: TypeAlias = dict[str, Any]

# The blocks of a kernel through which an input reaches the layer's output.
_PATHS = {"lstm": 4, "dense": 1, "attention": 2}
_ROUND = 20
_MOMENTUM, _MEMORY, _EPSILON = 0.9, 0.999, 1e-7

# One thread a program: rounding then does not depend on the cores, and `thread_map` shares them.
compiled = partial(
    jax.jit, static_argnames="recipe", compiler_options={"xla_cpu_multi_thread_eigen": False}
)


def glorot(inputs: int, outputs: int, random: np.random.Generator) -> np.ndarray:
    return random.uniform(-1, 1, (inputs, outputs)) * np.sqrt(6 / (inputs + outputs))


def start_affine(inputs: int, outputs: int, random: np.random.Generator) -> Weights:
    return {"kernel": glorot(inputs, outputs, random), "bias": np.zeros(outputs)}


def affine(weights: Weights, values: jax.Array) -> jax.Array:
    return values @ weights["kernel"] + weights["bias"]


def start_memory(network: str, inputs: int, units: int, random: np.random.Generator) -> Weights:
    """An LSTM starts as in Keras: orthogonal recurrent weights, and a forget gate that is ajar."""
    weights = start_affine(inputs, _PATHS[network] * units, random)
    if network == "lstm":
        weights["recurrent"] = np.linalg.qr(random.normal(size=(4 * units, units)))[0].T
        weights["bias"][units : 2 * units] = 1
    if network == "attention":
        weights |= {"match": glorot(inputs, 2 * units, random), "fading": np.full(1, 0.5)}
    return weights


def memory(network: str, weights: Weights, values: jax.Array, piece: jax.Array) -> jax.Array:
    """What a layer makes of each visit and, unless it is dense, of its piece's earlier visits."""
    projected = affine(weights, values)
    if network == "lstm":
        return _lstm(weights["recurrent"], projected, piece)
    if network == "attention":
        return _attend(weights, values, projected, piece)
    return jnp.tanh(projected)


def _lstm(recurrent: jax.Array, projected: jax.Array, piece: jax.Array) -> jax.Array:
    def step(state: tuple[jax.Array, jax.Array], now: tuple[jax.Array, jax.Array]) -> Any:
        gates, remembers = now
        hidden, cell = state[0] * remembers, state[1] * remembers
        admit, keep, candidate, emit = jnp.split(gates + hidden @ recurrent, 4, axis=-1)
        cell = jax.nn.sigmoid(keep) * cell + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
        return (hidden, cell), hidden

    blank = jnp.zeros((piece.shape[1], len(recurrent)), projected.dtype)
    return jax.lax.scan(step, (blank, blank), (projected, goes_on(piece)))[1]


def _attend(
    weights: Weights, values: jax.Array, projected: jax.Array, piece: jax.Array
) -> jax.Array:
    """One head of causal self-attention beside a skip connection. Position enters as the lag."""
    present, offered = jnp.split(projected, 2, axis=-1)
    query, key = jnp.split(values @ weights["match"], 2, axis=-1)
    lag = np.subtract.outer(np.arange(len(piece)), np.arange(len(piece)))
    scores = jnp.einsum("tlu,slu->lts", query, key) / key.shape[-1] ** 0.5 - weights["fading"] * lag
    visible = (lag >= 0) & (piece.T[:, :, None] == piece.T[:, None, :])
    attention = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf))
    return jnp.tanh(present + jnp.einsum("lts,slu->tlu", attention, offered))


def goes_on(piece: jax.Array) -> jax.Array:
    """Which places continue the piece of the step before."""
    return (piece == jnp.roll(piece, 1, axis=0)).at[0].set(False)[..., None]


def visit_mean(values: jax.Array, piece: jax.Array) -> jax.Array:
    """Each column's mean over the places that hold a visit."""
    seen = (piece >= 0)[..., None]
    return jnp.sum(values * seen, axis=(0, 1)) / seen.sum()


def start_norm(width: int) -> Weights:
    return {"scale": np.ones(width), "shift": np.zeros(width)}


def batch_norm(weights: Weights, values: jax.Array, piece: jax.Array) -> jax.Array:
    centred = values - visit_mean(values, piece)
    variance = visit_mean(centred**2, piece)
    return centred * jax.lax.rsqrt(variance + 1e-3) * weights["scale"] + weights["shift"]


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
