"""Compiling the package's own entry points, quickly."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax

T = TypeVar("T")

# XLA's older CPU code generator compiles a fit in half the time, and it runs as fast.
_QUICK = {"xla_cpu_use_fusion_emitters": False}


def compiled(function: Callable[..., T]) -> Callable[..., T]:
    """`function` under jit, with every argument that is not an array held static.

    It cannot be called while JAX traces: only the outermost jit takes compiler options.
    """
    jit: Any = eqx.filter_jit  # its signature hides the options that it passes on to JAX
    outermost = functools.cache(lambda: jit(function, compiler_options=_options()))

    @functools.wraps(function)
    def call(*arguments: Any) -> Any:
        return outermost()(*arguments)

    return call


@functools.cache
def _options() -> dict[str, Any]:
    try:
        jax.jit(lambda: None, compiler_options=_QUICK).lower().compile()
    except jax.errors.JaxRuntimeError:  # XLA's options come and go between releases
        return {}
    return _QUICK
