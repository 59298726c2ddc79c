"""Checking a caller's parameter values."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from askance.errors import InputError, suggest
from askance.precision import as_float64

Ranges = Mapping[str, tuple[float, float]]

# Ends of a domain are often logarithms, which a user may round differently in the last digits.
_SLACK = 1e-9


def checked_values(given: Mapping[str, Any], required: list[str], optional: list[str]) -> dict:
    """`given` in float64, refused unless its names are right and its arrays have one length."""
    known = {*required, *optional}
    if unknown := [name for name in given if name not in known]:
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
