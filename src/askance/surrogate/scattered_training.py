"""Building a scattered emulator round a regression, and sizing its error from held-out rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.surrogate.alignment import combine, resample
from askance.surrogate.assessment import BAND_90, chi_squared
from askance.surrogate.descent import descend
from askance.surrogate.design import Design
from askance.surrogate.emulator import leading_directions, normalised, typical_cells
from askance.surrogate.features import Features, KernelFeatures
from askance.surrogate.geometry import Geometry, HeldOut, schemes
from askance.surrogate.network import Weights, new_layer, new_stack, on_raw_inputs
from askance.surrogate.scattered import ScatteredEmulator, log_spread, nearness

MOST_RESIDUALS = 400
_SIMULATIONS_A_REGION, _MOST_REGIONS = 12, 12
# Each region takes this share of its error from all the others.
_POOLED_SHARE = 0.15
_SPREAD_POINTS, _SPREAD_WIDTH, _SPREAD_STEPS = 4096, 32, 1500
_FOLDS = 6


class Regression(NamedTuple):
    """A mean, with what is needed to size its error. Weights act on the rows of `design`.

    `claimed` is the variance of each residual that the regression itself expects, in any unit, and
    `way` says in which way it was left out. `expected` gives the same variance at new points, as
    (ways, points): the part of it that each way measures.
    """

    design: Design
    anchors: int
    features: Features
    delays: Callable[[tuple[np.ndarray, ...]], tuple[np.ndarray, ...]]
    residual_rows: np.ndarray
    residual_weights: np.ndarray
    claimed: np.ndarray
    way: np.ndarray
    expected: Callable[[np.ndarray], np.ndarray]
    tuned: int = 0  # how many settings were chosen to make these residuals small


def kriging(design: Design, geometry: Geometry) -> Regression:
    process = geometry.process(design.points)
    held_out = [HeldOut.of(process, folds, process.solver) for folds in schemes(design)]
    rows, weights, claimed = map(np.concatenate, zip(*held_out, strict=True))
    way = np.repeat(np.arange(len(held_out)), [len(x.rows) for x in held_out])
    random, each = np.random.default_rng(0), 2 * MOST_RESIDUALS // len(held_out)
    kept = np.concatenate(
        [random.permutation(np.flatnonzero(way == x))[:each] for x in np.unique(way)]
    )

    def expected(points: np.ndarray) -> np.ndarray:
        """What lying between the values of each stepped axis adds, and then the rest."""
        axes = [axis for axis in design.stepped if design.value_folds(axis)]
        places = (design.snapped(points, [x for x in axes if x != free]) for free in (*axes, None))
        *between, rest = (process.predict(geometry.inputs(x))[1] for x in places)
        parts = [np.maximum(x - rest, 0) for x in between]
        for index, axis in enumerate(axes):
            if len(values := design.values[axis]) == 3:
                # Three values cannot show how smooth a function is, so it is taken to be rough.
                bulge = np.sin(np.pi * np.interp(points[:, axis], values, range(3))) ** 2
                parts[index] = np.maximum(parts[index], bulge * claimed[way == index].mean() / 2)
        return np.array([*parts, rest + geometry.nugget])

    settings = geometry.lengths, geometry.knees, process.inputs.T, *geometry[-2:]
    return Regression(
        design,
        len(design),
        KernelFeatures(*settings),  # type: ignore[arg-type]
        geometry.node_delays,
        rows[kept],
        weights[kept],
        claimed[kept],
        way[kept],
        expected,
        tuned=2 * len(design.names) + 1,
    )


def build_scattered(
    regression: Regression, curves: np.ndarray, trusted: np.ndarray, rank: int
) -> ScatteredEmulator:
    """`curves` stand for whatever it will be asked for, with `rank` directions of error."""
    design, rows = regression.design, regression.residual_rows
    nodes = tuple(np.linspace(low, high, 17) for low, high in design.ends.T)
    regions = _regions(design.select(rows))
    belonging = nearness(regions, design.points[rows], np)
    emulator = ScatteredEmulator(
        names=design.names,
        nodes=nodes,
        node_delays=regression.delays(nodes),
        parameters=design.points,
        residual_weights=regression.residual_weights.astype(np.float32),
        residual_simulation=rows,
        variance_weights=np.zeros(0),
        typical_weights=np.zeros(0),
        residual_share=np.full(len(rows), 1 / len(rows)),
        smooth_share=np.ones(()),
        anchors=regression.anchors,
        features=regression.features,
        regions=regions,
        spread={},
    )
    aligned, delay = emulator.align(curves, curves), emulator.delay(design.points[rows])
    residuals, trusted = resample(aligned.residuals, delay, curves.shape[-1]), trusted[rows]
    trend, by_way = size_trend(
        design, design.points[rows], residuals, trusted, regression.claimed, regression.way
    )
    claimed = regression.claimed * trend(design.points[rows]) * by_way[regression.way]
    typical = np.median(claimed)

    def averaging(used: np.ndarray) -> np.ndarray:
        weights = (belonging.T + _POOLED_SHARE * belonging.mean(axis=0)[:, None]) * used
        return weights / weights.sum(axis=1, keepdims=True) * typical / claimed

    def stated(weights: np.ndarray) -> np.ndarray:
        return claimed[:, None] / typical * belonging @ weights

    def scores_without(fold: np.ndarray) -> np.ndarray:
        weights = stated(averaging(~np.isin(np.arange(len(rows)), fold)))
        std = np.sqrt(combine(weights, aligned.squares) + 1e-12)
        return resample(aligned.residuals / std, delay, curves.shape[-1])

    folds = design.select(rows).shuffled_folds(_FOLDS, seed=2)
    scale, white_share = _calibrate(scores_without, list(filter(len, folds)), trusted, rank)
    weights = averaging(np.ones(len(rows)))
    # Settings that were chosen by the residuals make those smaller than fresh errors, by this.
    scale *= np.sqrt(1 + 2 * regression.tuned / design.simulations)
    points = design.spread_points(_SPREAD_POINTS)
    expected = by_way @ regression.expected(points)
    return replace(
        emulator,
        variance_weights=(scale**2 * weights).astype(np.float32),
        typical_weights=stated(weights).astype(np.float32),
        spread=_fit_spread(points, expected * trend(points) / typical),
        smooth_share=np.array(1 - white_share),
    )


def size_trend(
    design: Design,
    points: np.ndarray,
    residuals: np.ndarray,
    trusted: np.ndarray,
    claimed: np.ndarray,
    way: np.ndarray,
) -> tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]:
    """How the residuals' variance, over what was claimed, varies with the parameters, and its
    factor for each `way` of leaving out.

    A gamma regression on each parameter and its square, which few residuals leave nearly flat.
    """
    from scipy.optimize import minimize

    squares = residuals**2 / claimed[:, None, None] * trusted
    usual = squares.sum(axis=0) / np.maximum(trusted.sum(axis=0), 1) + 1e-30
    counts = trusted.sum(axis=(1, 2))
    sizes = np.sum(squares / usual, axis=(1, 2))[counts > 0] / counts[counts > 0]

    def terms(points: np.ndarray) -> np.ndarray:
        x = 2 * design.unit(points) - 1
        return np.column_stack([x, x**2 - 1 / 3])

    ways = way.max() + 1
    matrix = np.column_stack([np.eye(ways)[way], terms(points)])[counts > 0]
    shrinking = np.where(np.arange(matrix.shape[1]) < ways, 0.01, 4)

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        ratio = sizes * np.exp(-matrix @ slopes)
        value = np.sum(ratio + matrix @ slopes) + shrinking @ slopes**2
        return value, (1 - ratio) @ matrix + 2 * shrinking * slopes

    bounds = [(-20, 20)] * len(shrinking)
    slopes = minimize(loss, np.zeros(len(bounds)), jac=True, method="L-BFGS-B", bounds=bounds).x
    return lambda points: np.exp(terms(points) @ slopes[ways:]), np.exp(slopes[:ways])


def _regions(design: Design) -> dict[str, np.ndarray]:
    """Centres spread evenly through the rows, in units that `nearness` takes."""
    from scipy.cluster.vq import kmeans

    count = int(np.clip(design.simulations // _SIMULATIONS_A_REGION, 1, _MOST_REGIONS))
    span = np.ptp(design.ends, axis=0)
    centres, distance = kmeans(design.points / span, count, iter=3, seed=0)
    return {"scale": 1 / span / distance, "centres": centres / distance}


def _calibrate(
    scores_without: Callable[[np.ndarray], np.ndarray],
    folds: list[np.ndarray],
    trusted: np.ndarray,
    rank: int,
) -> tuple[float, float]:
    """The scale that fills the 90% band, and the independent share that whitens to variance 1.

    Each fold is judged by the error that the other folds give, on about a hundred cells.
    """
    cells = typical_cells(trusted)
    shares, own, whitened = np.geomspace(0.003, 0.9, 12), [], []
    for fold in folds:
        scores = scores_without(fold)
        others = np.delete(scores, fold, axis=0)
        directions = leading_directions(normalised(others, np.ones(len(others))), cells, rank)
        directions = directions.reshape(-1, rank)[cells]
        for row in fold:
            if (seen := trusted[row].ravel()[cells]).any():
                own.append(scores[row].ravel()[cells][seen])
                factors = (directions[seen] * np.sqrt(1 - x) for x in shares)
                whitened.append([chi_squared(own[-1], factor) for factor in factors])
    values = np.concatenate(own)
    scale = np.quantile(np.abs(values), 0.9) / BAND_90
    variances = np.sum(whitened, axis=0) / len(values) / scale**2
    # Where tails are heavy the share that whitens best may still leave too much. Split that.
    best = np.argmin(np.abs(np.log(variances)) + 1e-3 * np.arange(len(shares)))
    return float(scale * max(variances[best], 1) ** 0.25), float(shares[best])


def _fit_spread(points: np.ndarray, variance: np.ndarray) -> dict[str, np.ndarray]:
    """A network for the local mean of `variance`, which is too slow to compute in a fit."""
    rng, sizes = np.random.default_rng(0), (points.shape[1], _SPREAD_WIDTH, _SPREAD_WIDTH)
    start = new_stack("hidden", sizes, rng) | new_layer("output", (_SPREAD_WIDTH, 1), 0.1, rng)
    start["output.bias"] += np.log(variance).mean()
    centre, spread = points.mean(axis=0), points.std(axis=0)
    data = (points - centre) / spread, np.log(variance)
    weights = descend(_spread_loss, start, data, _SPREAD_STEPS, batch=256, rate=0.02)
    return on_raw_inputs(weights, "hidden", centre, spread)


def _spread_loss(weights: Weights, points: Array, log_variance: Array) -> Array:
    excess = log_variance - log_spread(weights, points)
    return jnp.mean(jnp.exp(jnp.minimum(excess, 3)) * (1 + jnp.maximum(excess - 3, 0)) - excess)
