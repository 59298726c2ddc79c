"""Checking a caller's parameter values, and evaluating a function at one point or many."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import equinox as eqx
import jax
import numpy as np
from jax import Array

from askance.compilation import compiled
from askance.errors import InputError, suggest
from askance.precision import as_float64, is_traced

T = TypeVar("T")
Ranges = Mapping[str, tuple[float, float]]

# Points are evaluated this many at a time, so that their arrays stay in the processor's cache.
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
        if not isinstance(value, np.ndarray):
            continue
        low, high = domain.get(name, (-math.inf, math.inf))
        for x in (value.min(), value.max()) if value.ndim else (float(value),):
            if not (math.isfinite(x) and is_within(x, x, (low, high))):
                raise InputError(
                    f"{name} = {x:g} is outside {low:g} to {high:g}, where it is defined here. "
                    "Nothing is extrapolated."
                )


def evaluate(
    function: Any, values: Mapping[str, Any], batch: int | None = BATCH, hastily: bool = False
) -> Any:
    """`function`, a pytree that takes scalars, at scalars or at arrays of one length.

    With no `batch` the points go one at a time, as suits a function with large arrays. `hastily`
    suits one that is called so little that compiling it is the main cost.
    """
    count = max((len(value) for value in values.values() if value.ndim), default=0)
    # In a fixed order, so that the order of a caller's names compiles nothing again.
    values = dict(sorted(values.items()))
    shared = {name: value for name, value in values.items() if not value.ndim}
    varying = {name: value for name, value in values.items() if value.ndim}
    # Inside a caller's jit, even a constant comes back traced.
    if is_traced((values, jax.device_put(0.0))):
        return _traced(function, shared, varying, batch)
    if count and batch is None:
        rows = ({name: x[i] if x.ndim else x for name, x in values.items()} for i in range(count))
        results = [evaluate(function, row, hastily=hastily) for row in rows]
        return jax.tree.map(lambda *parts: np.stack(parts), *results)
    # One array crosses into compiled code much faster than a dict of them.
    names, scalars = (tuple(shared), tuple(varying)), np.array(list(shared.values()))
    run = partial(_CONCRETE[hastily], function, names, scalars)
    if not count or not batch:
        return jax.tree.map(lambda x: np.asarray(x)[()], run(None, None))
    # A few sizes of piece: each compiles once, and larger ones spread the cost of a call.
    size = min(batch, 1 << (count - 1).bit_length())
    if batch == BATCH:
        size *= 16 if count > 24 * BATCH else 4 if count > 3 * BATCH else 1
    elif count > batch:
        # A costly function is slow to compile, and gains little from larger pieces.
        size = min(BATCH, max(4 * batch, 1 << (count - 1).bit_length()))
    table = np.resize(
        np.column_stack(list(varying.values())), (-(-count // size), size, len(varying))
    )
    pieces = [run(piece, batch) for piece in table]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *pieces)


def _at(function: Callable[[dict], T], shared: dict, varying: dict, batch: int | None) -> T:
    if not varying:
        return function(shared)
    return jax.lax.map(lambda point: function(shared | point), varying, batch_size=batch)


def _from_arrays(
    function: Any,
    names: tuple[tuple, tuple],
    scalars: Array,
    table: Array | None,
    batch: int | None,
) -> Any:
    varying = {} if table is None else dict(zip(names[1], table.T, strict=True))
    return _at(function, dict(zip(names[0], scalars, strict=True)), varying, batch)


_traced = eqx.filter_jit(_at)
_CONCRETE = {hastily: compiled(_from_arrays, hastily) for hastily in (False, True)}
