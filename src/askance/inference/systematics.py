"""Which setting of the systematics is in force, what each group covers, and the nodes' priors."""

import difflib
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from askance.errors import InputError
from askance.inference.expressions import as_number
from askance.inference.priors import Priors
from askance.inference.systematics_groups import Dialect, GroupSetting, Size, refuse_negative


class Choice(NamedTuple):
    """At most one of `groups`, `free` and `number` is set. With none, a default applies."""

    groups: Mapping[str, Any] | None = None
    free: str | None = None
    number: float | None = None
    unused: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


class Share(NamedTuple):
    """One set of nodes, and the members that it serves."""

    setting: GroupSetting
    name: str
    members: tuple[str, ...]


def choose(setting: float | Mapping[str, Any] | None, priors: Priors, dialect: Dialect) -> Choice:
    """Nodes win over `sys_err`, which wins over a number."""
    free = tuple(name for name in dialect.free_names if name in priors.sampled | priors.fixed)
    if len(free) > 1:
        raise InputError(f"{' and '.join(free)} are two names for one parameter. Keep one.")
    if isinstance(setting, Mapping):
        notes = (
            f"The prior on {x} is set aside: the {dialect.axis} nodes replace it." for x in free
        )
        return Choice(groups=setting, unused=free, notes=tuple(notes))
    number = None if setting is None else as_number(setting, "the systematic error")
    unit = f" {dialect.size_unit}".rstrip()
    if number is not None and not 0 <= number < math.inf:
        raise InputError(
            f"the systematic error must be 0{unit} or more, and finite, not {number:g}."
        )
    if not free:
        return Choice(number=number)
    (name,) = free
    refuse_negative(name, priors.support(name)[0])
    if number is None:
        return Choice(free=name)
    note = f"The fixed systematic error of {number:g}{unit} is set aside: {name} replaces it."
    return Choice(free=name, notes=(note,))


def share_out(
    groups: Sequence[GroupSetting],
    members: Sequence[str],
    dialect: Dialect,
    notes: list[str],
    canonical: Callable[[str], str] = str,
) -> list[Share]:
    """Each set of nodes that serves any of `members`. `canonical` makes spellings match."""
    present = {canonical(name): name for name in dict.fromkeys(members)}
    listed_in: dict[str, str] = {}
    for group in groups:
        for name in group.members:
            other = listed_in.setdefault(canonical(name), group.name)
            if other != group.name:
                raise InputError(f"{name} is in both {other} and {group.name}. Keep it in one.")
    unlisted = tuple(name for key, name in present.items() if key not in listed_in)
    shares: list[Share] = []
    for group in groups:
        listed = tuple(present[key] for key in present if listed_in.get(key) == group.name)
        notes += [
            f"The systematics group {group.name} lists {name}, which has no data and is skipped."
            + _near_miss(name, unlisted)
            for name in group.members
            if canonical(name) not in present
        ]
        if group.name == "individual":
            shares += [Share(group, name, (name,)) for name in unlisted]
        elif served := listed if group.members else unlisted:
            shares.append(Share(group, group.name, served))
        else:
            notes.append(f"The systematics group {group.name} has no data and is left out.")
    if unlisted and all(group.members for group in groups):
        raise InputError(
            f"no group has {', '.join(unlisted)}. List every {dialect.member} of {dialect.owner} "
            f"under a group's `{dialect.members_key}`, or add a group called `remaining`. "
            f"{' '.join(notes)}".strip()
        )
    return shares


def add_parameters(known: dict[str, Size], new: Mapping[str, Size]) -> None:
    if repeated := [name for name in new if name in known]:
        raise InputError(f"two groups both have a parameter {repeated[0]}. Rename one.")
    known |= new


def not_overridden(sizes: Mapping[str, Size], priors: Priors, notes: list[str]) -> dict[str, Size]:
    """Those of the groups' `sizes` for which the run's `priors` have nothing of their own."""
    stated = priors.sampled | priors.fixed
    for name in sizes:
        if name in stated:
            refuse_negative(name, priors.support(name)[0])
            notes.append(f"The group's prior for {name} is set aside: the run gives it its own.")
    return {name: size for name, size in sizes.items() if name not in stated}


def support(name: str, defaults: Mapping[str, Size], priors: Priors) -> tuple[float, float]:
    """The least and greatest value of a size, given what `not_overridden` returned."""
    if name not in defaults:
        return priors.support(name)
    size = defaults[name]
    return (size, size) if isinstance(size, float) else (size.minimum, size.maximum)


def _near_miss(name: str, candidates: Iterable[str]) -> str:
    spelling = {candidate.lower(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(name.lower(), spelling, n=1)
    return f" The data do have {spelling[nearest[0]]}." if nearest else ""
