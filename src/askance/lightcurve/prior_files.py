"""Giving the bare names of a `.prior` file to the components that take them."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from askance.errors import InputError, located
from askance.inference.distributions import Constraint
from askance.inference.findings import Finding
from askance.inference.overrides import to_paste
from askance.inference.parameters import Ranges
from askance.inference.prior_text import as_text, narrowed, parse_prior
from askance.lightcurve.components import ComponentSum
from askance.lightcurve.model import LightCurveModel, Rows


def merge_priors(
    from_file: Mapping[str, Any], typed: Mapping[str, Any], model: LightCurveModel, rows: Rows
) -> tuple[dict[str, Any], list[Finding]]:
    """A file's entries under the names that `model` knows, overridden by those `typed`."""
    merged = {**from_file, **typed}
    if not isinstance(model, ComponentSum):
        return merged, []
    with located("priors"):
        entries = {key: parse_prior(x) for key, x in from_file.items() if key not in typed}
    limits = [key for key, x in entries.items() if isinstance(x, Constraint)]
    offered = [key for key in (*merged, *model.defaults()) if isinstance(key, str)]
    with located("model"):
        domain = model.domain(rows, [key for key in dict.fromkeys(offered) if key not in limits])

    bare = {key: x for key, x in entries.items() if key not in limits}
    owners = {key: _owners(key, domain, model.constants()) for key in bare}
    overridden = [key for key in bare if owners[key] and all(x in merged for x in owners[key])]
    owners = {key: x for key, x in owners.items() if key not in overridden}
    _refuse_ambiguous(bare, owners, merged, domain, model.constants())
    moved = {key: x[0] for key, x in owners.items() if len(x) == 1}
    moved |= {key: full for key in limits if (full := _prefixed(key, domain)) != key}

    dropped = [key for key in overridden if key not in domain]
    # An entry under its full name wins, wherever it stands.
    merged = {
        moved.get(key, key): merged.get(moved.get(key, key), x)
        for key, x in merged.items()
        if key not in dropped
    }
    notes = []
    if moved:
        notes.append(f"The prior file's bare names are read as {', '.join(moved.values())}.")
    if dropped:
        notes.append(
            f"The prior file's {', '.join(dropped)}: set aside for the components' own priors."
        )
    return merged, [Finding("note", text) for text in notes]


def _owners(name: str, *known: Collection[str]) -> list[str]:
    """The full names that `name` may stand for, from the first of `known` that has it at all."""
    for names in known:
        owners = [full for full in names if full.partition(".")[2] == name]
        if owners or name in names:
            return owners
    return []


def _refuse_ambiguous(
    entries: Mapping[str, Any],
    owners: Mapping[str, list[str]],
    stated: Collection[str],
    domain: Ranges,
    constants: Mapping[str, float | None],
) -> None:
    """A name that a user's function reads counts as that function's too."""
    ambiguous = [
        name
        for name, full in owners.items()
        if len(full) + (name in domain) > 1 and (name in domain or name not in constants)
    ]
    if not ambiguous:
        return
    overrides = {}
    for name in ambiguous:
        for full in (x for x in owners[name] if x not in stated):
            if full in domain:
                overrides[full] = narrowed(entries[name], domain[full]) or as_text(entries[name])
            else:
                overrides[full] = as_text(constants[full] or 0.0)
    raise InputError(
        f"priors.{ambiguous[0]}: more than one component takes {', '.join(ambiguous)}, and the "
        f"prior file does not say which is meant.\n{to_paste(overrides)}"
    )


def _prefixed(formula: str, domain: Ranges) -> str:
    def full_name(match: re.Match[str]) -> str:
        owners = _owners(match[0], domain)
        return owners[0] if len(owners) == 1 and match[0] not in domain else match[0]

    return re.sub(r"(?<![\w.])[A-Za-z_]\w*(?![\w.:]|\s*\()", full_name, formula)
