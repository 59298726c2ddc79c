"""Covariance matrices. Each owes three operations: solve, log_determinant and dense."""

import abc
import math
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import Array
from jax.scipy.linalg import cho_solve

from askance.gaussian.triangular import cholesky, solve_lower


class Covariance(eqx.Module):
    """A positive definite matrix C of shape (N, N)."""

    @abc.abstractmethod
    def solve(self, columns: Array) -> Array:
        """C^-1 columns, for columns of shape (N, M)."""

    @abc.abstractmethod
    def log_determinant(self) -> Array:
        """ln det C."""

    @abc.abstractmethod
    def dense(self) -> Array:
        """C itself."""

    def log_density(self, residual: Array) -> Array:
        """ln Normal(residual; 0, C), for a residual of shape (N,)."""
        chi_squared = jnp.sum(residual * self.solve(residual[:, None])[:, 0])
        return -0.5 * (chi_squared + self.log_determinant() + len(residual) * math.log(2 * math.pi))


class Diagonal(Covariance):
    variance: Array

    def solve(self, columns: Array) -> Array:
        return columns * (1 / self.variance)[:, None]

    def log_determinant(self) -> Array:
        return jnp.sum(jnp.log(self.variance))

    def dense(self) -> Array:
        return jnp.diag(self.variance)


class Dense(Covariance):
    matrix: Array

    def solve(self, columns: Array) -> Array:
        return cho_solve((jnp.linalg.cholesky(self.matrix), True), columns)

    def log_determinant(self) -> Array:
        return _log_determinant(jnp.linalg.cholesky(self.matrix))

    def dense(self) -> Array:
        return self.matrix


class Conditioned(NamedTuple):
    """A residual's density, and what it leaves of the error at other rows: shift + factor e."""

    log_density: Array
    shift: Array
    factor: Array


class LowRankUpdate(Covariance):
    """C + U U^T: noise C plus an error U e, with K standard normal numbers e integrated out.

    `factor` is U, of shape (N, K). Only solves with C and the K x K matrix
    G = I + U^T C^-1 U are needed (Woodbury identity and determinant lemma).
    """

    base: Covariance
    factor: Array

    def solve(self, columns: Array) -> Array:
        solved = self.base.solve(self.factor)
        whitened = solve_lower(self._gram_root(solved), solved.T)
        return self.base.solve(columns) - whitened.T @ (whitened @ columns)

    def log_determinant(self) -> Array:
        root = self._gram_root(self.base.solve(self.factor))
        return self.base.log_determinant() + _log_determinant(root)

    def dense(self) -> Array:
        return self.base.dense() + self.factor @ self.factor.T

    def log_density(self, residual: Array) -> Array:
        return self.condition(residual, self.factor[:0]).log_density

    def condition(self, residual: Array, other_factor: Array) -> Conditioned:
        """Observe `residual` (N,), and predict the error at other rows, (M, K), that share e."""
        ordinary = self.base.log_density(residual)
        if self.factor.shape[1] == 0:
            return Conditioned(ordinary, jnp.zeros(len(other_factor)), other_factor)
        solved = self.base.solve(self.factor)
        gain, pull, other = _condition(self.factor.T @ solved, residual @ solved, other_factor)
        return Conditioned(ordinary + gain, other @ pull, other)

    def _gram_root(self, solved: Array) -> Array:
        gram = jnp.eye(self.factor.shape[1]) + self.factor.T @ solved
        return cholesky(gram)


def _log_determinant(root: Array) -> Array:
    return 2 * jnp.sum(jnp.log(jnp.diagonal(root)))


def low_rank_gain(gram: Array, projection: Array) -> Array:
    """What a low-rank error adds to a log density, from U^T C^-1 U and U^T C^-1 residual alone."""
    return _condition(gram, projection, jnp.zeros((0, len(gram))))[0]


def _condition(gram: Array, projection: Array, other_factor: Array) -> tuple[Array, Array, Array]:
    """The gain in log density, and `projection` and `other_factor` whitened by G."""
    root = cholesky(jnp.eye(len(gram)) + gram)
    whitened = solve_lower(root, jnp.concatenate([projection[None], other_factor]).T)
    pull = whitened[:, 0]
    return 0.5 * (jnp.sum(pull**2) - _log_determinant(root)), pull, whitened[:, 1:].T
