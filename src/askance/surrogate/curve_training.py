"""Fitting `Curves` to simulations, and their error to what each leaves when held out."""

import itertools

import jax
import numpy as np
from scipy.interpolate import BSpline
from scipy.sparse.linalg import svds
from scipy.spatial import KDTree

from askance.precision import in_float64
from askance.surrogate.curves import SAMPLES_PER_CELL, chebyshev_terms

# The variance near a point is a mean over its nearest simulations, at several distances.
_NEIGHBOURS = (3, 12, 48, 192)
_LATTICE_POINTS_PER_SIMULATION = 1.5


def sample_positions(cells: int) -> np.ndarray:
    return np.linspace(0, cells, cells * SAMPLES_PER_CELL + 1)


def degrees_for(simulations: int, costs: tuple[float, ...], most_terms: int) -> np.ndarray:
    """The lowest terms, with a degree along each axis counted at its cost."""
    degrees = np.array(list(itertools.product(range(25), repeat=len(costs))))
    order = np.argsort(np.linalg.norm(degrees * costs, 1.2, axis=1), kind="stable")
    return degrees[order[: min(most_terms, simulations // 2)]]


@in_float64
def design_matrix(points: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    return np.asarray(jax.vmap(lambda point: chebyshev_terms(point, degrees))(points))


def train_curves(
    points: np.ndarray,
    values: np.ndarray,
    degrees: np.ndarray,
    components: int,
    rank: int,
    anchors: int,
    importance: np.ndarray,
) -> dict[str, np.ndarray]:
    """The arrays of `Curves`, from `values` (simulations, G, W, samples) at `sample_positions`.

    `importance` (G,) says whose error should be kept most faithfully in `rank` directions.
    """
    design = design_matrix(points, degrees)
    solver = np.linalg.pinv(design)
    leverage = np.sum(design * solver.T, axis=1)
    groups = [
        _fit_group(design, solver, leverage, group, components) for group in values.swapaxes(0, 1)
    ]
    weights, bases, residuals = zip(*groups, strict=True)
    scaled = [_local_scale(points, group, anchors) for group in residuals]
    log_scales, standardised = zip(*scaled, strict=True)
    return {
        "degrees": degrees,
        "weights": shortened(np.stack(weights, axis=1), 32),
        "components": shortened(np.stack(bases), 32),
        "errors": shortened(_error_factor(np.stack(standardised, axis=1), importance, rank), 12),
        "log_scales": np.stack(log_scales, axis=-2).astype(np.float16),
    }


def shortened(values: np.ndarray, bits: int) -> np.ndarray:
    """Rounded to this many binary digits, so that the file compresses."""
    digits, exponents = np.frexp(values)
    return np.ldexp(np.round(np.ldexp(digits, bits)), exponents - bits)


def _fit_group(
    design: np.ndarray, solver: np.ndarray, leverage: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, components, and each simulation's error as served when it is left out."""
    simulations, width, samples = values.shape
    cells = (samples - 1) // SAMPLES_PER_CELL
    splines = BSpline.design_matrix(sample_positions(cells), np.arange(-3.0, cells + 4), 3)
    splines = splines.toarray()
    coefficients = (values @ np.linalg.pinv(splines).T).reshape(simulations, -1)
    missed = (coefficients - design @ (solver @ coefficients)) / (1 - leverage[:, None])
    held_out = coefficients - missed

    # Measured in units of the regression's own error, what the components drop hardly counts.
    unit = np.sqrt(np.mean(missed.reshape(simulations, width, -1) ** 2, axis=(0, 1)))
    unit = np.tile(np.maximum(unit, 1e-9 * unit.max()), width)
    triangle = np.linalg.qr(design, mode="r")
    *_, directions = np.linalg.svd(triangle @ solver @ coefficients / unit, full_matrices=False)
    kept = np.zeros((count, len(unit)))
    kept[: len(directions)] = directions[:count]
    into, out_of = kept.T / unit[:, None], kept * unit
    served = (held_out @ into @ out_of).reshape(simulations, width, -1) @ splines.T
    return solver @ coefficients @ into, out_of.reshape(count, width, -1), values - served


def _local_scale(
    points: np.ndarray, residuals: np.ndarray, anchors: int
) -> tuple[np.ndarray, np.ndarray]:
    """Log scales (*lattice, anchors), and the residuals divided by the scale from the others."""
    simulations, dimension = points.shape
    samples = residuals.shape[-1]
    at_anchors = np.linspace(0, samples - 1, anchors)
    hats = np.array([np.interp(np.arange(samples), at_anchors, row) for row in np.eye(anchors)])
    squares = np.sum(residuals**2, axis=1)
    power = squares / np.maximum(squares.mean(axis=0), 1e-300) @ (hats.T / hats.sum(axis=1))

    side = round((_LATTICE_POINTS_PER_SIMULATION * simulations) ** (1 / dimension))
    lattice = np.array(list(itertools.product(np.linspace(-1, 1, side), repeat=dimension)))
    counts = [count for count in _NEIGHBOURS if count < simulations]
    tree = KDTree(points)

    def local_means(nearest: np.ndarray) -> np.ndarray:
        return np.array([power[nearest[:, :count]].mean(axis=1) for count in counts])

    from_others = local_means(tree.query(points, counts[-1] + 1)[1][:, 1:])
    shares = _best_shares(from_others, power)
    variance = np.einsum("ka,kna->na", shares, from_others)
    on_lattice = np.einsum("ka,kna->na", shares, local_means(tree.query(lattice, counts[-1])[1]))
    log_scales = 0.5 * np.log(on_lattice).reshape(*[side] * dimension, anchors)
    return log_scales, residuals / (np.sqrt(variance) @ hats)[:, None]


def _best_shares(candidates: np.ndarray, power: np.ndarray) -> np.ndarray:
    """The blend (K, anchors) of variances (K, N, anchors) under which `power` is likeliest."""
    shares = np.full(candidates.shape[::2], 1 / len(candidates))
    for _ in range(100):
        variance = np.einsum("ka,kna->na", shares, candidates)
        pull = np.sum(candidates * power / variance**2, axis=1)
        shares *= np.sqrt(pull / np.sum(candidates / variance, axis=1))
    return shares


def _error_factor(residuals: np.ndarray, importance: np.ndarray, rank: int) -> np.ndarray:
    """(G, samples, W, R), with the whole variance at every sample and the leading correlations."""
    simulations = len(residuals)
    size = np.maximum(np.sqrt(np.mean(np.sum(residuals**2, axis=2), axis=0)), 1e-300)[:, None]
    rows = (residuals * (importance[:, None, None] / size)).reshape(simulations, -1)
    # A fixed start makes the result repeatable.
    _, sizes, directions = svds(rows, min(rank, min(rows.shape) - 1), v0=np.ones(min(rows.shape)))
    factor = (directions.T * sizes)[:, np.argsort(-sizes)].reshape(*residuals.shape[1:], -1)
    kept = np.maximum(np.sqrt(np.sum(factor**2, axis=(1, 3))), 1e-300)[:, None]
    return (factor * (size / kept)[..., None]).swapaxes(1, 2).astype(np.float32)
