"""A user's own function as a light-curve model."""

import importlib.util
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError, suggest
from askance.files import checksum
from askance.gaussian import Prediction
from askance.inference.parameters import Ranges
from askance.lightcurve.model import NO_FLUX, LightCurveModel, Rows
from askance.precision import in_float64

Function = Callable[[Mapping[str, Array], Any, Sequence[str]], Array]


class FunctionModel(LightCurveModel):
    """`function(parameters, time, band)` gives apparent AB magnitudes, and claims no error."""

    def __init__(self, function: Function, path: Path | None = None) -> None:
        self.function, self.path = function, path
        name = getattr(function, "__name__", "function")
        self.name = f"{path.name}:{name}" if path else name

    @classmethod
    @in_float64
    def from_file(cls, path: Path, name: str) -> "FunctionModel":
        """Run the file. Arrays that it makes as it loads are float64 too."""
        if not path.is_file():
            raise InputError(f"there is no file {path}.")
        spec = importlib.util.spec_from_file_location(f"askance_user_{checksum(path)[-12:]}", path)
        assert spec is not None  # the name ends in .py
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            # From the source itself: cached bytecode can miss an edit made within one second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))  # noqa: S102
        except Exception as error:
            raise InputError(f"{path} failed to load: {_explain(error, str(path))}") from None
        functions = {key: x for key, x in vars(module).items() if callable(x)}
        if name not in functions:
            raise InputError(f"{path} has no function {name!r}. {suggest(name, functions)}")
        return cls(functions[name], path)

    def describe(self) -> dict[str, Any]:
        return {"name": self.name} | ({"checksum": checksum(self.path)} if self.path else {})

    def domain(self, rows: Rows, offered: Sequence[str]) -> Ranges:
        """The offered parameters that the function reads, found by tracing it once."""
        read: set[str] = set()

        def call(*scalars: Array) -> Array:
            values = dict(zip(offered, scalars, strict=True))
            return jnp.asarray(self.function(_Watched(values, read), rows.time.copy(), rows.names))

        try:
            shape = jax.eval_shape(call, *np.ones(len(offered))).shape
        except _NoSuchParameter as error:
            (name,) = error.args
            hint = f" There are priors for {', '.join(offered)}." if offered else ""
            raise InputError(f"{self.name} reads {name!r}, which has no prior.{hint}") from None
        except Exception as error:
            place = _explain(error, getattr(self.function, "__code__", call.__code__).co_filename)
            raise InputError(
                f"{self.name} failed: {place}. It is called as function(parameters, time, band) "
                "and must compute with jax.numpy."
            ) from None
        if shape != rows.time.shape:
            raise InputError(
                f"{self.name} returned shape {shape} for {len(rows.time)} times. "
                "It must return one magnitude for each."
            )
        return {name: (-np.inf, np.inf) for name in offered if name in read}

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


class _NoSuchParameter(KeyError):
    pass


class _Watched(dict):
    """A dict that notes which keys were read. Going through it counts as reading all."""

    def __init__(self, values: Mapping[str, Array], read: set[str]) -> None:
        super().__init__(values)
        self._read = read

    def __getitem__(self, name: str) -> Array:
        self._read.add(name)
        return super().__getitem__(name)

    def __contains__(self, name: Any) -> bool:
        self._read.add(name)
        return super().__contains__(name)

    def __missing__(self, name: str) -> Array:
        raise _NoSuchParameter(name)

    def __iter__(self) -> Iterator[str]:
        self._read.update(super().keys())
        return super().__iter__()

    def get(self, name: str, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def keys(self) -> Any:
        return dict.fromkeys(iter(self)).keys()

    def items(self) -> Any:
        return {name: self[name] for name in self}.items()

    def values(self) -> Any:
        return {name: self[name] for name in self}.values()


def _explain(error: Exception, filename: str) -> str:
    lines = [f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == filename]
    message = str(error).strip().partition("\n")[0].rstrip(".")
    return f"{f'line {lines[-1]}: ' if lines else ''}{type(error).__name__}: {message}"
