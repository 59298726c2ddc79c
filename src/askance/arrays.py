"""Formulas that are written once, and run in NumPy or in JAX as their arguments do.

Compiling a waveform takes as long as a hundred calls of it in NumPy, and most uses need fewer.
"""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from askance import compilation
from askance.precision import is_traced

T = TypeVar("T")


@dataclass_transform(eq_default=False, field_specifiers=(eqx.field,))
def pytree(cls: type[T]) -> type[T]:
    """A frozen dataclass for such formulas. Unlike an equinox module's, its methods are no pytrees.

    Making them so takes longer than most of them do to run in NumPy.
    """
    return jax.tree_util.register_dataclass(dataclass(frozen=True, eq=False)(cls))


def library_of(*arrays: Any) -> Any:
    """`jax.numpy` if any of the arrays is JAX's, and otherwise `numpy`."""
    return jnp if any(isinstance(x, jax.Array) for x in arrays) else np


def stored(arrays: T) -> T:
    """`compilation.stored`, which NumPy has no need of."""
    return compilation.stored(arrays) if is_traced(arrays) else arrays


def either(condition: Any, if_true: Callable[[], T], if_false: Callable[[], T]) -> T:
    """A choice that one compiled program makes as it runs."""
    if is_traced(condition):
        return jax.lax.cond(condition, if_true, if_false)
    return if_true() if condition else if_false()


def on_host(tree: T) -> T:
    """With NumPy's arrays for JAX's. On a CPU they share their memory."""
    return jax.tree.map(lambda x: np.asarray(x) if isinstance(x, jax.Array) else x, tree)


def in_numpy(function: Callable, values: Mapping[str, Any], *arguments: Any) -> Any:
    """`function(point, *arguments)`, at scalars or at arrays of one length. Nothing is compiled.

    `function` may be a pytree, or a method of one.
    """
    if inspect.ismethod(function):
        function = jax.tree_util.Partial(function.__func__, function.__self__)
    function, arguments = on_host((function, arguments))
    values = {name: np.asarray(x, float) for name, x in values.items()}
    count = max((len(x) for x in values.values() if x.ndim), default=0)
    points = [{k: x[i if x.ndim else ()] for k, x in values.items()} for i in range(count or 1)]
    # As in JAX, a NaN is left for the caller to find.
    with np.errstate(all="ignore"):
        results = [function(point, *arguments) for point in points]
    return jax.tree.map(lambda *parts: np.stack(parts), *results) if count else results[0]


def jax_only(function: Callable) -> Callable[..., Any]:
    """A small step that is written for JAX alone. Amid NumPy it is compiled by itself."""
    alone = compilation.compiled(function, hastily=True)

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return function(*arguments) if is_traced(arguments) else on_host(alone(*arguments))

    return call
