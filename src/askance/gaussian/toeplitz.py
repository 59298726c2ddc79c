"""Stationary noise: a Toeplitz covariance, inverted with FFTs.

With x the first column of T^-1, the formula of Gohberg and Semencul is

    x_0 T^-1 = L L^T - M M^T = (C S^T + C^T S) / 2.

L and M are lower triangular Toeplitz matrices with first columns x and (0, x_n-1, ..., x_1).
C = L + M^T is circulant and S = L - M^T skew-circulant. Either form takes six FFTs: the first of
any length from 2n - 1 up, the second of length n exactly.
"""

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike
from scipy.fft import next_fast_len

from askance.errors import InputError
from askance.gaussian.covariance import Covariance


class _Triangular(eqx.Module):
    """The first form. The transforms, (B, size // 2 + 1), are of the first columns of L and M."""

    first: Array
    second: Array
    size: int = eqx.field(static=True)

    @classmethod
    def of(cls, generator: np.ndarray) -> "_Triangular":
        size = 2 * next_fast_len(generator.shape[1], real=True)
        shifted = np.pad(generator[:, :0:-1], [(0, 0), (1, 0)])
        first, second = (jnp.asarray(np.fft.rfft(x, size)) for x in (generator, shifted))
        return cls(first, second, size)

    def __call__(self, series: Array) -> Array:
        length, transform = series.shape[-1], jnp.fft.rfft(series, self.size)

        def squared(factor: Array) -> Array:
            half = jnp.fft.irfft(factor.conj()[None] * transform, self.size)[..., :length]
            return factor[None] * jnp.fft.rfft(half, self.size)

        return jnp.fft.irfft(squared(self.first) - squared(self.second), self.size)[..., :length]


class _Circulant(eqx.Module):
    """The second form, from the eigenvalues of C / 2, (B, n / 2 + 1), and of S, (B, n / 2).

    A real series's two halves, as real and imaginary part and times `twist`, make S circulant.
    """

    circulant: Array
    skew: Array
    twist: Array

    @classmethod
    def of(cls, generator: np.ndarray) -> "_Circulant":
        half = generator.shape[1] // 2
        twist = np.exp(0.5j * np.pi * np.arange(half) / half)
        skew = np.fft.fft((generator[:, :half] + 1j * generator[:, half:]) * twist)
        return cls(*map(jnp.asarray, (np.fft.rfft(generator) / 2, skew, twist)))

    def __call__(self, series: Array) -> Array:
        circulant, skew, twist = self.circulant[None], self.skew[None], self.twist[None, None]
        transform = jnp.fft.fft(jax.lax.complex(*jnp.split(series, 2, axis=-1)) * twist)

        def product(outer: Array, inner: Array) -> Array:
            halves = jnp.fft.ifft(inner * transform) * twist.conj()
            return outer * jnp.fft.rfft(jnp.concatenate([halves.real, halves.imag], axis=-1))

        both = product(circulant, skew.conj()) + product(circulant.conj(), skew)
        return jnp.fft.irfft(both, series.shape[-1])


class Toeplitz(Covariance):
    """B independent stationary series of n samples each, one after another. Build it with `of`.

    It is a constant: derivatives reach the columns that it solves, not `autocovariance`.
    """

    autocovariance: Array  # (B, n), from lag 0
    inverse: _Triangular | _Circulant  # from (M, B, n) to the same
    log_det: Array

    @classmethod
    def of(cls, autocovariance: ArrayLike) -> "Toeplitz":
        """Takes a time of order B n^2, and cannot be called while JAX traces."""
        rows = np.asarray(autocovariance, dtype=np.float64)
        if rows.ndim != 2 or not rows.size or not np.isfinite(rows).all():
            raise InputError(
                f"an autocovariance must be finite and of shape (blocks, lags), not {rows.shape}."
            )
        generators, log_determinants = zip(*map(_durbin, rows), strict=True)
        half, is_odd = divmod(rows.shape[1], 2)
        # An FFT whose length has a large prime factor is slower than one twice as long.
        form = _Triangular if is_odd or next_fast_len(half) != half else _Circulant
        # Strain's variance is below the smallest float32.
        with jax.enable_x64():
            inverse = form.of(np.array(generators))
            return cls(jnp.asarray(rows), inverse, jnp.asarray(sum(log_determinants)))

    def solve(self, columns: Array) -> Array:
        series = jnp.asarray(columns, float).T.reshape(columns.shape[1], *self.autocovariance.shape)
        return self.inverse(series).reshape(columns.shape[::-1]).T

    def log_determinant(self) -> Array:
        return self.log_det

    def dense(self) -> Array:
        index = jnp.arange(self.autocovariance.shape[1])
        blocks = self.autocovariance[:, jnp.abs(index[:, None] - index[None])]
        return jax.scipy.linalg.block_diag(*blocks)


def _durbin(autocovariance: np.ndarray) -> tuple[np.ndarray, float]:
    """x / sqrt(x_0) and ln det T, from the best linear predictor of each order in turn."""
    # The recursion loses as many digits as T's condition number has, so it takes all there are.
    lags = autocovariance.astype(np.longdouble)
    predictor, variance = np.zeros_like(lags), lags.copy()
    predictor[0] = 1
    for order in range(len(lags)):
        if order:
            reflection = -np.dot(predictor[:order], lags[order:0:-1]) / variance[order - 1]
            predictor[1 : order + 1] += reflection * predictor[order - 1 :: -1]
            variance[order] = variance[order - 1] * (1 - reflection) * (1 + reflection)
        if not variance[order] > 1e-13 * abs(lags[0]):
            raise InputError(
                f"the autocovariance is not positive definite, to rounding, from lag {order} on. "
                "Take it from a spectrum that has no zeros and no huge placeholders."
            )
    generator = predictor / np.sqrt(variance[-1])
    return generator.astype(np.float64), float(np.log(variance).sum())
