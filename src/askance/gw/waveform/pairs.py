"""Complex arrays held as two real ones, because XLA vectorises only real arithmetic."""

import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax import Array

from askance.arrays import library_of, pytree

_COSINE = [(-1) ** k / math.factorial(2 * k) for k in range(8)]
_SINE = [(-1) ** k / math.factorial(2 * k + 1) for k in range(8)]


@pytree
class Pair:
    """Arithmetic takes another Pair or something real, on the right."""

    real: Array
    imag: Array

    @classmethod
    def of(cls, values: Any) -> "Pair":
        return cls(values.real, values.imag)

    @property
    def value(self) -> Array:
        if library_of(self.real, self.imag) is np:
            return self.real + 1j * self.imag
        return jax.lax.complex(self.real, self.imag)

    def map(self, function: Callable[[Array], Array]) -> "Pair":
        return Pair(function(self.real), function(self.imag))

    def conj(self) -> "Pair":
        return Pair(self.real, -self.imag)

    def times_i(self) -> "Pair":
        return Pair(-self.imag, self.real)

    def dot(self, other: "Pair") -> Array:
        """The real part of conj(self) other, element by element."""
        return self.real * other.real + self.imag * other.imag

    def __getitem__(self, index: Any) -> "Pair":
        return self.map(lambda part: part[index])

    def __add__(self, other: "Pair") -> "Pair":
        return Pair(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Pair") -> "Pair":
        return Pair(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: Any) -> "Pair":
        if not isinstance(other, Pair):
            return self.map(lambda part: part * other)
        (a, b), (c, d) = (self.real, self.imag), (other.real, other.imag)
        return Pair(a * c - b * d, a * d + b * c)


def total(terms: Any) -> Any:
    """The sum of Pairs or arrays, term by term, which XLA fuses where it would not a reduction."""
    first, *rest = terms
    return sum(rest, first)


def turn(angle: Array) -> Pair:
    """exp(i angle). XLA's own sine is not vectorised in float64, and takes ten times as long."""
    quarter = (angle - math.tau * library_of(angle).round(angle * (1 / math.tau))) / 4
    cosine: Any
    sine: Any
    cosine, sine, square = _COSINE[-1], _SINE[-1], quarter**2
    for even, odd in zip(_COSINE[-2::-1], _SINE[-2::-1], strict=True):
        cosine, sine = cosine * square + even, sine * square + odd
    sine *= quarter
    for _ in range(2):
        cosine, sine = (cosine - sine) * (cosine + sine), 2 * sine * cosine
    return Pair(cosine, sine)
