"""Mass and spin of the black hole that an aligned-spin binary leaves, with their error."""

from collections.abc import Mapping
from dataclasses import fields
from types import ModuleType
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike

from askance.errors import InputError
from askance.gaussian import Prediction
from askance.precision import as_float64, in_float64, is_traced
from askance.surrogate.curves import chebyshev_terms

# A little wider than stated, because simulations aimed at an edge land on both sides of it.
_MASS_RATIOS = (1 / 8.1, 1.01)
_LARGEST_SPIN = 0.81
_DEGREES = np.indices((15, 12, 6)).reshape(3, -1).T
# Exchanging the two holes changes the sign of the first and last coordinates, and nothing else.
_DEGREES = _DEGREES[(_DEGREES[:, 0] + _DEGREES[:, 2]) % 2 == 0]
DEGREES = _DEGREES[np.argsort(_DEGREES @ [7, 10, 16], kind="stable")[:100]]


class Basis(NamedTuple):
    """At some binaries: (mass, spin) = baseline + coefficients @ terms."""

    baseline: Any  # (..., 2), for a merger that radiates nothing and has no orbit
    terms: Any  # (..., len(DEGREES))
    scatter_terms: Any  # (..., 4), in which the log variance of simulations is linear


def basis(mass_ratio: Any, chi_1: Any, chi_2: Any, library: ModuleType = np) -> Basis:
    """Chebyshev polynomials times the symmetric mass ratio, so a test mass changes nothing."""
    m_1, m_2 = 1 / (1 + mass_ratio), mass_ratio / (1 + mass_ratio)
    momentum = m_1**2 * chi_1 + m_2**2 * chi_2
    asymmetry = (m_1 - m_2) / 0.88
    # Stretched towards high aligned spin, where the last stable orbit moves fastest.
    spin = (-library.log1p(-0.6 * momentum / (m_1**2 + m_2**2)) - 0.17) / 0.61
    difference = 2 * m_1 * m_2 * (chi_1 - chi_2)
    point = library.stack([asymmetry, spin, difference], axis=-1)
    terms = (m_1 * m_2)[..., None] * chebyshev_terms(point, DEGREES, library)
    one = library.ones_like(momentum)
    return Basis(
        library.stack([one, momentum], axis=-1),
        terms,
        library.stack([one, asymmetry**2, spin, spin**2], axis=-1),
    )


class Remnant(eqx.Module):
    """A polynomial fit to numerical relativity. Each array's first axis is (mass, spin)."""

    coefficients: np.ndarray  # (2, terms)
    coefficient_root: np.ndarray  # (2, terms, terms): their covariance is root root^T
    log_scatter: np.ndarray  # (2, 4)
    calibration: np.ndarray  # (2, 2): a root of the covariance of standardised held-out errors

    @in_float64
    def __call__(self, mass_ratio: ArrayLike, chi_1: ArrayLike, chi_2: ArrayLike) -> Prediction:
        """Final mass over total mass, and final spin along the orbit's axis: a mean (..., 2).

        `mass_ratio` is m_2 / m_1, from 1/8 to 1, and the spins are at most 0.8 in size. Beyond
        that, numbers are refused and tracers give NaN.
        """
        given = {"mass_ratio": mass_ratio, "chi_1": chi_1, "chi_2": chi_2}
        library = jnp if is_traced((self, given)) else np
        ratio, *spins = library.broadcast_arrays(*(as_float64(*each) for each in given.items()))
        inside = (ratio >= _MASS_RATIOS[0]) & (ratio <= _MASS_RATIOS[1])
        inside &= library.maximum(abs(spins[0]), abs(spins[1])) <= _LARGEST_SPIN
        if library is np and not inside.all():
            raise InputError(
                "the remnant is fitted for mass_ratio from 1/8 to 1 (the lighter over the "
                "heavier), and for chi_1 and chi_2 from -0.8 to 0.8."
            )
        at = basis(library.where(inside, ratio, np.nan), spins[0], spins[1], library)
        mean = at.baseline + at.terms @ self.coefficients.T
        spread = library.einsum("...i,oij->...oj", at.terms, self.coefficient_root)
        variance = (spread**2).sum(axis=-1) + library.exp(at.scatter_terms @ self.log_scatter.T)
        factor = library.sqrt(variance)[..., None] * self.calibration
        return Prediction(mean, library.zeros_like(mean), factor)

    def arrays(self) -> dict[str, np.ndarray]:
        stored = {each.name: np.asarray(getattr(self, each.name)) for each in fields(self)}
        return stored | {"degrees": DEGREES}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Remnant":
        count = len(DEGREES)
        shapes = {
            "coefficients": (2, count),
            "coefficient_root": (2, count, count),
            "log_scatter": (2, 4),
            "calibration": (2, 2),
        }
        for name, shape in shapes.items():
            if np.shape(arrays.get(name, ())) != shape or not np.isfinite(arrays[name]).all():
                raise InputError(f"the remnant's fit lacks a finite {name} of shape {shape}.")
        if not np.array_equal(arrays.get("degrees", ()), DEGREES):
            raise InputError("the remnant was fitted with other polynomials. Fit it again.")
        return cls(**{name: np.asarray(arrays[name], float) for name in shapes})
