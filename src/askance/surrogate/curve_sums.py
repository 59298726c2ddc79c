"""Stored `Curves` as the base of new ones: evaluated, confined to part of their box, added to."""

import numpy as np
from numpy.polynomial import chebyshev
from scipy.interpolate import RegularGridInterpolator

from askance.surrogate.compression import shortened
from askance.surrogate.curve_training import Arrays, Layout, error_factor, hats, lattice
from askance.surrogate.curves import chebyshev_terms


def coefficients_at(curves: Arrays, point: np.ndarray) -> np.ndarray:
    """Of every curve's spline, (G, W, cells + 3)."""
    amounts = np.tensordot(chebyshev_terms(point, curves["degrees"], np), curves["weights"], 1)
    return np.einsum("gp,gpwc->gwc", amounts, curves["components"])


def confined_weights(weights: np.ndarray, degrees: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The same polynomial, in coordinates that run from -1 to 1 between `ends` (D, 2).

    It is exact, because every term below one of `degrees` is also among them.
    """
    change, top = np.ones((len(degrees), len(degrees))), degrees.max()
    nodes = chebyshev.chebpts1(top + 1)
    for (low, high), column in zip(ends, degrees.T, strict=True):
        old = chebyshev.chebvander(low + (high - low) * (nodes + 1) / 2, top)
        change *= np.linalg.solve(chebyshev.chebvander(nodes, top), old)[np.ix_(column, column)]
    return np.tensordot(change, weights, 1)


def confined(curves: Arrays, ends: np.ndarray, side: int) -> Arrays:
    """Over the part of their box between `ends`, with scales on a lattice of this `side`."""
    table, dimension = curves["log_scales"].astype(float), len(ends)
    old = [np.linspace(-1, 1, size) for size in table.shape[:dimension]]
    nodes = ends[:, 0] + np.ptp(ends, axis=1) * (lattice(side, dimension) + 1) / 2
    log_scales = RegularGridInterpolator(old, table)(nodes.clip(-1, 1))
    return curves | {
        "weights": shortened(confined_weights(curves["weights"], curves["degrees"], ends), 32),
        "log_scales": log_scales.reshape(*[side] * dimension, *table.shape[dimension:]),
    }


def added(base: Arrays, own: Arrays, kept: np.ndarray, layout: Layout) -> Arrays:
    """The sum, with the error of `own`, and `kept` (G, samples) times that of `base`.

    Both are on one box and lattice, and the shorter list of terms begins the longer.
    """
    degrees = max(base["degrees"], own["degrees"], key=len)
    weights = [
        np.pad(x["weights"], [(0, len(degrees) - len(x["weights"])), (0, 0), (0, 0)])
        for x in (base, own)
    ]
    shape = hats(kept.shape[1], layout.anchors)
    errors, variances, scales = [], [], []
    for curves, share in ((base, kept[:, None]), (own, 1.0)):
        scale = np.exp(curves["log_scales"].astype(float))
        typical = np.sqrt(np.mean(scale.reshape(-1, *scale.shape[-2:]) ** 2, axis=0))
        errors.append(curves["errors"].transpose(3, 0, 2, 1) * (share * (typical @ shape)[:, None]))
        variances.append(np.sum(errors[-1] ** 2, axis=(0, 2)) + 1e-200)
        scales.append(scale / typical)
    # A file has one scale, so at each anchor it follows whichever error is the larger there.
    from_base = variances[0] / sum(variances) @ (shape.T / shape.sum(axis=1))
    variance = from_base * scales[0] ** 2 + (1 - from_base) * scales[1] ** 2
    return {
        "degrees": degrees,
        "weights": np.concatenate(weights, axis=2),
        "components": np.concatenate([base["components"], own["components"]], axis=1),
        "errors": error_factor(errors[0], layout, errors[1]),
        "log_scales": (0.5 * np.log(variance)).astype(np.float16),
    }
