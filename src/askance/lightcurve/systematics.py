"""The systematic error of a light-curve model: fixed, one parameter, or nodes in time."""

import difflib
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.errors import InputError, located, suggest
from askance.inference.distributions import Prior
from askance.inference.expressions import as_number, constant_value, parse, quoted
from askance.inference.prior_text import LABELS, make_prior, parse_prior
from askance.inference.priors import Priors
from askance.lightcurve.bands import canonical_band_name

DEFAULT_SIGMA = 0.3
FREE_SIGMA_NAMES = ("sys_err", "em_syserr")
_MOST_NODES = 100
_SOLE_GROUPS = ("collective", "individual")
_UNLISTED_GROUPS = (*_SOLE_GROUPS, "remaining")
_GROUP_KEYS = ("filters", "time_nodes", "time_range", "prior", "params")


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """Bands that share one error, which is `parameters[i]` at `times[i]` days."""

    name: str
    bands: tuple[str, ...]
    times: np.ndarray
    parameters: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Systematics:
    """The systematic error in magnitudes, bound to rows at `time` in `band`."""

    time: np.ndarray = field(repr=False)
    band: tuple[str, ...] = field(repr=False)
    description: str
    fixed_sigma: float | None = None
    parameters: tuple[str, ...] = ()
    priors: dict[str, Prior] = field(default_factory=dict)
    groups: tuple[NodeGroup, ...] = ()
    notes: tuple[str, ...] = ()
    _weights: np.ndarray = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.time.shape != (len(self.band),):
            raise InputError(
                f"{len(self.band)} bands do not match times of shape {self.time.shape}."
            )
        weights = _node_weights(self.groups, self.time, self.band) if self.groups else None
        object.__setattr__(self, "_weights", weights)

    def sigma(self, parameters: Mapping[str, ArrayLike]) -> Array:
        """The standard deviation of each row, of shape (N,), for scalar `parameters`."""
        values = [jnp.asarray(parameters[name], float) for name in self.parameters]
        if self.groups:
            return jnp.stack(values) @ self._weights
        return jnp.full(self.time.shape, values[0] if values else float(self.fixed_sigma or 0))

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
        return Systematics(time, band, f"{everywhere} fixed at {sigma:g} mag{origin}.", sigma)
    (name,) = free
    _refuse_negative(name, priors.support(name)[0])
    if name in priors.fixed:
        description = f"{everywhere} fixed at {priors.fixed[name]:g} mag by {name}."
    else:
        description = f"{everywhere} sampled as {name}."
    set_aside = f"The fixed systematic error of {sigma:g} mag is set aside: {name} replaces it."
    return Systematics(
        time, band, description, parameters=(name,), notes=() if setting is None else (set_aside,)
    )


class _GroupSetting(NamedTuple):
    name: str
    filters: tuple[str, ...]
    nodes: int
    times: np.ndarray | None
    prior: Prior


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
    for group, name, bands in _share_out(_read_groups(setting), band, notes):
        with located(group.name):
            times = _default_times(group, time, time_range) if group.times is None else group.times
            names = tuple(f"syserr_{name}_{node + 1}" for node in range(group.nodes))
            if names[0] in node_priors:
                raise InputError(f"two groups both have a parameter {names[0]}. Rename one.")
        groups.append(NodeGroup(name, bands, times, names))
        node_priors |= dict.fromkeys(names, group.prior)
    overridden = [name for name in node_priors if name in priors.sampled | priors.fixed]
    for name in overridden:
        _refuse_negative(name, priors.support(name)[0])
        notes.append(f"The group's prior for {name} is set aside: the run gives it its own.")
    informed = _node_weights(groups, time, band).sum(axis=1) > 0
    if idle := [name for name, used in zip(node_priors, informed, strict=True) if not used]:
        notes.append(f"No data inform {', '.join(idle)}: the result there repeats the prior.")
    return Systematics(
        time,
        band,
        _describe(groups),
        parameters=tuple(node_priors),
        priors={name: prior for name, prior in node_priors.items() if name not in overridden},
        groups=tuple(groups),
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
    groups: Sequence[_GroupSetting], band: Sequence[str], notes: list[str]
) -> list[tuple[_GroupSetting, str, tuple[str, ...]]]:
    """Each set of nodes that has data: its settings, its name and its bands."""
    observed = {canonical_band_name(name): name for name in dict.fromkeys(band)}
    listed_in: dict[str, str] = {}
    for group in groups:
        for name in group.filters:
            other = listed_in.setdefault(canonical_band_name(name), group.name)
            if other != group.name:
                raise InputError(f"{name} is in both {other} and {group.name}. Keep it in one.")
    unlisted = tuple(name for canonical, name in observed.items() if canonical not in listed_in)
    shares: list[tuple[_GroupSetting, str, tuple[str, ...]]] = []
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
    group: _GroupSetting, time: np.ndarray, time_range: tuple[float, float] | None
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


def _refuse_negative(name: str, minimum: float) -> None:
    if minimum < 0:
        raise InputError(
            f"{name} reaches {minimum:g}, but a standard deviation cannot be negative. "
            "Start it at 0 or above; in place of Normal use TruncatedNormal."
        )


def _read_groups(setting: Mapping[str, Any]) -> list[_GroupSetting]:
    config = setting.get("config")
    if isinstance(config, Mapping) and {"withTime", "withoutTime"} & set(config):
        raise InputError(
            "NMMA's systematics format (`config:`) is not supported. "
            "Write it as `collective`, `individual`, or named groups with `filters`."
        )
    if not setting or any(key in _GROUP_KEYS for key in setting):
        raise InputError("expected `collective`, `individual` or named groups at the top level.")
    groups = []
    for name, entry in setting.items():
        if name in _SOLE_GROUPS and len(setting) > 1:
            raise InputError(f"`{name}` covers every band, so it must be the only group.")
        with located(name):
            groups.append(_read_group(str(name), entry))
    if len({group.name for group in groups}) < len(groups):
        raise InputError("two groups have the same name. Rename one.")
    return groups


def _read_group(name: str, entry: object) -> _GroupSetting:
    if not isinstance(entry, Mapping):
        raise InputError(f"expected time_nodes, prior and params below it, not {quoted(entry)}.")
    for key in entry:
        if key == "correlation":
            raise InputError("`correlation` is not supported: systematic errors are independent.")
        if key not in _GROUP_KEYS:
            raise InputError(f"unknown key {quoted(key)}. {suggest(str(key), _GROUP_KEYS)}")
        if entry[key] is None:
            raise InputError(f"{key} is empty. Give it a value, or remove it.")
    for key in ("time_nodes", "prior"):
        if key not in entry:
            raise InputError(f"the key {key} is missing.")
    count = as_number(_unquoted(entry["time_nodes"], "time_nodes"), "time_nodes")
    if not (1 <= count <= _MOST_NODES and count.is_integer()):
        raise InputError(
            f"time_nodes must be a whole number from 1 to {_MOST_NODES}, not {count:g}."
        )
    with located("filters"):
        filters = _read_filters(name, entry.get("filters"))
    with located("time_range"):
        times = _read_times(entry.get("time_range"), int(count))
    with located("prior"):
        prior = _read_prior(entry["prior"], entry.get("params"))
    return _GroupSetting(name, filters, int(count), times, prior)


def _read_filters(name: str, filters: object) -> tuple[str, ...]:
    if name in _UNLISTED_GROUPS:
        if filters is not None:
            raise InputError(f"`{name}` takes no list of bands. Remove it, or rename the group.")
        return ()
    if not filters:
        raise InputError(
            "a named group must list its bands, unless it has one of the special names. "
            + suggest(name, _UNLISTED_GROUPS)
        )
    names = [filters] if isinstance(filters, str) and len(filters.split()) == 1 else filters
    if not isinstance(names, list | tuple) or not all(
        isinstance(band, str) and band.strip() and "," not in band for band in names
    ):
        raise InputError(f"expected a list such as [sdssg, sdssr], not {quoted(filters)}.")
    return tuple(dict.fromkeys(names))


def _read_times(text: object, count: int) -> np.ndarray | None:
    if text is None:
        return None
    try:
        spacing, *ends = str(text).split()
        first, last = map(float, ends)
    except ValueError:
        raise InputError(
            f"expected `linear A B` or `log A B`, in days, not {quoted(text)}."
        ) from None
    if spacing not in ("linear", "log"):
        raise InputError(f"unknown spacing {spacing!r}. {suggest(spacing, ['linear', 'log'])}")
    if not 0 < last - first < math.inf:
        raise InputError(f"give an earlier and then a later finite time, not {first} and {last}.")
    if spacing == "log" and first <= 0:
        raise InputError(f"a log range must start above 0 days, not at {first:g}.")
    times = (np.geomspace if spacing == "log" else np.linspace)(first, last, count)
    if not (np.diff(times) > 0).all():
        raise InputError(f"the range is too short for {count} nodes.")
    return times


def _read_prior(kind: object, params: object) -> Prior:
    if params is None and not (isinstance(kind, str) and kind.isidentifier()):
        prior = parse_prior(kind)
    elif not isinstance(params, Mapping):
        raise InputError(f"{kind} needs its arguments under params, as in {{xmin: 0.1, xmax: 2}}.")
    elif "(" in str(kind):
        raise InputError("give the arguments in brackets or under params, not both.")
    else:
        named = [(str(key), _unquoted(value, key)) for key, value in params.items()]
        prior = make_prior(str(kind), (), named)
    if not isinstance(prior, Prior):
        raise InputError("expected a distribution. To fix a node, give it a number under priors.")
    _refuse_negative(str(prior), prior.minimum)
    return prior


def _unquoted(value: object, key: object) -> object:
    """The number that text such as `"0.3"` or `inf` stands for. Other values pass through."""
    if not isinstance(value, str) or key in LABELS:
        return value
    with located(key):
        return constant_value(parse(value))
