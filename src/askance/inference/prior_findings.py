"""Findings on where the priors, and not the data, shape a posterior."""

from collections.abc import Mapping, Sequence

import jax
import jax.numpy as jnp
import numpy as np

from askance.compilation import compiled
from askance.inference.distributions import TruncatedGaussian
from askance.inference.findings import Finding, abridged
from askance.inference.prior_arrays import PriorArrays
from askance.inference.priors import Priors

# A tenth of the 90% interval holds 9% of a flat posterior, and 13% at a normal one's peak.
_CROWDED = 0.07


def against_priors(
    priors: Priors, samples: Mapping[str, np.ndarray], natural_edges: Mapping[str, Sequence[float]]
) -> list[Finding]:
    table = np.column_stack([samples[name] for name in priors.sampled])
    quantiles = np.asarray(_quantiles_under(priors.arrays, table))
    texts: list[str] = []
    unmoved: list[str] = []
    unknown: list[str] = []
    split: list[str] = []
    piled: dict[tuple[str, float], list[str]] = {}
    for (name, prior), column in zip(priors.sampled.items(), quantiles.T, strict=True):
        width = _width(column)
        for side, edge, tail in (
            ("lower", prior.minimum, column),
            ("upper", prior.maximum, 1 - column),
        ):
            if np.isclose(edge, natural_edges.get(name, ())).any():
                continue
            # It must crowd the edge, and more so than the prior does by itself.
            if _crowding(samples[name], edge) > _CROWDED and _crowding(tail, 0) > max(
                _CROWDED, width / 5
            ):
                piled.setdefault((side, edge), []).append(name)
            elif np.median(tail) < 0.005 and (
                np.isinf(edge) or isinstance(prior, TruncatedGaussian)
            ):
                texts.append(f"{name} lies far in the {side} tail of its prior: the data disagree.")
        # A normal prior is meant to inform.
        shares = np.histogram(column, 8, (0, 1))[0] / len(column)
        is_flat, is_angle = shares.max() < 0.25, len(natural_edges.get(name, ())) == 2
        if is_angle and min(shares[[0, -1]]) > 0.05 and shares.min() < 0.02:
            split.append(name)
        if width > 0.8 and is_flat and not isinstance(prior, TruncatedGaussian):
            # That an angle stays unknown is no surprise.
            (unknown if is_angle else unmoved).append(name)
    for (side, edge), names in piled.items():
        texts.append(
            f"{'Each of ' if names[1:] else ''}{_listed(names)} piles up at the {side} edge of its "
            f"prior, {edge:g}. Quote a limit, or widen the prior if it can be."
        )
    for (key, constraint), values in zip(
        priors.constraints.items(), priors.constrained_values(samples, np), strict=True
    ):
        texts += [
            f"The posterior presses against the constraint on {key}, at {edge:g}."
            for edge in (constraint.minimum, constraint.maximum)
            if np.ptp(values) > 0 and _crowding(values, edge) > _CROWDED
        ]
    silent = "The data say little about {}: the prior sets the interval."
    texts += [silent.format(_listed(unmoved))] * bool(unmoved)
    notes = [Finding("note", silent.format(_listed(unknown)))] * bool(unknown)
    if split:
        text = (
            f"The posterior of {_listed(split)} is split between the two ends of the range, so its "
            "median and interval say little. Use the samples."
        )
        notes.append(Finding("note", text))
    return [*(Finding("warning", text) for text in texts), *notes]


@compiled
def _quantiles_under(priors: PriorArrays, table: jax.Array) -> jax.Array:
    """By bisection, since priors have quantile functions and no distribution functions."""

    def halve(step: jax.Array, guess: jax.Array) -> jax.Array:
        return guess + jnp.sign(table - jax.vmap(priors.quantile)(guess)) * 0.25 * 0.5**step

    return jax.lax.fori_loop(0, 36, halve, jnp.full(table.shape, 0.5))


def _listed(names: list[str]) -> str:
    # The names of systematics nodes come last, so a cut list still has the model's parameters.
    return abridged(names, 12)


def _width(values: np.ndarray) -> float:
    return float(np.ptp(np.quantile(values, [0.05, 0.95])))


def _crowding(values: np.ndarray, edge: float) -> float:
    """The share of `values` within a tenth of their 90% interval from `edge`."""
    return float(np.mean(np.abs(values - edge) <= 0.1 * _width(values)))
