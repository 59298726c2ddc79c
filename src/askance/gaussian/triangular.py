"""Cholesky roots and triangular solves that are safe under vmap.

jaxlib 0.10 spreads a large batch of LAPACK calls over its thread pool, and waits for them on a
thread of that pool. Two such batches at once hang for ever. So batches are cut into pieces small
enough to stay on their own thread, and derivatives call LAPACK only through these.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import solve_triangular

_MOST_OPERATIONS = 180_000


def _in_pieces(function: Callable[..., Array], cost: Callable[..., float]) -> Callable[..., Array]:
    plain = jax.custom_batching.custom_vmap(function)

    @plain.def_vmap
    def batched(size: int, is_batched: list[bool], *arrays: Array) -> tuple[Array, bool]:
        pairs = zip(arrays, is_batched, strict=True)
        whole = [x if mapped else jnp.broadcast_to(x, (size, *x.shape)) for x, mapped in pairs]
        most = max(1, int(_MOST_OPERATIONS // max(cost(*(x[0] for x in whole)), 1)))
        if size <= most or jax.default_backend() != "cpu":
            return jax.vmap(function)(*whole), True
        piece = 1 << (most.bit_length() - 1)
        return jax.lax.map(lambda each: function(*each), whole, batch_size=piece), True

    return plain


_cholesky = _in_pieces(
    lambda matrix: jnp.linalg.cholesky(matrix, symmetrize_input=False),
    lambda matrix: len(matrix) ** 3 / 3,
)
_solve_lower = _in_pieces(
    lambda root, right: solve_triangular(root, right, lower=True),
    lambda root, right: len(root) * right.size,
)


@jax.custom_jvp
def cholesky(matrix: Array) -> Array:
    """The lower root of a symmetric matrix."""
    return _cholesky(matrix)


@jax.custom_jvp
def solve_lower(root: Array, right: Array) -> Array:
    return _solve_lower(root, right)


@cholesky.defjvp
def _cholesky_slope(arrays: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    inverse = _inverse(root := cholesky(*arrays))
    half = jnp.tri(len(root)) - jnp.eye(len(root)) / 2
    return root, root @ (half * (inverse @ tangents[0] @ inverse.T))


@solve_lower.defjvp
def _solve_slope(arrays: tuple[Array, Array], tangents: tuple[Array, Array]) -> tuple[Array, Array]:
    solved = solve_lower(*arrays)
    return solved, _inverse(arrays[0]) @ (tangents[1] - jnp.tril(tangents[0]) @ solved)


def _inverse(root: Array) -> Array:
    return solve_lower(root, jnp.eye(len(root), dtype=root.dtype))
