"""A user's own function as a light-curve model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.inference.parameters import Ranges
from askance.inference.user_function import UserFunction
from askance.lightcurve.model import NO_FLUX, LightCurveModel, Rows

Function = Callable[[Mapping[str, Array], Any, Sequence[str]], Array]


class FunctionModel(LightCurveModel):
    """`function(parameters, time, band)` gives apparent AB magnitudes, and claims no error."""

    states_error = False

    def __init__(self, function: Function | UserFunction) -> None:
        self.source = function if isinstance(function, UserFunction) else UserFunction(function)
        self.function, self.name = self.source.function, self.source.name

    def describe(self) -> dict[str, Any]:
        return self.source.describe()

    def domain(self, rows: Rows, offered: Sequence[str]) -> Ranges:
        """The offered parameters that the function reads, found by tracing it once."""

        def call(parameters: Mapping[str, Array]) -> Array:
            return jnp.asarray(self.function(parameters, rows.time.copy(), rows.names))

        read, result, _ = self.source.traced(call, offered, "function(parameters, time, band)")
        shape = result.shape
        if shape != rows.time.shape:
            raise InputError(
                f"{self.name} returned shape {shape} for {len(rows.time)} times. "
                "It must return one magnitude for each."
            )
        return dict.fromkeys(read, (-np.inf, np.inf))

    def bind(self, rows: Rows, ranges: Ranges) -> "_BoundFunction":
        return _BoundFunction(self.function, rows, tuple(self.domain(rows, list(ranges))))


# Compared by identity, so each binding is compiled anew: the function's globals may have changed.
@dataclass(frozen=True, eq=False)
class _BoundFunction:
    function: Function
    rows: Rows
    names: tuple[str, ...]

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        own = {name: parameters[name] for name in self.names}
        magnitude = jnp.asarray(self.function(own, self.rows.time.copy(), self.rows.names), float)
        return Prediction.exact(jnp.minimum(magnitude, NO_FLUX))
