"""A user's waveform, compiled once and then called from every other program.

A fit has several compiled programs that need the waveform, and a precessing one takes minutes to
compile. So those programs hand it their points, in rows of a fixed shape.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jaxlib.xla_client import make_cpu_client

from askance.arrays import library_of
from askance.compilation import jit
from askance.precision import in_float64

ROWS, WIDTH = 64, 128


class CompiledOnce:
    """`function(values (P,), frequency (WIDTH,))` gives (2, WIDTH). This takes any length."""

    def __init__(self, function: Callable[[Array, Array], Array], parameters: int) -> None:
        self._function, self._parameters = function, parameters

        @jax.custom_jvp
        def call(values: Array, frequency: Array) -> Array:
            # As bits, because JAX would round floats on a thread that has not asked for float64.
            bits = jax.ShapeDtypeStruct((2, len(frequency), 2, 2), jnp.uint32)
            arguments = (jax.lax.bitcast_convert_type(x, jnp.uint32) for x in (values, frequency))
            packed = jax.pure_callback(self._on_host, bits, *arguments, vmap_method="broadcast_all")
            parts = jax.lax.bitcast_convert_type(packed, jnp.float64)
            return jax.lax.complex(parts[..., 0], parts[..., 1])

        call.defjvp(lambda primals, tangents: jax.jvp(function, primals, tangents))
        self._call = call

    def __call__(self, values: Any, frequency: Any) -> Any:
        call = self._in_rows if library_of(values, frequency) is np else self._call
        return call(values, frequency)

    @cached_property
    @in_float64
    def _rows(self) -> Any:
        def rows(values: Array, frequency: Array, count: Array) -> Array:
            def fill(row: Array, strain: Array) -> Array:
                return strain.at[row].set(self._function(values[row], frequency[row]))

            return jax.lax.fori_loop(0, count, fill, jnp.zeros((ROWS, 2, WIDTH), complex))

        # A client of its own has its own threads. The usual one's may all be waiting for this.
        client: Any = make_cpu_client(asynchronous=False)
        place = jax.sharding.SingleDeviceSharding(client.devices()[0])
        shapes = ((ROWS, self._parameters), float), ((ROWS, WIDTH), float), ((), np.int32)
        blank = (jax.ShapeDtypeStruct(*shape, sharding=place) for shape in shapes)
        return jit(rows).lower(*blank).compile()  # type: ignore[attr-defined]

    def _on_host(self, *packed: Any) -> np.ndarray:
        values, frequency = (np.ascontiguousarray(x).view(np.float64)[..., 0] for x in packed)
        strain = self._in_rows(values, frequency)
        return strain.view(np.uint32).reshape(*strain.shape, 2, 2)

    @in_float64
    def _in_rows(self, values: np.ndarray, frequency: np.ndarray) -> np.ndarray:
        *points, length = frequency.shape
        pieces = -(-length // WIDTH)
        padding = (0, 0), (0, pieces * WIDTH - length)
        frequency = np.pad(frequency.reshape(-1, length), padding, "edge").reshape(-1, WIDTH)
        values = np.repeat(values.reshape(-1, self._parameters), pieces, axis=0)
        results = []
        for first in range(0, len(values), ROWS):
            count = min(ROWS, len(values) - first)
            block = (
                np.resize(x[first : first + ROWS], (ROWS, x.shape[1])) for x in (values, frequency)
            )
            results.append(np.asarray(self._rows(*block, np.int32(count)))[:count])
        strain = np.concatenate(results).reshape(-1, pieces, 2, WIDTH).swapaxes(1, 2)
        return np.ascontiguousarray(strain.reshape(*points, 2, -1)[..., :length])
