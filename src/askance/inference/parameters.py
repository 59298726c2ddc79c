"""Checking a caller's parameter values, and evaluating a function at one point or many."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import numpy as np

from askance.compilation import compiled
from askance.errors import InputError, suggest
from askance.precision import as_float64, is_traced

T = TypeVar("T")
Ranges = Mapping[str, tuple[float, float]]

# Long batches go in pieces of this size, which compile once and stay in the processor's cache.
BATCH = 128
# Ends of a domain are often logarithms, which a user may round differently in the last digits.
_SLACK = 1e-9


def checked_values(given: Mapping[str, Any], required: list[str], optional: list[str]) -> dict:
    """`given` in float64, refused unless its names are right and its arrays have one length."""
    if unknown := [name for name in given if name not in (*required, *optional)]:
        raise InputError(
            f"there is no parameter {unknown[0]!r}. {suggest(unknown[0], [*required, *optional])}"
        )
    if missing := [name for name in required if name not in given]:
        raise InputError(f"no value was given for {', '.join(missing)}.")
    values = {name: as_float64(name, given[name]) for name in given}
    shapes = {value.shape for value in values.values()} - {()}
    if len(shapes) > 1 or any(len(shape) > 1 or shape == (0,) for shape in shapes):
        raise InputError(f"give scalars, or arrays of one length, not shapes {sorted(shapes)}.")
    return values


def is_within(low: Any, high: Any, domain: tuple[float, float]) -> Any:
    return (low >= domain[0] - _SLACK) & (high <= domain[1] + _SLACK)


def check_domain(values: Mapping[str, Any], domain: Ranges) -> None:
    """Refuse concrete values that are not finite, or lie where the model would extrapolate."""
    for name, value in values.items():
        if is_traced(value):
            continue
        low, high = domain.get(name, (-np.inf, np.inf))
        valid = np.isfinite(value) & is_within(value, value, (low, high))
        if not valid.all():
            raise InputError(
                f"{name} = {value[~valid][0]:g} is outside {low:g} to {high:g}, where it is "
                "defined here. Nothing is extrapolated."
            )


def evaluate(function: Callable[[dict], T], values: Mapping[str, Any]) -> T:
    """`function`, a pytree that takes scalars, at scalars or at arrays of one length."""
    count = max((len(value) for value in values.values() if value.ndim), default=0)
    shared = {name: value for name, value in values.items() if not value.ndim}
    varying = {name: value for name, value in values.items() if value.ndim}
    if is_traced(values):
        return _at_many(function, shared, varying) if count else _at_one(function, shared)
    if not count:
        return jax.tree.map(lambda x: np.asarray(x)[()], _at_one(function, shared))
    size = min(BATCH, 1 << (count - 1).bit_length())
    pieces = [
        _at_many(function, shared, {name: value[rows] for name, value in varying.items()})
        for rows in np.minimum(np.arange(0, count, size)[:, None] + np.arange(size), count - 1)
    ]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *pieces)


@compiled
def _at_one(function: Callable[[dict], T], values: dict) -> T:
    return function(values)


@compiled
def _at_many(function: Callable[[dict], T], shared: dict, varying: dict) -> T:
    return jax.vmap(lambda point: function(shared | point))(varying)
