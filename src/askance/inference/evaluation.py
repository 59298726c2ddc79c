"""Evaluating a function of the parameters, at one point or many."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple, TypeVar

import equinox as eqx
import jax
import numpy as np
from jax import Array

from askance.compilation import compiled_plainly
from askance.precision import is_traced

T = TypeVar("T")

# Points are evaluated this many at a time, so that their arrays stay in the processor's cache.
BATCH = 128


@dataclass(frozen=True, eq=False)
class _Form:
    """A pytree without its arrays. Equal forms are one object, which is quick to look up."""

    structure: Any
    leaves: tuple

    def filled(self, arrays: list) -> Any:
        rest = iter(arrays)
        return self.structure.unflatten(next(rest) if x is None else x for x in self.leaves)


_form = lru_cache(maxsize=1024)(_Form)


def _taken_apart(function: Any) -> tuple[_Form, list]:
    leaves, structure = jax.tree.flatten(function)
    others = tuple(None if eqx.is_array(x) else x for x in leaves)
    arrays = [x for x, other in zip(leaves, others, strict=True) if other is None]
    return _form(structure, others), arrays


class Kept:
    """A function that `evaluate` takes apart only once. That costs more than a small likelihood."""

    def __init__(self, function: Any) -> None:
        self.function = function

    @cached_property
    def parts(self) -> tuple[_Form, list]:
        form, arrays = _taken_apart(self.function)
        return form, jax.device_put(arrays)


class _Call(NamedTuple):
    form: _Form
    shared: tuple[str, ...]
    varying: tuple[str, ...] = ()
    batch: int | None = None


def is_being_traced(values: Mapping[str, Any]) -> bool:
    # Inside a caller's jit, even a constant comes back traced.
    return is_traced((values, _constant()))


def evaluate(
    function: Any, values: Mapping[str, Any], batch: int | None = BATCH, hastily: bool = False
) -> Any:
    """`function`, a pytree that takes scalars or a `Kept` one, at scalars or arrays of one length.

    With no `batch` the points go one at a time, as suits a function with large arrays. `hastily`
    suits one that is called so little that compiling it is the main cost.
    """
    is_kept = isinstance(function, Kept)
    # In a fixed order, so that the order of a caller's names compiles nothing again.
    values = dict(sorted(values.items()))
    shared = {name: value for name, value in values.items() if not value.ndim}
    varying = {name: value for name, value in values.items() if value.ndim}
    if is_being_traced(values):
        return _traced(function.function if is_kept else function, shared, varying, batch)
    form, arrays = function.parts if is_kept else _taken_apart(function)
    run = _CONCRETE[hastily]
    # One array crosses into compiled code much faster than a dict of them.
    scalars = np.array(list(shared.values()))
    if not varying:
        found = run(_Call(form, tuple(shared)), arrays, scalars, None)
        return jax.tree.map(lambda x: np.asarray(x)[()], found)
    if batch is None:
        call = _Call(form, tuple(values))
        rows = np.column_stack(np.broadcast_arrays(*values.values()))
        return jax.tree.map(lambda *x: np.stack(x), *(run(call, arrays, x, None) for x in rows))
    table = np.column_stack(list(varying.values()))
    count, size = len(table), _piece_size(len(table), batch)
    call = _Call(form, tuple(shared), tuple(varying), batch)
    padded = np.resize(table, (-(-count // size), size, len(varying)))
    pieces = [run(call, arrays, scalars, piece) for piece in padded]
    return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *pieces)


def _piece_size(count: int, batch: int) -> int:
    """One of a few sizes: each compiles once, and larger ones spread the cost of a call."""
    enough = 1 << (count - 1).bit_length()
    if batch == BATCH:
        return min(batch, enough) * (16 if count > 24 * BATCH else 4 if count > 3 * BATCH else 1)
    # A costly function is slow to compile, and gains little from larger pieces.
    return min(BATCH, max(4 * batch, enough)) if count > batch else min(batch, enough)


def _at(function: Callable[[dict], T], shared: dict, varying: dict, batch: int | None) -> T:
    if not varying:
        return function(shared)
    return jax.lax.map(lambda point: function(shared | point), varying, batch_size=batch)


def _from_arrays(call: _Call, arrays: list, scalars: Array, table: Array | None) -> Any:
    shared = dict(zip(call.shared, scalars, strict=True))
    varying = {} if table is None else dict(zip(call.varying, table.T, strict=True))
    return _at(call.form.filled(arrays), shared, varying, call.batch)


_constant = jax.jit(lambda: 0.0)
_traced = eqx.filter_jit(_at)
_CONCRETE = {hastily: compiled_plainly(_from_arrays, hastily) for hastily in (False, True)}
