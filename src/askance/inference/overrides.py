"""Priors that a model cannot follow, and what to write in their place."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from askance.errors import InputError
from askance.inference.distributions import Prior, Uniform
from askance.inference.prior_text import as_text, narrowed

# A constant may be rounded to about three digits: 10 pc is 3.0857e19 cm, and NMMA writes 3.09e19.
_ROUNDING = 2e-3


class Misfit(NamedTuple):
    """`override` is an entry that the model would accept, where there is one to offer."""

    name: str
    reason: str
    override: str | None


def agrees(stated: float, made_with: float) -> bool:
    return math.isclose(stated, made_with, rel_tol=_ROUNDING)


def against_constant(name: str, entry: Prior | float, made_with: float | None) -> Misfit | None:
    """What is wrong, if anything, with `entry` for a setting that is no parameter of the model."""
    if made_with is None:
        if not isinstance(entry, Prior):
            return None
        reason = "it has no effect on the model, so sampling it would only repeat its prior."
        return Misfit(name, reason, f"{float(entry.quantile(0.5)):.3g}")
    if not isinstance(entry, Prior) and agrees(entry, made_with):
        return None
    instead = "cannot vary it" if isinstance(entry, Prior) else f"cannot take {entry:g}"
    return Misfit(
        name, f"the model was made with {made_with:g}, and {instead}.", as_text(made_with)
    )


def against_domain(name: str, entry: Prior | float, domain: tuple[float, float]) -> Misfit:
    """For an `entry` that reaches outside `domain`."""
    span = f"{entry.minimum:g} to {entry.maximum:g}" if isinstance(entry, Prior) else f"{entry:g}"
    reason = (
        f"{span} reaches outside the model's domain, {domain[0]:g} to {domain[1]:g}, and nothing "
        "is extrapolated."
    )
    if override := narrowed(entry, domain):
        return Misfit(name, reason, override)
    if math.isinf(domain[1] - domain[0]):
        return Misfit(name, f"{reason} Choose values within it.", None)
    reason += " It cannot be cut to fit, so choose anew; the override is the whole domain."
    return Misfit(name, reason, narrowed(Uniform(*domain), domain))


def refuse(misfits: Sequence[Misfit]) -> None:
    """One message for them all, so that one edit of the run file is enough."""
    if not misfits:
        return
    name, reason, override = misfits[0]
    if len(misfits) == 1:
        remedy = f" Under `priors`, write `{name}: {override}`." if override else ""
        raise InputError(f"priors.{name}: {reason}{remedy}")
    raise InputError(
        f"priors.{name}: this and {len(misfits) - 1} more do not suit the model.\n"
        + "".join(f"- For {x.name}, {x.reason}\n" for x in misfits)
        + to_paste({x.name: x.override for x in misfits if x.override})
    )


def to_paste(overrides: Mapping[str, str]) -> str:
    lines = "".join(f"\n  {name}: {text}" for name, text in overrides.items())
    return lines and f"Paste these under `priors`, in place of any of the same name:{lines}"
