"""Problems whose evidence is known in closed form, for tests and for comparing samplers."""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax.nn import logsumexp

from askance.inference.priors import Priors
from askance.inference.problem import Problem, Term


@dataclass(frozen=True)
class PlainTerm(Term):
    log_likelihood: Callable

    def variants(self, best_fit):
        return {}

    def observed(self):
        return {}

    def findings(self, samples):
        return []


def in_box(log_density: Callable, dimension: int, **more_priors: str) -> tuple[Problem, float]:
    """A normalised density well inside [-10, 10] on every axis, and so its ln Z."""
    names = [f"x{i}" for i in range(dimension)]
    term = PlainTerm(lambda point: log_density(jnp.stack([point[name] for name in names])))
    priors = Priors(dict.fromkeys(names, "Uniform(-10, 10)") | more_priors)
    return Problem(priors, [term]), -dimension * np.log(20)


def normal(x, mean=0.0, std=1.0):
    return jnp.sum(-0.5 * ((x - mean) / std) ** 2 - jnp.log(std * np.sqrt(2 * np.pi)))


def correlated(dimension: int, narrowest: float = 0.05) -> tuple[Problem, float]:
    """Principal widths from `narrowest` to 1.5, in random directions."""
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(dimension, dimension)))[0]
    widths = np.geomspace(narrowest, 1.5, dimension)
    return in_box(lambda x: normal(rotation @ (x - 1), std=widths), dimension)


MODE_WEIGHTS = np.array([0.6, 0.3, 0.1])


def three_modes(dimension: int, widths=(0.3, 0.25, 0.35)) -> tuple[Problem, float]:
    """Far apart and of unequal widths; x0 is -5, 0 and 5 at their centres."""
    centres = np.random.default_rng(1).uniform(-5, 5, (3, dimension))
    centres[:, 0] = -5, 0, 5

    def log_density(x):
        modes = [normal(x, centre, std) for centre, std in zip(centres, widths, strict=True)]
        return logsumexp(jnp.stack(modes) + np.log(MODE_WEIGHTS))

    return in_box(log_density, dimension)


def hidden_mode(dimension: int) -> tuple[Problem, float]:
    """In 8 dimensions, the mode with 30% of the mass has 1/256 of the widest one's volume."""
    return three_modes(dimension, (0.3, 0.2, 0.4))


def bananas(dimension: int) -> tuple[Problem, float]:
    """Pairs of parameters that lie along thin parabolas."""
    return in_box(lambda x: normal(x[::2]) + normal(x[1::2], 0.6 * x[::2] ** 2 - 3, 0.1), dimension)
