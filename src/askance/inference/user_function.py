"""A user's own function as a model: loading it, and finding the parameters that it reads."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from askance.errors import InputError
from askance.precision import in_float64
from askance.user_code import Source, explain


class Traced(NamedTuple):
    """`function` takes one array of all the offered parameters, and is not traced again."""

    read: list[str]
    result: Any
    function: Callable[..., Any]


# Compared by identity, so each use is compiled anew: the function's globals may have changed.
@dataclass(frozen=True, eq=False)
class UserFunction:
    function: Callable
    source: Source | None = None

    @classmethod
    def of(cls, model: Any, folder: Path) -> "UserFunction | None":
        """From a function or `file.py:function`, or None if `model` is neither."""
        if callable(model):
            return cls(model)
        if (source := Source.named(model, folder)) is None:
            return None
        # Arrays that the file makes as it loads are float64 too.
        return cls(in_float64(source.load)(), source)

    @property
    def name(self) -> str:
        name = getattr(self.function, "__name__", "function")
        return f"{self.source.path.name}:{name}" if self.source else name

    def describe(self) -> dict[str, Any]:
        return {"name": self.name} | (self.source.describe() if self.source else {})

    def traced(
        self, call: Callable[..., Any], offered: Sequence[str], signature: str, *others: Any
    ) -> "Traced":
        """Trace `call(parameters, *others)` once, to see what it reads and gives."""
        read: set[str] = set()

        @jax.jit
        def watched(values: Array, *others: Any) -> Any:
            return call(_Watched(dict(zip(offered, values, strict=True)), read), *others)

        try:
            shapes = watched.eval_shape(np.ones(len(offered)), *others)
        except _NoSuchParameter as error:
            (name,) = error.args
            hint = f" There are priors for {', '.join(offered)}." if offered else ""
            raise InputError(f"{self.name} reads {name!r}, which has no prior.{hint}") from None
        except Exception as error:
            code = getattr(inspect.unwrap(self.function), "__code__", call.__code__)
            place = explain(error, code.co_filename)
            raise InputError(
                f"{self.name} failed: {place}. It is called as {signature} and must compute with "
                "jax.numpy."
            ) from None
        return Traced([name for name in offered if name in read], shapes, watched)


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
