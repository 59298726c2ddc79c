"""The default systematics for strain: how far SEOBNRv5HM is from numerical relativity."""

import json
import math
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from askance.gw.data.design import design_spectrum
from askance.gw.distortions.distortion import Distortion, FixedSizes
from askance.gw.waveform import axes
from askance.inference.findings import Finding
from askance.precision import in_float64

TABLE = Path(__file__).parents[1] / "builtin" / "waveform_budget.json"
Draws = Mapping[str, Any]


class Group(NamedTuple):
    """Modes that share one error. Its size is `margin` times the measured root mean square.

    The first mode is the loudest.
    """

    name: str
    modes: tuple[tuple[int, int], ...]
    nodes: int
    margin: float
    largest: float  # of any size, since the errors are linearised


class Residuals(NamedTuple):
    """A group's error at G frequencies, which are `shares` of the (2,2) ringdown's.

    The errors of amplitude and phase are `factor` (R, 2, G) times R standard normal numbers.
    `log_power` (G,) is that of the group's own spectrum, in a typical binary. A higher mode's phase
    is without what it inherits from the orbit's, which the first group holds.
    """

    shares: np.ndarray
    log_power: np.ndarray
    factor: np.ndarray


# The margins make up for heavy tails, and for what so few splines cannot follow.
GROUPS = (
    Group("dominant mode", ((2, 2),), 8, 2.0, 0.3),
    Group("odd modes", ((3, 3), (2, 1), (4, 3), (5, 5)), 4, 2.0, 0.7),
    Group("even modes", ((4, 4), (3, 2)), 2, 2.0, 0.7),
)
# The share of each node's variance that is its own. It bounds the correlation's condition number.
_INDEPENDENT = 0.2
# Early in the inspiral the families' amplitudes agree exactly, and a size of 0 has no correlation.
_SMALLEST = 5e-4
# Nodes are even in the signal's power to this exponent: 0 would be even in log frequency.
_CROWDING = 0.2
# For a user's waveform, which nobody has measured and whose modes all share one error.
_UNMEASURED = 1.5
# A spin that counts as large, and is assumed where none is known.
_LARGE_SPIN = 0.5


@cache
def measured_residuals() -> tuple[Residuals, ...]:
    table = json.loads(TABLE.read_text())["groups"]
    return tuple(
        Residuals(*(np.array(table[group.name][key]) for key in Residuals._fields))
        for group in GROUPS
    )


def growth(binaries: Draws) -> tuple[np.ndarray, np.ndarray]:
    """How much larger the errors are taken to be than where the runs reach: (2,2), and the rest."""
    octaves = -np.log2(binaries["mass_ratio"])
    beyond = np.clip((octaves - 1) / 2, 0, 1) * np.minimum(_spin(binaries) / _LARGE_SPIN, 1)
    return 1 + 2 * beyond, 1 + beyond + 0.5 * np.clip(octaves - 2, 0, 1)


@in_float64
def measured_distortions(
    waveform: Any,
    frequency_range: Sequence[float],
    detectors: int,
    pilot: Draws,
    residuals: Sequence[Residuals] | None = None,
) -> tuple[Distortion, ...]:
    """The budget for binaries like the `pilot` draws. It is the same at every point of a fit.

    What a shift of time and phase would absorb is left out, so `geocent_time` and `phase` are
    those of the waveform's own convention. `residuals` replace the measured ones.
    """
    is_ours = bool(np.any(waveform.orders))
    names = ("chirp_mass", "mass_ratio", *(("chi_1", "chi_2") if is_ours else ()))
    draws = {name: np.asarray(pilot[name], float) for name in names if name in pilot}
    centre = {"chi_1": 0.0, "chi_2": 0.0} | {k: float(np.median(x)) for k, x in draws.items()}
    if is_ours:
        angular = 2 * math.exp(waveform.log_ringdown(waveform.point(centre)))
    else:
        # Without spin. It meets the surrogate's at equal masses, and Schwarzschild's at eta = 0.
        eta = axes.symmetric_mass_ratio(centre["mass_ratio"])
        angular = 0.3737 + 0.55 * eta + 0.67 * eta**2
    ringdown = angular / (math.tau * axes.SOLAR_MASS * axes.total_mass(centre))
    # Rounded, so that another pilot of the same signal nearly always gives the same budget.
    ringdown = 2 ** (round(8 * math.log2(ringdown)) / 8)
    dominant, higher = (round(4 * math.sqrt(np.mean(x**2))) / 4 for x in growth(draws))

    residuals, band = residuals or measured_residuals(), np.array(frequency_range, float)
    if not is_ours:
        dominant *= _UNMEASURED
    first = _without_shifts(residuals[0], band, ringdown)
    first = first._replace(factor=dominant * first.factor)
    if not is_ours:
        group, rows = GROUPS[0]._replace(name="waveform"), range(len(waveform.orders))
        return (_distortion(group, tuple(rows), detectors, first, band, ringdown),)
    others = [
        _with_orbit(own._replace(factor=higher * own.factor), first, group.modes[0][1])
        for group, own in zip(GROUPS[1:], residuals[1:], strict=True)
    ]
    return tuple(
        _distortion(
            group, tuple(map(axes.MODES.index, group.modes)), detectors, own, band, ringdown
        )
        for group, own in zip(GROUPS, [first, *others], strict=True)
    )


def budget_findings(samples: Draws) -> list[Finding]:
    """Warnings where over half of a posterior lies beyond the runs."""
    ratio = np.asarray(samples["mass_ratio"], float)
    places = {
        "a mass ratio below 1/2 with a spin over 0.2, where no full simulation was at hand": (
            (ratio < 1 / 2) & (_spin(samples) > 0.2)
        ),
        "a mass ratio below 1/4, where no simulation of the higher modes was at hand": (
            ratio < 1 / 4
        ),
    }
    texts = [
        f"{np.mean(inside):.0%} of the posterior has {place}. The waveform's systematics are "
        "enlarged there by a rule, and not measured against numerical relativity. Above a "
        "signal-to-noise ratio of about 100 the intervals may be too narrow."
        for place, inside in places.items()
        if np.mean(inside) > 0.5
    ]
    findings = [Finding("warning", text) for text in texts]
    # The (2,2) mode of the runs reaches 20 Hz only above this mass.
    if np.median(axes.total_mass(samples)) < 50:
        text = (
            "The signal is longer than the simulations. The systematics of its early inspiral are "
            "the difference between two waveform families, which share post-Newtonian theory."
        )
        findings.append(Finding("note", text))
    return findings


def _spin(binaries: Draws) -> np.ndarray:
    """The lighter body's spin matters less."""
    chi_1, chi_2 = (np.abs(binaries.get(name, _LARGE_SPIN)) for name in ("chi_1", "chi_2"))
    return np.maximum(chi_1, np.asarray(binaries["mass_ratio"]) * chi_2)


def _at(shares: np.ndarray, residuals: Residuals, curves: np.ndarray) -> np.ndarray:
    """`curves` (..., G) at other shares, and level beyond their own."""
    here, there = np.log(shares), np.log(residuals.shares)
    return np.apply_along_axis(lambda x: np.interp(here, there, x), -1, curves)


def _weights(
    residuals: Residuals, band: np.ndarray, ringdown: float
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz where the group is heard, and its squared signal-to-noise ratio at each."""
    low, high = band
    frequency = np.geomspace(low, min(high, max(ringdown * residuals.shares[-1], 1.5 * low)), 200)
    # Any ground-based detector's curve is near enough for weights.
    noise = design_spectrum("H1").at(frequency.clip(10.01, 8000))
    weight = np.exp(_at(frequency / ringdown, residuals, residuals.log_power)) * frequency / noise
    return frequency, weight / weight.sum()


def _without_shifts(residuals: Residuals, band: np.ndarray, ringdown: float) -> Residuals:
    """Less the shift of time and phase that is closest to each phase error, in this band."""
    frequency, weight = _weights(residuals, band, ringdown)
    shares, factor = frequency / ringdown, residuals.factor.copy()
    amounts = _closest(np.vander(shares, 2).T, _at(shares, residuals, factor[:, 1]), weight)
    factor[:, 1] -= amounts @ np.vander(residuals.shares, 2).T
    return residuals._replace(factor=factor)


def _with_orbit(own: Residuals, dominant: Residuals, order: int) -> Residuals:
    """A mode has order / 2 times the phase error of (2,2), at order / 2 times the frequency."""
    phase = order / 2 * _at(own.shares * 2 / order, dominant, dominant.factor[:, 1])
    return own._replace(factor=np.concatenate([own.factor, np.stack([0 * phase, phase], axis=1)]))


def _distortion(
    group: Group,
    components: tuple[int, ...],
    detectors: int,
    residuals: Residuals,
    band: np.ndarray,
    ringdown: float,
) -> Distortion:
    """The splines that are closest to the residuals."""
    frequency, weight = _weights(residuals, band, ringdown)
    errors = _at(frequency / ringdown, residuals, residuals.factor)
    passed = np.cumsum(weight**_CROWDING)
    places = (np.arange(group.nodes) + 0.25) / (group.nodes - 0.5) * passed[-1]
    nodes = np.unique([float(f"{x:.3g}") for x in np.interp(places, passed, frequency)])
    outline = Distortion(group.name, (), (), nodes, np.eye(0), FixedSizes(np.eye(0)))
    values = _closest(outline.basis(frequency), errors, weight).reshape(len(errors), -1)
    covariance = values.T @ values + _SMALLEST**2 * np.eye(values.shape[1])
    sizes = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(sizes, sizes)
    correlation += _INDEPENDENT * (np.eye(len(sizes)) - correlation)
    sizes = np.minimum(group.margin * sizes.reshape(2, -1), group.largest)
    return Distortion(
        group.name, components, tuple(range(detectors)), nodes, correlation, FixedSizes(sizes)
    )


def _closest(basis: np.ndarray, curves: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The amounts (..., C) of `basis` (C, F) that are nearest to `curves` (..., F)."""
    root = np.sqrt(weight)
    return (curves * root) @ np.linalg.pinv(basis * root)
