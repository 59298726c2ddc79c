"""A binary's priors, held against the model and the segment, and what follows from them."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError, located, suggest
from askance.gw import axes
from askance.gw.axes import SOLAR_MASS, total_mass
from askance.gw.nodes import NodeLikelihood
from askance.gw.model import BinaryModel
from askance.gw.modes import FrequencyTable
from askance.gw.remnant import Remnant
from askance.gw.segment import Segment
from askance.gw.signal import EARTH_RADIUS, Point
from askance.inference.cosmology import FROM_DISTANCE, RedshiftFromDistance
from askance.inference.distributions import UniformComovingVolume
from askance.inference.findings import Finding
from askance.inference.parameters import Ranges, beyond_domain, evaluate, is_within
from askance.inference.priors import Priors

_ANGLES = {
    "theta_jn": "Sine()",
    "psi": "Uniform(0, np.pi)",
    "phase": "Uniform(0, 2 * np.pi)",
    "ra": "Uniform(0, 2 * np.pi)",
    "dec": "Cosine()",
}
_ANY = -math.inf, math.inf
# Edges of a prior that nature sets, so that a posterior may rest against them.
NATURAL_EDGES = {
    "mass_ratio": (1.0,),
    "theta_jn": (0.0, math.pi),
    "psi": (0.0, math.pi),
    "phase": (0.0, math.tau),
    "ra": (0.0, math.tau),
    "dec": (-math.pi / 2, math.pi / 2),
}
_HEAVIEST, _HEAVIEST_BY_DEFAULT, _FURTHEST = 1000.0, 150.0, 100_000.0
_RINGDOWN = 100  # M
_PRECESSING = ("a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl")
_DERIVED = ("mass_1", "mass_2", "total_mass", "chi_eff", "symmetric_mass_ratio", "redshift")


class Parameters(NamedTuple):
    priors: Priors
    domain: Ranges
    notes: list[Finding]


def fade_in(segment: Segment) -> tuple[float, float]:
    """When modes begin to fade in, in seconds from the trigger, and how long that takes."""
    return segment.start + EARTH_RADIUS, max(segment.roll_off, min(0.2, -segment.start / 8))


def resolve_parameters(
    entries: Mapping[str, Any] | Priors, model: BinaryModel, segment: Segment
) -> Parameters:
    if not isinstance(entries, Priors):
        with located("priors"):
            entries = Priors(
                {k: x for k, x in entries.items() if (k, x) != ("redshift", FROM_DISTANCE)}
            )
    trigger, end = segment.trigger_time, segment.start + segment.duration - segment.roll_off
    domain = {
        "chirp_mass": (0.0, _HEAVIEST),
        **model.domain,
        "luminosity_distance": (0.0, _FURTHEST),
        **dict.fromkeys(_ANGLES, _ANY),
        "theta_jn": (0.0, math.pi),
        "dec": (-math.pi / 2, math.pi / 2),
        "geocent_time": (trigger + sum(fade_in(segment)), trigger + end - EARTH_RADIUS),
    }
    _check_names(entries, domain)
    defaults = {
        "mass_ratio": "UniformInComponentsMassRatio({}, {})".format(*domain["mass_ratio"]),
        **{x: f"AlignedSpin(a_prior=Uniform(0, {domain[x][1]}))" for x in ("chi_1", "chi_2")},
        "luminosity_distance": "UniformSourceFrame(10, 10000)",
        **_ANGLES,
        "geocent_time": f"Uniform({trigger - 0.1}, {min(trigger + 0.1, domain['geocent_time'][1])})",
    }
    priors = entries.with_defaults(defaults)
    _check_ranges(priors, domain, trigger)

    lightest, cause = _lightest(priors, model, segment)
    widest = (
        f"UniformInComponentsChirpMass({lightest:g}, {max(_HEAVIEST_BY_DEFAULT, 2 * lightest)})"
    )
    priors = priors.with_defaults({"chirp_mass": widest})
    if (low := priors.support("chirp_mass")[0]) < lightest:
        raise InputError(
            f"priors.chirp_mass: at {low:g}, {cause}. Raise the lowest chirp mass to {lightest:g}."
        )
    _check_ringdown(priors, end + trigger)
    domain["chirp_mass"] = lightest, _HEAVIEST

    notes = []
    stated = [*entries.sampled, *entries.fixed]
    if chosen := [x for x in priors.sampled if x not in (*stated, *_ANGLES, "geocent_time")]:
        text = f"No prior was given for {', '.join(chosen)}: see the defaults among those in force."
        notes.append(Finding("note", text))
    return Parameters(priors, domain, notes)


def _check_names(priors: Priors, domain: Ranges) -> None:
    for name in (*priors.sampled, *priors.fixed):
        if name in domain:
            continue
        remedy = suggest(name, domain)
        if name in _PRECESSING:
            remedy = "Its spins lie along the orbit's axis: give chi_1 and chi_2."
        elif name in _DERIVED:
            remedy = (
                "It follows from chirp_mass, mass_ratio, chi_1, chi_2 and luminosity_distance, so "
                "give those priors. It may have a Constraint."
            )
        raise InputError(f"priors.{name}: the model does not take this parameter. {remedy}")
    for name, prior in priors.sampled.items():
        if isinstance(prior, UniformComovingVolume) and name != "luminosity_distance":
            raise InputError(f"priors.{name}: {type(prior).__name__} is for luminosity_distance.")


def _check_ranges(priors: Priors, domain: Ranges, trigger: float) -> None:
    for name in (*priors.sampled, *priors.fixed):
        support = priors.support(name)
        if name == "geocent_time" and not is_within(*support, domain[name]):
            raise InputError(
                "priors.geocent_time: this is the GPS time of the peak, and must lie within the "
                "segment, from {:.2f} to {:.2f}, as in Uniform({:.2f}, {:.2f}).".format(
                    *domain[name], trigger - 0.1, trigger + 0.1
                )
            )
        if not is_within(*support, domain[name]):
            hint = " It is the lighter mass over the heavier." * (
                name == "mass_ratio" and support[1] > 1
            )
            raise InputError(f"priors.{name}: {beyond_domain(name, support, domain[name])}{hint}")
        if name in ("phase", "psi", "ra") and max(map(abs, support)) > 2 * math.tau:
            raise InputError(f"priors.{name}: give this angle in radians, within two turns of 0.")
    if priors.support("luminosity_distance")[1] == 0:
        raise InputError("priors.luminosity_distance: it must be above 0 Mpc.")


class _Entry(NamedTuple):
    """When (2,2) passes a frequency, in seconds from the peak."""

    table: FrequencyTable
    frequency: Array

    def __call__(self, point: Point) -> Array:
        return self.table.emitted(point, self.frequency).time[0, 0]


def _reach(priors: Priors, model: BinaryModel, segment: Segment) -> tuple[float, float]:
    """The least chirp masses for which the model starts in time, and (2,2) fits the segment."""
    lowest = segment.frequency[0]
    least_total = axes.LOWEST_ORBITAL_FREQUENCY / (np.pi * lowest * SOLAR_MASS)
    simulated = least_total * axes.symmetric_mass_ratio(priors.support("mass_ratio")[1]) ** 0.6

    room = priors.support("geocent_time")[0] - segment.trigger_time - sum(fade_in(segment))
    masses = np.geomspace(simulated, _HEAVIEST, 128)
    ratios = np.geomspace(*priors.support("mass_ratio"), 4)
    grid = np.array(list(itertools.product(masses, ratios)))
    # Aligned spins make the inspiral longest.
    point = {name: np.float64(priors.support(name)[1]) for name in ("chi_1", "chi_2")}
    point |= {"chirp_mass": grid[:, 0], "mass_ratio": grid[:, 1]}
    entry = _Entry(model.in_frequency, jnp.asarray(segment.frequency[:1]))
    lasts = -evaluate(entry, point).reshape(len(masses), -1).min(axis=1)
    lasts = np.maximum(np.minimum.accumulate(lasts), 1e-9)
    fitting = np.interp(-np.log(max(room, 1e-9)), -np.log(lasts), np.log(masses))
    return simulated, float(np.exp(fitting))


def _lightest(priors: Priors, model: BinaryModel, segment: Segment) -> tuple[float, str]:
    """The least chirp mass that can be fitted, rounded up, and what goes wrong below it."""
    simulated, fitting = _reach(priors, model, segment)
    lowest = segment.frequency[0]
    cause = (
        f"the (2,2) mode from {lowest:g} Hz is longer than the {-segment.start:g} s before the "
        "trigger, less the taper. A longer `duration` or a higher `frequency_range` would hold it"
    )
    if fitting <= simulated * (1 + 1e-9):
        cause = (
            f"{model.name} does not reach back to {lowest:g} Hz, and nothing is extrapolated. A "
            "`frequency_range` that starts higher would do"
        )
    return math.ceil(max(simulated, fitting) * 100) / 100, cause


def _check_ringdown(priors: Priors, end: float) -> None:
    heaviest = {"chirp_mass": priors.support("chirp_mass")[1]}
    mass = total_mass(heaviest | {"mass_ratio": priors.support("mass_ratio")[0]})  # type: ignore[arg-type]
    over = priors.support("geocent_time")[1] + EARTH_RADIUS + _RINGDOWN * SOLAR_MASS * mass - end
    if over > 0:
        raise InputError(
            f"strain.post_trigger: the latest and heaviest binary of the priors rings {over:.2g} s "
            "into the segment's closing taper. Make this longer, or narrow the priors."
        )


class Derived(eqx.Module):
    """Masses are in the detector's frame unless their names say otherwise."""

    redshift: RedshiftFromDistance
    remnant: Remnant
    likelihood: NodeLikelihood | None = None

    def __call__(self, point: Point) -> dict[str, Array]:
        ratio, total = point["mass_ratio"], total_mass(point)
        final = self.remnant(ratio, point["chi_1"], point["chi_2"]).mean
        masses = {
            "mass_1": total / (1 + ratio),
            "mass_2": total * ratio / (1 + ratio),
            "total_mass": total,
            "final_mass": total * final[0],
        }
        redshift = self.redshift(point)["redshift"]
        with_chirp = masses | {"chirp_mass": point["chirp_mass"]}
        derived = {
            **masses,
            **{f"{name}_source": mass / (1 + redshift) for name, mass in with_chirp.items()},
            "redshift": redshift,
            "chi_eff": (point["chi_1"] + ratio * point["chi_2"]) / (1 + ratio),
            "final_spin": final[1],
        }
        if self.likelihood:
            derived["network_optimal_snr"] = jnp.sqrt(self.likelihood.loudness(point))
        return derived
