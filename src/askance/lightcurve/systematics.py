"""The systematic error of a light-curve model: fixed, one parameter, or nodes in time."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.errors import InputError, located
from askance.inference.distributions import Prior
from askance.inference.expressions import as_number
from askance.inference.priors import Priors
from askance.lightcurve.bands import canonical_band_name
from askance.lightcurve.systematics_groups import GroupSetting, read_groups, refuse_negative

DEFAULT_SIGMA = 0.3
FREE_SIGMA_NAMES = ("sys_err", "em_syserr")


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """Bands that share one error, which is `parameters[i]` at `times[i]` days."""

    name: str
    bands: tuple[str, ...]
    times: np.ndarray
    parameters: tuple[str, ...]


class CorrelatedGroup(NamedTuple):
    """Errors are correlated within each block of bands. `parameters`: time, wavelength, white."""

    name: str
    blocks: list[tuple[str, ...]]
    parameters: tuple[str, ...]


class Sigma(eqx.Module):
    """The standard deviation of each row: `weights` (names, N) on the named parameters, or on 1."""

    names: tuple[str, ...] = eqx.field(static=True)
    weights: np.ndarray

    def __call__(self, parameters: Mapping[str, ArrayLike]) -> Array:
        return jnp.array([parameters[name] for name in self.names] or [1], float) @ self.weights


@dataclass(frozen=True, eq=False)
class Systematics:
    """The systematic error in magnitudes, bound to rows at `time` in `band`."""

    time: np.ndarray = field(repr=False)
    band: tuple[str, ...] = field(repr=False)
    description: str
    largest: float  # that the priors allow
    fixed_sigma: float | None = None
    parameters: tuple[str, ...] = ()
    priors: dict[str, Prior | float] = field(default_factory=dict)
    groups: tuple[NodeGroup, ...] = ()
    correlated: tuple[CorrelatedGroup, ...] = ()
    notes: tuple[str, ...] = ()
    sigma: Sigma = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.time.shape != (len(self.band),):
            raise InputError(
                f"{len(self.band)} bands do not match times of shape {self.time.shape}."
            )
        if self.groups:
            weights = _node_weights(self.groups, self.time, self.band)
        else:
            weights = np.full((1, len(self.band)), 1.0 if self.parameters else self.fixed_sigma)
        names = tuple(name for group in self.groups for name in group.parameters)
        object.__setattr__(self, "sigma", Sigma(names or self.parameters, weights))

    def at(self, time: np.ndarray, band: Sequence[str]) -> "Systematics":
        """The same nodes and parameters on other rows."""
        return replace(self, time=np.array(time, float), band=tuple(map(str, band)))


def bind_systematics(
    setting: float | Mapping[str, Any] | None,
    priors: Priors,
    time: np.ndarray,
    band: Sequence[str],
    time_range: tuple[float, float] | None,
) -> Systematics:
    """The systematics that a run asks for. Nodes win over `sys_err`, which wins over a number."""
    time, band = np.array(time, float), tuple(map(str, band))
    free = [name for name in FREE_SIGMA_NAMES if name in priors.sampled | priors.fixed]
    if len(free) > 1:
        raise InputError("sys_err and em_syserr are two names for one parameter. Keep one.")
    if isinstance(setting, Mapping):
        notes = [f"The prior on {name} is set aside: the time nodes replace it." for name in free]
        return _bind_nodes(setting, priors, time, band, time_range, notes)
    sigma = DEFAULT_SIGMA if setting is None else as_number(setting, "the systematic error")
    if not 0 <= sigma < math.inf:
        raise InputError(f"the systematic error must be 0 mag or more, and finite, not {sigma:g}.")
    everywhere = "The systematic error, the same at all times and in all bands, is"
    if not free:
        origin = " (the default)" if setting is None else ""
        return Systematics(
            time, band, f"{everywhere} fixed at {sigma:g} mag{origin}.", sigma, sigma
        )
    (name,) = free
    refuse_negative(name, priors.support(name)[0])
    if name in priors.fixed:
        description = f"{everywhere} fixed at {priors.fixed[name]:g} mag by {name}."
    else:
        description = f"{everywhere} sampled as {name}."
    set_aside = f"The fixed systematic error of {sigma:g} mag is set aside: {name} replaces it."
    return Systematics(
        time,
        band,
        description,
        priors.support(name)[1],
        parameters=(name,),
        notes=() if setting is None else (set_aside,),
    )


def _bind_nodes(
    setting: Mapping[str, Any],
    priors: Priors,
    time: np.ndarray,
    band: tuple[str, ...],
    time_range: tuple[float, float] | None,
    notes: list[str],
) -> Systematics:
    if not band:
        raise InputError("there are no data for the systematics to apply to.")
    groups: list[NodeGroup] = []
    node_priors: dict[str, Prior] = {}
    correlated: dict[str, CorrelatedGroup] = {}
    settings: dict[str, Prior | float] = {}
    for group, name, bands in _share_out(read_groups(setting), band, notes):
        with located(group.name):
            times = _default_times(group, time, time_range) if group.times is None else group.times
            names = tuple(f"syserr_{name}_{node + 1}" for node in range(group.nodes))
            if names[0] in node_priors:
                raise InputError(f"two groups both have a parameter {names[0]}. Rename one.")
        groups.append(NodeGroup(name, bands, times, names))
        node_priors |= dict.fromkeys(names, group.prior)
        if group.correlation:
            new = CorrelatedGroup(group.name, [], tuple(group.correlation))
            correlated.setdefault(group.name, new).blocks.append(bands)
            settings |= group.correlation
    settings = node_priors | settings
    overridden = [name for name in settings if name in priors.sampled | priors.fixed]
    for name in overridden:
        refuse_negative(name, priors.support(name)[0])
        notes.append(f"The group's prior for {name} is set aside: the run gives it its own.")
    informed = _node_weights(groups, time, band).sum(axis=1) > 0
    if idle := [name for name, used in zip(node_priors, informed, strict=True) if not used]:
        notes.append(f"No data inform {', '.join(idle)}: the result there repeats the prior.")
    return Systematics(
        time,
        band,
        _describe(groups) + _describe_correlation(list(correlated), len(groups)),
        max(
            priors.support(x)[1] if x in overridden else node_priors[x].maximum for x in node_priors
        ),
        parameters=tuple(settings),
        priors={name: prior for name, prior in settings.items() if name not in overridden},
        groups=tuple(groups),
        correlated=tuple(correlated.values()),
        notes=tuple(notes),
    )


def _node_weights(groups: Sequence[NodeGroup], time: np.ndarray, band: Sequence[str]) -> np.ndarray:
    """The matrix (nodes, rows) that interpolates linearly in time, and holds beyond the ends."""
    group_of = {canonical_band_name(name): group for group in groups for name in group.bands}
    default = groups[0] if groups[0].name == "collective" else None
    owners = {name: group_of.get(canonical_band_name(name), default) for name in set(band)}
    if unserved := sorted(name for name, owner in owners.items() if owner is None):
        raise InputError(f"no group of the systematics has {', '.join(unserved)}.")
    weights = []
    for group in groups:
        is_member = np.array([owners[name] is group for name in band])
        for one_node in np.eye(len(group.times)):
            weights.append(np.interp(time, group.times, one_node) * is_member)
    return np.array(weights)


def _share_out(
    groups: Sequence[GroupSetting], band: Sequence[str], notes: list[str]
) -> list[tuple[GroupSetting, str, tuple[str, ...]]]:
    """Each set of nodes that has data: its settings, its name and its bands."""
    observed = {canonical_band_name(name): name for name in dict.fromkeys(band)}
    listed_in: dict[str, str] = {}
    for group in groups:
        for name in group.filters:
            other = listed_in.setdefault(canonical_band_name(name), group.name)
            if other != group.name:
                raise InputError(f"{name} is in both {other} and {group.name}. Keep it in one.")
    unlisted = tuple(name for canonical, name in observed.items() if canonical not in listed_in)
    shares: list[tuple[GroupSetting, str, tuple[str, ...]]] = []
    for group in groups:
        listed = tuple(observed[c] for c in observed if listed_in.get(c) == group.name)
        notes += [
            f"The systematics group {group.name} lists {name}, which has no data and is skipped."
            + _near_miss(name, unlisted)
            for name in group.filters
            if canonical_band_name(name) not in observed
        ]
        if group.name == "individual":
            shares += [(group, name, (name,)) for name in unlisted]
        elif bands := listed if group.filters else unlisted:
            shares.append((group, group.name, bands))
        else:
            notes.append(f"The systematics group {group.name} has no data and is left out.")
    if unlisted and all(group.filters for group in groups):
        raise InputError(
            f"no group has {', '.join(unlisted)}. List every band of the data under a group's "
            f"`filters`, or add a group called `remaining`. {' '.join(notes)}".strip()
        )
    return shares


def _near_miss(name: str, candidates: Iterable[str]) -> str:
    spelling = {candidate.lower(): candidate for candidate in candidates}
    nearest = difflib.get_close_matches(name.lower(), spelling, n=1)
    return f" The data do have {spelling[nearest[0]]}." if nearest else ""


def _default_times(
    group: GroupSetting, time: np.ndarray, time_range: tuple[float, float] | None
) -> np.ndarray:
    ends = np.array([time.min(), time.max()])
    if time_range is not None:
        ends = np.where(np.isfinite(time_range), time_range, ends)
    times = np.linspace(ends[0], ends[1], group.nodes)
    if not (np.diff(times) > 0).all():
        raise InputError("the data span no time. Give a time_range, or set time_nodes to 1.")
    return times


def _describe(groups: Sequence[NodeGroup]) -> str:
    def nodes(group: NodeGroup) -> str:
        if len(group.times) == 1:
            return "one value at all times"
        return f"{len(group.times)} nodes from {group.times[0]:g} to {group.times[-1]:g} days"

    if groups[0].name == "collective":
        return f"The systematic error, shared by all bands, has {nodes(groups[0])}."
    if all(g.bands == (g.name,) and np.array_equal(g.times, groups[0].times) for g in groups):
        return f"Each band has its own systematic error, with {nodes(groups[0])}."
    parts = (f"{nodes(group)} for {', '.join(group.bands)}" for group in groups)
    return f"The systematic error has {'; '.join(parts)}."


def _describe_correlation(names: Sequence[str], groups: int) -> str:
    where = f" within {', '.join(names)}" if groups > 1 and names != ["individual"] else ""
    return f" It is correlated between nearby points{where}." if names else ""
