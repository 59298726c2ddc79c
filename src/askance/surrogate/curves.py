"""Curves that depend on a few parameters, with the error of that dependence.

There are G groups of W curves. Each is a cubic spline in a `position` from 0 to `cells`. The
parameters lie in a box, and are given as a `point` with coordinates from -1 to 1.
"""

import operator
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.arrays import library_of, pytree, stored

# Simulations and errors are sampled this many times in each cell.
SAMPLES_PER_CELL = 2


def chebyshev_terms(point: Any, degrees: np.ndarray, library: Any = jnp) -> Any:
    """Products of Chebyshev polynomials at `point` (..., D), one for each row of `degrees`."""
    orders = [library.ones_like(point), point]
    for _ in range(int(degrees.max()) - 1):
        orders.append(2 * point * orders[-1] - orders[-2])
    by_axis = library.stack(orders, axis=-1)
    terms = library.ones((*point.shape[:-1], len(degrees)))
    for axis, column in enumerate(degrees.T):
        values = by_axis[..., axis, :]
        # XLA is faster at a product with zeros and ones than at picking.
        terms *= values[..., column] if library is np else values @ np.eye(len(orders))[:, column]
    return terms


class Cell(NamedTuple):
    """Where positions lie among evenly spaced knots."""

    below: Array
    share: Array

    @classmethod
    def of(cls, position: Array, cells: int | np.ndarray) -> "Cell":
        xp = library_of(position)
        below = xp.clip(xp.floor(position), 0, cells - 1)
        return cls(*stored((below.astype(np.int32), xp.clip(position - below, 0, 1))))

    def rows(self, table: Array, offset: ArrayLike) -> Array:
        index = self.below + offset
        if library_of(table, index) is np:
            return table.take(index, axis=0, mode="clip")
        at = jnp.asarray(table).at[index]
        return at.get(mode="promise_in_bounds", wrap_negative_indices=False)

    def linear(self, table: Array, start: ArrayLike = 0) -> Array:
        """Rows of `table`, from `start`, interpolated linearly."""
        share = self.share.reshape(self.share.shape + (1,) * (table.ndim - 1))
        return (1 - share) * self.rows(table, start) + share * self.rows(table, start + 1)

    def cubic(self, coefficients: Array, start: ArrayLike = 0) -> tuple[Array, Array]:
        """The value and slope of the B-spline whose `coefficients` begin at `start`."""
        taps = [self.rows(coefficients, start + i) for i in range(4)]
        s, r = self.share, 1 - self.share
        ss, rr = s * s, r * r
        weights = rr * r / 6, 2 / 3 - ss * (1 - s / 2), 2 / 3 - rr * (1 - r / 2), ss * s / 6
        rates = -rr / 2, s * (1.5 * s - 2), r * (2 - 1.5 * r), ss / 2
        value, slope = (sum(map(operator.mul, taps, each)) for each in (weights, rates))
        return value, slope  # type: ignore[return-value]


@pytree
class Curves:
    """The mean is polynomial in the point. Its error is `errors` times a local scale.

    weights     (terms, G, P)          from polynomial terms to each group's P components
    components  (G, P, W, cells + 3)   spline coefficients
    errors      (G, samples, W, R)     the error is linear in R standard normal numbers
    log_scales  (*lattice, G, anchors) on even grids over the box and over the positions
    """

    # One byte for each term and axis. JAX compares this at every call, and a tuple takes long.
    packed_degrees: bytes = eqx.field(static=True)
    weights: Array
    components: Array
    errors: Array
    log_scales: Array

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Curves":
        degrees = arrays["degrees"].astype(np.uint8).tobytes()
        names = "weights", "components", "errors", "log_scales"
        return cls(degrees, *(jnp.asarray(arrays[name].astype(float)) for name in names))

    @property
    def degrees(self) -> np.ndarray:
        """(terms, D)."""
        return np.frombuffer(self.packed_degrees, np.uint8).reshape(len(self.weights), -1)

    @property
    def cells(self) -> int:
        return self.components.shape[-1] - 3

    def leading(self, groups: int) -> "Curves":
        """The first few groups alone."""
        parts = self.weights[:, :groups], self.components[:groups], self.errors[:groups]
        return Curves(self.packed_degrees, *parts, self.log_scales[..., :groups, :])

    def coefficients(self, point: Array) -> Array:
        """Of every curve's spline, (G, W, cells + 3)."""
        xp = library_of(point, self.weights)
        terms = chebyshev_terms(point, self.degrees, xp)
        amounts = xp.tensordot(terms, self.weights, 1)
        return stored(xp.einsum("gp,gpwc->gwc", amounts, self.components))

    def scales(self, point: Array) -> Array:
        """The size of each group's error at each anchor, (G, anchors)."""
        *lattice, groups, anchors = self.log_scales.shape
        xp = library_of(point, self.log_scales)
        table = self.log_scales.reshape(-1, groups, anchors)
        sizes, corners = np.array(lattice), np.array(list(np.ndindex(*[2] * len(lattice))))
        cell = Cell.of((point + 1) / 2 * (sizes - 1), sizes - 1)
        strides = np.cumprod([1, *lattice[:0:-1]])[::-1].astype(np.int32)
        weights = xp.where(corners, cell.share[None], 1 - cell.share[None]).prod(axis=1)
        first, weights = stored((xp.sum(cell.below * strides, dtype=np.int32), weights))
        rows = Cell(first, weights).rows
        total = sum(weights[i] * rows(table, int(x)) for i, x in enumerate(corners @ strides))
        return stored(xp.exp(stored(total)))

    def mean(
        self, coefficients: Array, groups: np.ndarray, curve: int, position: Array
    ) -> tuple[Array, Array]:
        """One curve of each of J `groups` and its slope, at positions (J, N)."""
        _, width, size = coefficients.shape
        start = (groups[:, None] * width + curve) * size
        return Cell.of(position, self.cells).cubic(coefficients.ravel(), start.astype(np.int32))

    def among_samples(self, position: Array) -> Cell:
        return Cell.of(position * SAMPLES_PER_CELL, self.cells * SAMPLES_PER_CELL)

    def scale(self, scales: Array, groups: np.ndarray, position: Array) -> Array:
        """The local scale of J `groups` at positions (J, N)."""
        anchors = scales.shape[1]
        cell = Cell.of(position * ((anchors - 1) / self.cells), anchors - 1)
        return cell.linear(scales.ravel(), groups[:, None].astype(np.int32) * anchors)

    def error(
        self, scales: Array, groups: np.ndarray, position: Array, curves: int | None = None
    ) -> Array:
        """The error of J `groups` at positions (J, N), with shape (W, R, J, N).

        With `curves`, only that many of the W.
        """
        errors = self.errors[: groups.max() + 1, :, :curves]
        count, samples, *rest = errors.shape
        table, first = errors.reshape(count * samples, *rest), groups[:, None] * samples
        error = self.among_samples(position).linear(table, first.astype(np.int32))
        scale = stored(self.scale(scales, groups, position))
        # NumPy is slow on an array whose short axes are the inner ones, hence the copy.
        return scale[None, None] * stored(error.transpose(2, 3, 0, 1).copy())
