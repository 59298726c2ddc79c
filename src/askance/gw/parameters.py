"""A binary's priors, with their defaults, held against the model and the data."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from askance.errors import InputError, located, suggest
from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.data.segment import Segment
from askance.gw.data.stretch import Stretch
from askance.gw.distortions.systematics import WaveformSystematics
from askance.gw.reach import (
    HEAVIEST,
    Limit,
    check_ringdown,
    fade_in,
    segment_limit,
    simulated_limit,
)
from askance.gw.waveform.function_waveform import FunctionWaveform
from askance.gw.waveform.model import BinaryModel
from askance.inference.cosmology import FROM_DISTANCE
from askance.inference.distributions import UniformComovingVolume
from askance.inference.findings import Finding
from askance.inference.overrides import against_domain, refuse
from askance.inference.parameters import Ranges, is_within
from askance.inference.priors import Priors
from askance.inference.user_function import UserFunction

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
    **dict.fromkeys(("a_1", "a_2"), (0.0,)),
    **dict.fromkeys(("phi_1", "phi_2", "phi_12", "phi_jl"), (0.0, math.tau)),
    "theta_jn": (0.0, math.pi),
    "psi": (0.0, math.pi),
    "phase": (0.0, math.tau),
    "ra": (0.0, math.tau),
    "dec": (-math.pi / 2, math.pi / 2),
}
_HEAVIEST_BY_DEFAULT, _FURTHEST = 150.0, 100_000.0
_PRECESSING = ("a_1", "a_2", "tilt_1", "tilt_2", "phi_12", "phi_jl")
_DERIVED = ("mass_1", "mass_2", "total_mass", "chi_eff", "symmetric_mass_ratio", "redshift")


class Parameters(NamedTuple):
    """`function` is the user's waveform, if the model is one."""

    priors: Priors
    domain: Ranges
    function: FunctionWaveform | None
    notes: list[Finding]


def stated_priors(entries: Mapping[str, Any] | Priors) -> Priors:
    if isinstance(entries, Priors):
        return entries
    with located("priors"):
        # The redshift always follows from the distance, so saying so changes nothing.
        return Priors({k: x for k, x in entries.items() if (k, x) != ("redshift", FROM_DISTANCE)})


def resolve_parameters(
    stated: Priors,
    model: BinaryModel | UserFunction,
    data: Segment | Stretch,
    systematics: WaveformSystematics,
) -> Parameters:
    segment = data.segment if isinstance(data, Stretch) else data
    trigger, end = segment.trigger_time, segment.start + segment.duration - segment.roll_off
    stated = stated.without(systematics.unused)
    names = [*stated.sampled, *stated.fixed]
    domain = {
        "chirp_mass": (0.0, HEAVIEST),
        "mass_ratio": (1e-3, 1.0),
        "luminosity_distance": (0.0, _FURTHEST),
        **dict.fromkeys(_ANGLES, _ANY),
        "theta_jn": (0.0, math.pi),
        "dec": (-math.pi / 2, math.pi / 2),
        "geocent_time": (trigger + sum(fade_in(segment)), trigger + end - EARTH_RADIUS),
    }
    function = None
    if isinstance(model, BinaryModel):
        domain |= model.domain
    else:
        offered = [x for x in dict.fromkeys([*domain, *names]) if x not in systematics.parameters]
        with located("model"):
            function = FunctionWaveform.of(model, offered)
        unread = [name for name in ("theta_jn", "phase") if name not in function.parameters]
        domain = dict.fromkeys(function.parameters, _ANY) | domain
        domain = {name: ends for name, ends in domain.items() if name not in unread}
    domain |= systematics.domain
    _check_names(stated, domain)
    priors = stated.with_defaults(_defaults(domain, trigger, function) | systematics.priors)
    _check_ranges(priors, domain, trigger)

    lightest, cause = _lightest(priors, None if function else model, data)  # type: ignore[arg-type]
    heaviest = max(_HEAVIEST_BY_DEFAULT, 2 * lightest)
    widest = f"UniformInComponentsChirpMass({max(lightest, 4.0):g}, {heaviest:g})"
    priors = priors.with_defaults({"chirp_mass": widest})
    if (low := priors.support("chirp_mass")[0]) < lightest:
        raise InputError(
            f"priors.chirp_mass: at {low:g}, {cause}. Raise the lowest chirp mass to {lightest:g}."
        )
    check_ringdown(priors, end + trigger)
    if function:
        with located("model"):
            function.check(priors, segment.frequency)

    notes, usual = [], (*names, *_ANGLES, "geocent_time", *systematics.parameters)
    if chosen := [name for name in priors.sampled if name not in usual]:
        text = f"No prior was given for {', '.join(chosen)}: see the defaults among those in force."
        notes.append(Finding("note", text))
    return Parameters(priors, domain | {"chirp_mass": (lightest, HEAVIEST)}, function, notes)


def _defaults(domain: Ranges, trigger: float, function: FunctionWaveform | None) -> dict[str, Any]:
    """For all but the chirp mass, whose range depends on the others."""
    ratios = (0.125, 1.0) if function else domain["mass_ratio"]
    defaults = {"mass_ratio": "UniformInComponentsMassRatio({}, {})".format(*ratios)}
    for name in () if function else ("chi_1", "chi_2"):
        low, high = domain[name]
        isotropic = f"AlignedSpin(a_prior=Uniform(0, {high}))"
        defaults[name] = isotropic if low == -high else f"Uniform({low}, {high})"
    defaults["luminosity_distance"] = "UniformSourceFrame(10, 10000, cosmology='Planck18')"
    defaults |= {name: prior for name, prior in _ANGLES.items() if name in domain}
    latest = min(trigger + 0.1, domain["geocent_time"][1])
    return defaults | {"geocent_time": f"Uniform({trigger - 0.1}, {latest})"}


def _lightest(priors: Priors, model: BinaryModel | None, data: Segment | Stretch) -> Limit:
    limits = [Limit(0.01, "there is no binary")]
    if model:
        lowest = data.frequency_range[0] if isinstance(data, Stretch) else data.frequency[0]
        limits.append(simulated_limit(priors, model, lowest))
    # A window may cut a signal anywhere, if the model says when it passes each frequency.
    if isinstance(data, Segment):
        limits.append(segment_limit(priors, model, data))
    elif not model:
        remedy = "A user's waveform must fit in the window: start that earlier"
        limit = segment_limit(priors, None, data.segment)
        limits.append(limit._replace(cause=f"the signal is too long. {remedy}"))
    return max(limits)


def _check_names(priors: Priors, domain: Ranges) -> None:
    for name in (*priors.sampled, *priors.fixed):
        if name in domain:
            continue
        remedy = suggest(name, domain)
        if name in _PRECESSING and "chi_1" in domain:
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
        if not math.isfinite(support[1] - support[0]) and name in (*_ANGLES, "geocent_time"):
            raise InputError(
                f"priors.{name}: give this prior two ends, as TruncatedNormal(mu, sigma, minimum, "
                "maximum) has."
            )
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
            misfit = against_domain(name, priors.sampled.get(name, support[0]), domain[name])
            refuse([misfit._replace(reason=misfit.reason + hint)])
        if name in ("phase", "psi", "ra") and max(map(abs, support)) > 2 * math.tau:
            raise InputError(f"priors.{name}: give this angle in radians, within two turns of 0.")
    if priors.support("luminosity_distance")[1] == 0:
        raise InputError("priors.luminosity_distance: it must be above 0 Mpc.")
