"""Compiling the package's own entry points, quickly."""

import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import equinox as eqx
import jax

T = TypeVar("T")

# XLA's options come and go between releases, so each is used only if it is accepted.
_OPTIONS = {
    # The older CPU code generator compiles a fit in half the time, and it runs as fast.
    "xla_cpu_use_fusion_emitters": False,
    # Threaded FFTs can wait on each other for ever. The sampler's runs fill the cores anyway.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_prefer_vector_width": 512,
    # Otherwise `stored` is dropped before it has had its effect.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
# Threads that each made a jit of their own would each compile it.
_MAKING = threading.Lock()


def stored(arrays: T) -> T:
    """The same arrays, computed once. XLA would compute them again in each loop that reads them."""
    return jax.lax.optimization_barrier(arrays)


def compiled(function: Callable[..., T], hastily: bool = False) -> Callable[..., T]:
    """`function` under jit, with every argument that is not an array held static.

    `hastily` compiles three times faster, into code that is five times slower.
    It cannot be called while JAX traces: only the outermost jit takes compiler options.
    """
    filter_jit: Any = eqx.filter_jit  # its signature hides the options that it passes on to JAX
    return functools.wraps(function)(_outermost(filter_jit, function, hastily))


def compiled_plainly(function: Callable[..., T], hastily: bool = False) -> Callable[..., T]:
    """Likewise, but its first argument is static and the rest are arrays. A call costs far less."""
    return _outermost(functools.partial(jax.jit, static_argnums=0), function, hastily)


def _outermost(jit: Callable, function: Callable[..., T], hastily: bool) -> Callable[..., T]:
    made = functools.cache(lambda: jit(function, compiler_options=_options(hastily)))

    def call(*arguments: Any) -> Any:
        with _MAKING:
            jitted = made()
        return jitted(*arguments)

    return call


@functools.cache
def _options(hastily: bool = False) -> dict[str, Any]:
    if jax.default_backend() != "cpu":
        return {}  # they were all chosen for the CPU's compiler
    wanted = _OPTIONS | ({"xla_backend_optimization_level": 0} if hastily else {})
    return {name: value for name, value in wanted.items() if _is_accepted({name: value})}


def _is_accepted(options: dict[str, Any]) -> bool:
    try:
        jax.jit(stored, compiler_options=options).lower(0.0).compile()
    except jax.errors.JaxRuntimeError:
        return False
    return True


def jit(function: Callable[..., T]) -> Callable[..., T]:
    """`jax.jit`, with the compiler options that askance's likelihoods are written for."""
    return jax.jit(function, compiler_options=_options())
