"""Fitting a network's weights.

The optimiser is SOAP (Vyas et al. 2024, arXiv:2409.11321): Adam, in the eigenvectors of each
matrix's gradients. On smooth simulators it leaves a quarter of Adam's error in the same steps.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from askance.compilation import compiled
from askance.surrogate.network import Weights

_MOMENTUM, _MEMORY = 0.95, 0.99
# The eigenvectors are renewed after this many steps, and Ctrl-C is heard after this many renewals.
_STEPS_A_BASIS, _BASES_A_CALL = 50, 10
_WARM_UP = 200


class _Moments(NamedTuple):
    mean: Array
    square: Array  # in the eigenvectors
    grams: tuple[Array, ...]  # one for each side of a matrix, and none for a vector


def descend(
    loss: Callable[..., Array],
    weights: Weights,
    data: Sequence[np.ndarray],
    steps: int,
    batch: int,
    rate: float,
) -> dict[str, np.ndarray]:
    """The weights that minimise `loss(weights, *rows of data)`. Works in float32, from one seed."""
    calls = -(-steps // (_STEPS_A_BASIS * _BASES_A_CALL))
    steps = calls * _STEPS_A_BASIS * _BASES_A_CALL
    schedule = optax.warmup_cosine_decay_schedule(0, rate, _WARM_UP, steps)

    def advance(state: Any, data: Sequence[Array], rows: Array) -> Any:
        def in_one_basis(state: Any, rows: Array) -> tuple[Any, None]:
            bases = {k: [jnp.linalg.eigh(g)[1] for g in x.grams] for k, x in state[1].items()}

            def step(state: Any, rows: Array) -> tuple[Any, None]:
                weights, moments, done = state
                gradient = jax.grad(loss)(weights, *(x[rows] for x in data))
                moves = {k: _move(gradient[k], moments[k], bases[k], done + 1) for k in weights}
                weights = {k: x - schedule(done) * moves[k][0] for k, x in weights.items()}
                return (weights, {k: x[1] for k, x in moves.items()}, done + 1), None

            return jax.lax.scan(step, state, rows)

        return jax.lax.scan(in_one_basis, state, rows)[0]

    # By default a GPU keeps only ten bits of each factor in a float32 product.
    with jax.enable_x64(False), jax.default_matmul_precision("highest"):
        start, arrays = jax.tree.map(lambda x: jnp.asarray(x, "float32"), (dict(weights), data))
        state = start, {k: _at_rest(x) for k, x in start.items()}, jnp.zeros((), "int32")
        rng, run = np.random.default_rng(0), compiled(advance)
        for _ in range(calls):
            rows = rng.integers(len(data[0]), size=(_BASES_A_CALL, _STEPS_A_BASIS, batch))
            state = jax.block_until_ready(run(state, arrays, rows.astype(np.int32)))
    return {name: np.asarray(x) for name, x in state[0].items()}


def _at_rest(weight: Array) -> _Moments:
    grams = tuple(jnp.zeros((n, n)) for n in weight.shape) if weight.ndim == 2 else ()
    return _Moments(jnp.zeros_like(weight), jnp.zeros_like(weight), grams)


def _move(
    gradient: Array, moments: _Moments, bases: Sequence[Array], count: Array
) -> tuple[Array, _Moments]:
    def turned(x: Array) -> Array:
        return bases[0].T @ x @ bases[1] if bases else x

    mean = _MOMENTUM * moments.mean + (1 - _MOMENTUM) * gradient
    square = _MEMORY * moments.square + (1 - _MEMORY) * turned(gradient) ** 2
    size = jnp.sqrt(square / (1 - _MEMORY**count)) + 1e-8
    move = turned(mean) / (1 - _MOMENTUM**count) / size
    if not bases:
        return move, _Moments(mean, square, ())
    left, right = (_MEMORY * gram for gram in moments.grams)
    grams = left + gradient @ gradient.T, right + gradient.T @ gradient
    return bases[0] @ move @ bases[1].T, _Moments(mean, square, grams)
