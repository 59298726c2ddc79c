"""Matching a run's priors to what its light-curve model and systematics read."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.cosmology import FROM_DISTANCE, RedshiftFromDistance
from askance.inference.distributions import Uniform
from askance.inference.findings import Finding
from askance.inference.parameters import Ranges, beyond_domain, is_within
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
    with located("model"):
        unstated = [
            name for name in (*model.defaults(), *["redshift"] * is_tied) if name not in names
        ]
        domain = dict(model.domain(rows, offered + unstated))
    read = [name for name in offered + unstated if name in domain]
    if is_tied:
        domain = {
            name: observer.DOMAIN[name] for name in ("luminosity_distance", "redshift")
        } | domain
    for name in offered:
        if name not in domain:
            raise InputError(
                f"priors.{name}: neither the model nor the systematics read this parameter. "
                + _nearest(name, [*domain, *systematics.parameters, "sys_err"])
            )

    defaults = {k: x for k, x in model.defaults().items() if k not in names}
    unused = [name for name in FREE_SIGMA_NAMES if name not in systematics.parameters]
    priors = stated.without(unused).with_defaults(
        {k: Uniform(*x) if isinstance(x, tuple) else x for k, x in defaults.items()}
        | systematics.priors
    )
    ranges = {name: priors.support(name) for name in (*priors.sampled, *priors.fixed)}
    for name, ends in domain.items():
        if name not in ranges and not (is_tied and name == "redshift"):
            raise InputError(
                f"priors: {name} must be stated, as a number or a prior. "
                f"`redshift: {FROM_DISTANCE}` ties the redshift to `luminosity_distance` (Mpc)."
            )
        if name in ranges and not is_within(*ranges[name], ends):
            raise InputError(f"priors.{name}: {beyond_domain(name, ranges[name], ends)}")

    derivations: tuple[RedshiftFromDistance, ...] = ()
    # A model's tables are made for these ranges and no others.
    bound = [*observer.COLOURING, "timeshift"] if model.is_physical else []
    if is_tied:
        derivations = (RedshiftFromDistance.planck18(),)
        with located("priors.redshift"):
            ranges["redshift"] = derivations[0].redshift_range(*ranges["luminosity_distance"])
        bound.append("luminosity_distance")
    domain |= {name: ranges[name] for name in bound}
    domain |= dict.fromkeys(systematics.parameters, (0.0, math.inf))
    domain |= {name: ranges[name] for group in systematics.correlated for name in group.parameters}
    if model.is_physical and "timeshift" in priors.sampled:
        # The error's directions are chosen for the times that a fit can visit in practice.
        low, high = np.asarray(priors.sampled["timeshift"].quantile(np.array([1e-6, 1 - 1e-6])))
        ranges["timeshift"] = float(low), float(high)
    with located("priors"):
        priors.check_constraints(ranges)

    notes = []
    if by_default := [name for name, x in defaults.items() if isinstance(x, tuple)]:
        text = f"No prior was given for {', '.join(by_default)}: uniform over the model's domain."
        notes.append(Finding("note", text))
    if model.is_physical:
        notes += _distance_against_redshift(ranges)
    return Parameters(
        priors, derivations, ranges, {name: ranges[name] for name in read}, domain, notes
    )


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
