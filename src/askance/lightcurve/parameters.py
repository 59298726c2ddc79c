"""Matching a run's priors to what its light-curve model and systematics read."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.cosmology import FROM_DISTANCE, RedshiftFromDistance
from askance.inference.distributions import Prior, Uniform
from askance.inference.findings import Finding
from askance.inference.overrides import Misfit, against_constant, against_domain, refuse
from askance.inference.parameters import Ranges, is_within
from askance.inference.priors import Priors
from askance.lightcurve import observer
from askance.lightcurve.model import LightCurveModel, Rows
from askance.lightcurve.systematics import FREE_SIGMA_NAMES, Systematics

# Distance and redshift that differ by more than both of these are probably a slip.
_DISTANCE_RATIO, _PECULIAR_REDSHIFT = 1.5, 0.003


class Parameters(NamedTuple):
    """`ranges` is what the priors allow, and `model_ranges` the part of it that the model reads.

    `domain` is where the bound model may be evaluated.
    """

    priors: Priors
    derivations: tuple[RedshiftFromDistance, ...]
    ranges: Ranges
    model_ranges: Ranges
    domain: Ranges
    notes: list[Finding]

    def describe(self) -> dict[str, str]:
        return self.priors.describe() | ({"redshift": FROM_DISTANCE} if self.derivations else {})


def split_priors(entries: Mapping[str, Any] | Priors) -> tuple[Priors, bool]:
    """The priors, and whether the redshift is tied to the distance."""
    if isinstance(entries, Priors):
        return entries, False
    is_tied = str(entries.get("redshift")).strip() == FROM_DISTANCE
    with located("priors"):
        return Priors({k: x for k, x in entries.items() if k != "redshift" or not is_tied}), is_tied


def resolve_parameters(
    stated: Priors, is_tied: bool, model: LightCurveModel, rows: Rows, systematics: Systematics
) -> Parameters:
    names = [*stated.sampled, *stated.fixed]
    offered = [name for name in names if name not in (*FREE_SIGMA_NAMES, *systematics.parameters)]
    domain, read = _model_domain(model, rows, offered, is_tied)
    constants = _stated_constants(offered, domain, model, systematics)
    _check_against_model(stated, is_tied, model, domain, constants)

    defaults = {k: x for k, x in model.defaults().items() if k not in names and k in domain}
    unused = [name for name in FREE_SIGMA_NAMES if name not in systematics.parameters]
    priors = stated.without([*unused, *constants]).with_defaults(
        {k: Uniform(*x) if isinstance(x, tuple) else x for k, x in defaults.items()}
        | systematics.priors
    )
    derivations = (RedshiftFromDistance.planck18(),) if is_tied else ()
    ranges = _ranges(priors, derivations)
    domain |= _bound_domain(ranges, is_tied, model, systematics)
    if model.is_physical and "timeshift" in priors.sampled:
        # The error's directions are chosen for the times that a fit can visit in practice.
        low, high = np.asarray(priors.sampled["timeshift"].quantile(np.array([1e-6, 1 - 1e-6])))
        ranges["timeshift"] = float(low), float(high)
    with located("priors"):
        priors.check_constraints(ranges)

    notes = _default_notes(defaults) + _constant_notes(stated, constants)
    if model.is_physical:
        notes += _distance_against_redshift(ranges)
    return Parameters(
        priors, derivations, ranges, {name: ranges[name] for name in read}, domain, notes
    )


def _model_domain(
    model: LightCurveModel, rows: Rows, offered: list[str], is_tied: bool
) -> tuple[dict[str, tuple[float, float]], list[str]]:
    """The limits of what needs a value, and the names among those that the model itself reads."""
    available = list(dict.fromkeys([*offered, *model.defaults(), *["redshift"] * is_tied]))
    with located("model"):
        domain = dict(model.domain(rows, available))
    tied = {name: observer.DOMAIN[name] for name in ("luminosity_distance", "redshift") if is_tied}
    return tied | domain, [name for name in available if name in domain]


def _stated_constants(
    offered: list[str], domain: Ranges, model: LightCurveModel, systematics: Systematics
) -> dict[str, float | None]:
    """Those of the model's constants that are `offered`. Any other unread name is refused."""
    constants = model.constants()
    unread = [name for name in offered if name not in domain]
    for name in unread:
        if name not in constants:
            raise InputError(
                f"priors.{name}: neither the model nor the systematics read this parameter. "
                + _nearest(name, [*domain, *systematics.parameters, "sys_err", *constants])
            )
    return {name: constants[name] for name in unread}


def _check_against_model(
    stated: Priors,
    is_tied: bool,
    model: LightCurveModel,
    domain: Ranges,
    constants: Mapping[str, float | None],
) -> None:
    entries: dict[str, Prior | float] = {**stated.sampled, **stated.fixed}
    misfits: list[Misfit] = []
    for name, entry in entries.items():
        if name in constants:
            misfits += filter(None, [against_constant(name, entry, constants[name])])
        elif name in domain and not is_within(*stated.support(name), domain[name]):
            misfits.append(against_domain(name, entry, domain[name]))
    has_value = {*entries, *model.defaults(), *["redshift"] * is_tied}
    missing = [name for name in domain if name not in has_value]
    if misfits and missing == ["redshift"]:
        reason = "there is no prior; the override ties it to the distance."
        misfits.append(Misfit("redshift", reason, FROM_DISTANCE))
    refuse(misfits)
    if missing:
        raise InputError(
            f"priors: {missing[0]} must be stated, as a number or a prior. "
            f"`redshift: {FROM_DISTANCE}` ties the redshift to `luminosity_distance` (Mpc)."
        )


def _ranges(
    priors: Priors, derivations: tuple[RedshiftFromDistance, ...]
) -> dict[str, tuple[float, float]]:
    ranges = {name: priors.support(name) for name in (*priors.sampled, *priors.fixed)}
    for derivation in derivations:
        with located("priors.redshift"):
            ranges["redshift"] = derivation.redshift_range(*ranges["luminosity_distance"])
    return ranges


def _bound_domain(
    ranges: Ranges, is_tied: bool, model: LightCurveModel, systematics: Systematics
) -> Ranges:
    """Tables are made for the priors' ranges of some parameters, and serve no other values."""
    tabulated = [*observer.COLOURING, "timeshift"] if model.is_physical else []
    tabulated += ["luminosity_distance"] * is_tied
    tabulated += [name for group in systematics.correlated for name in group.parameters]
    sizes = dict.fromkeys(systematics.parameters, (0.0, math.inf))
    return sizes | {name: ranges[name] for name in tabulated}


def _default_notes(defaults: Mapping[str, object]) -> list[Finding]:
    uniform = ", ".join(name for name, x in defaults.items() if isinstance(x, tuple))
    text = f"No prior was given for {uniform}: uniform over the model's domain."
    return [Finding("note", text)] if uniform else []


def _constant_notes(stated: Priors, constants: Mapping[str, float | None]) -> list[Finding]:
    notes = []
    for has_effect, why in (
        (True, "the model was made with the same"),
        (False, "without effect on the model"),
    ):
        names = [name for name, x in constants.items() if (x is not None) == has_effect]
        if listed := ", ".join(f"{name} = {stated.fixed[name]:g}" for name in names):
            notes.append(Finding("note", f"Accepted and left out of the fit, as {why}: {listed}."))
    return notes


def _nearest(name: str, known: list[str]) -> str:
    if own := [other for other in known if other.endswith(f".{name}")]:
        return f"A component's parameters carry its name: {', '.join(own)}."
    return suggest(name, known)


def _distance_against_redshift(ranges: Ranges) -> list[Finding]:
    (near, far), (low, high) = ranges["luminosity_distance"], ranges["redshift"]
    # A rough Hubble law is enough here, and spares loading a cosmology.
    least, most = (
        4400 * z * (1 + 0.75 * z) for z in (low - _PECULIAR_REDSHIFT, high + _PECULIAR_REDSHIFT)
    )
    if far * _DISTANCE_RATIO * (1 + low) ** 0.5 > least and near < most * _DISTANCE_RATIO:
        return []
    text = (
        f"The redshift ({low:g} to {high:g}) and the luminosity distance ({near:g} to {far:g} Mpc) "
        f"do not fit the Hubble flow. If that is not meant, use `redshift: {FROM_DISTANCE}`."
    )
    return [Finding("warning", text)]
