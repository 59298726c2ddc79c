"""Float64 arithmetic at the package's entry points, without touching JAX's global setting."""

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from askance.errors import InputError

P = ParamSpec("P")
T = TypeVar("T")


def in_float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run `function` with 64-bit JAX in the calling thread only."""

    @functools.wraps(function)
    def wrapped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64():
            return function(*args, **kwargs)

    return wrapped


def is_traced(tree: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(tree))


def as_float64(name: str, value: Any) -> Any:
    """A caller's number or array in float64. A tracer that has already lost digits is refused."""
    if not isinstance(value, jax.core.Tracer):
        try:
            return np.asarray(value, dtype=np.float64)
        except (TypeError, ValueError):
            raise InputError(f"{name} must be a number or an array of numbers.") from None
    if value.dtype != jnp.float64:
        raise InputError(
            f"{name} is traced as {value.dtype}, and askance computes in float64. Call jit, grad "
            "or vmap inside `with jax.enable_x64():`, with float64 inputs."
        )
    return value
