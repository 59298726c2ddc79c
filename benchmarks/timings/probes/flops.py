"""Floating-point operations in a traced program, and the most that the machine does in a second.

XLA's own estimate counts a loop's body once, and LAPACK's factorisations not at all.
"""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr
from jax.interpreters.partial_eval import dce_jaxpr

from timings.probes.measuring import is_on_cpu, repeated

_TRANSCENDENTAL = {
    *("exp", "exp2", "expm1", "log", "log1p", "logistic", "pow", "cbrt", "lgamma"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh"),
    *("asinh", "acosh", "atanh", "erf", "erfc", "erf_inv"),
}
_ELEMENTWISE = _TRANSCENDENTAL | {
    *("add", "add_any", "sub", "mul", "div", "rem", "max", "min"),
    *("sqrt", "rsqrt", "square", "integer_pow"),
}
_REDUCTIONS = {"reduce_sum", "reduce_prod", "reduce_max", "reduce_min", "cumsum", "cumprod"}


def operations(function: Callable[..., Any], *arguments: Any) -> Counter:
    """`flops`, the `transcendentals` among them, and `open_loops`, whose body is counted once."""
    jaxpr = jax.make_jaxpr(function)(*arguments).jaxpr
    return _in_program(dce_jaxpr(jaxpr, [True] * len(jaxpr.outvars))[0])


def matmul_rate() -> float:
    """Operations a second in float64, by the faster of XLA and BLAS."""
    size = 1024 if is_on_cpu() else 8192
    matrix = np.random.default_rng(0).normal(size=(size, size))
    with jax.enable_x64():
        on_device = jnp.asarray(matrix)
        products = [lambda: on_device @ on_device]
        # With itself, NumPy would do half the work.
        products += [lambda other=matrix + 1: matrix @ other] * is_on_cpu()
        seconds = min(repeated(product, 0.1) for product in products for _ in range(2))
    return 2 * size**3 / seconds


def _in_program(jaxpr: Jaxpr | ClosedJaxpr) -> Counter:
    return sum(map(_in_equation, jaxpr.eqns), Counter())


def _in_equation(equation: Any) -> Counter:
    name, settings = equation.primitive.name, equation.params
    if name == "scan":
        return Counter(
            {k: x * settings["length"] for k, x in _in_program(settings["jaxpr"]).items()}
        )
    if name == "while":
        return _in_program(settings["body_jaxpr"]) + Counter(open_loops=1)
    if name == "cond":
        return min(map(_in_program, settings["branches"]), key=lambda x: x["flops"])
    if name == "custom_linear_solve":
        return _in_program(settings["jaxprs"].solve)
    inner = [x for x in settings.values() if isinstance(x, Jaxpr | ClosedJaxpr)]
    if inner and not name.startswith("scatter"):
        return _in_program(inner[0])
    if not equation.outvars or not jnp.issubdtype(equation.outvars[0].aval.dtype, jnp.inexact):
        return Counter()
    flops = _in_primitive(
        name, settings, [x.aval for x in equation.invars], equation.outvars[0].aval
    )
    return Counter(flops=flops, transcendentals=flops * (name in _TRANSCENDENTAL))


def _in_primitive(name: str, settings: dict, inputs: list, output: Any) -> float:
    is_complex = jnp.issubdtype(output.dtype, jnp.complexfloating)
    a_sum, a_product, a_pair = (2, 6, 8) if is_complex else (1, 1, 2)
    if name in _ELEMENTWISE:
        return output.size * (a_product if name in ("mul", "div") else a_sum)
    if name in _REDUCTIONS:
        return a_sum * inputs[0].size
    if name == "scatter-add":
        return a_sum * inputs[2].size
    if name == "dot_general":
        summed = settings["dimension_numbers"][0][0]
        return a_pair * output.size * math.prod(inputs[0].shape[axis] for axis in summed)
    if name in ("cholesky", "lu", "triangular_solve"):
        share = {"cholesky": 1 / 6, "lu": 1 / 3, "triangular_solve": 1 / 2}[name]
        return a_pair * share * output.size * inputs[0].shape[-1]
    if name == "fft":
        larger = max(inputs[0].size, output.size)
        is_real = inputs[0].dtype != output.dtype
        return (2.5 if is_real else 5) * larger * math.log2(math.prod(settings["fft_lengths"]))
    if name in ("qr", "eigh", "svd", "ffi_call", "pure_callback", "conv_general_dilated"):
        raise NotImplementedError(f"there is no count for {name}")
    return 0
