"""Reading groups of systematics nodes, in the form of fiesta's YAML."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.distributions import Constraint, Prior
from askance.inference.expressions import as_number, constant_value, parse, quoted
from askance.inference.prior_text import LABELS, make_prior, parse_prior

NMMA_MODES = ("withTime", "withoutTime")
_MOST_NODES = 100
_SOLE_GROUPS = ("collective", "individual")
_UNLISTED_GROUPS = (*_SOLE_GROUPS, "remaining")

Size = Prior | float


class Dialect(NamedTuple):
    """What differs between kinds of data: the words, and how members and correlations are read."""

    member: str  # what a group holds
    members_key: str
    owner: str  # what has the members
    axis: str  # what the nodes lie along
    axis_unit: str
    order: str  # of a range's ends
    size_unit: str
    free_names: tuple[str, ...]
    read_members: Callable[[object], tuple[str, ...]]
    read_correlation: Callable[[str, object], dict[str, Size]]
    parts: tuple[str, ...] = ()  # of the error, which may be sized apart; they also allow `size`

    @property
    def group_keys(self) -> tuple[str, ...]:
        nodes = f"{self.axis}_nodes", f"{self.axis}_range"
        sizes = ("size", *self.parts) if self.parts else ()
        return (self.members_key, *nodes, "prior", "params", "correlation", *sizes)


class GroupSetting(NamedTuple):
    """`sizes` has one for each node, under each part's name, or under "" for the whole error."""

    name: str
    members: tuple[str, ...]
    nodes: int
    positions: np.ndarray | None
    sizes: dict[str, tuple[Size, ...]]
    correlation: dict[str, Size]  # empty where none is stated

    def parameters(self, name: str, part: str = "") -> dict[str, Size]:
        """The nodes' parameters, for the set of nodes called `name`."""
        stem = f"syserr_{name}_{part}" if part else f"syserr_{name}"
        return {f"{stem}_{node}": size for node, size in enumerate(self.sizes[part], 1)}


def refuse_negative(name: str, minimum: float) -> None:
    if minimum < 0:
        raise InputError(
            f"{name} reaches {minimum:g}, but a standard deviation cannot be negative. "
            "Start it at 0 or above; in place of Normal use TruncatedNormal."
        )


def refuse_unknown(entry: object, keys: Sequence[str]) -> None:
    for key in entry if isinstance(entry, Mapping) else ():
        if key not in keys:
            raise InputError(f"unknown key {quoted(key)}. {suggest(str(key), keys)}")


def read_size(entry: object) -> Size:
    size = parse_prior(entry)
    if isinstance(size, Constraint):
        raise InputError("give a number or a prior.")
    return size


def read_count(entry: object, key: str) -> int:
    count = as_number(_unquoted(entry, key), key)
    if not (1 <= count <= _MOST_NODES and count.is_integer()):
        raise InputError(f"{key} must be a whole number from 1 to {_MOST_NODES}, not {count:g}.")
    return int(count)


def named_prior(kind: str, arguments: Iterable[tuple[object, object]]) -> Size | Constraint:
    return make_prior(kind, (), [(str(key), _unquoted(x, key)) for key, x in arguments])


def is_nmma(setting: Mapping[str, Any]) -> bool:
    config = setting.get("config")
    return isinstance(config, Mapping) and any(mode in config for mode in NMMA_MODES)


def read_groups(setting: Mapping[str, Any], dialect: Dialect) -> list[GroupSetting]:
    if is_nmma(setting):
        raise InputError(
            "NMMA's format (`config`) gives errors in magnitudes, for light curves only. Write "
            f"`collective`, `individual`, or named groups with `{dialect.members_key}`."
        )
    if not setting or any(key in dialect.group_keys for key in setting):
        raise InputError("expected `collective`, `individual` or named groups at the top level.")
    groups = []
    for name, entry in setting.items():
        if name in _SOLE_GROUPS and len(setting) > 1:
            raise InputError(
                f"`{name}` covers every {dialect.member}, so it must be the only group."
            )
        with located(name):
            groups.append(_read_group(str(name), entry, dialect))
    if len({group.name for group in groups}) < len(groups):
        raise InputError("two groups have the same name. Rename one.")
    return groups


def _read_group(name: str, entry: object, dialect: Dialect) -> GroupSetting:
    nodes_key, range_key = f"{dialect.axis}_nodes", f"{dialect.axis}_range"
    if not isinstance(entry, Mapping):
        raise InputError(f"expected {nodes_key}, prior and params below it, not {quoted(entry)}.")
    for key, value in entry.items():
        refuse_unknown({key: value}, dialect.group_keys)
        if value is None:
            raise InputError(f"{key} is empty. Give it a value, or remove it.")
    for key in (nodes_key,) if dialect.parts else (nodes_key, "prior"):
        if key not in entry:
            raise InputError(f"the key {key} is missing.")
    count = read_count(entry[nodes_key], nodes_key)
    with located(dialect.members_key):
        members = _read_members(name, entry.get(dialect.members_key), dialect)
    with located(range_key):
        positions = _read_positions(entry.get(range_key), count, dialect)
    sizes = _read_sizes(entry, count, dialect.parts)
    with located("correlation"):
        is_stated = "correlation" in entry
        correlation = dialect.read_correlation(name, entry["correlation"]) if is_stated else {}
    return GroupSetting(name, members, count, positions, sizes, correlation)


def _read_members(name: str, members: object, dialect: Dialect) -> tuple[str, ...]:
    if name in _UNLISTED_GROUPS:
        if members is not None:
            raise InputError(
                f"`{name}` takes no list of {dialect.member}s. Remove it, or rename the group."
            )
        return ()
    if not members:
        raise InputError(
            f"a named group must list its {dialect.member}s, unless it has one of the special "
            f"names. {suggest(name, _UNLISTED_GROUPS)}"
        )
    return tuple(dict.fromkeys(dialect.read_members(members)))


def _read_positions(text: object, count: int, dialect: Dialect) -> np.ndarray | None:
    if text is None:
        return None
    try:
        spacing, *ends = str(text).split()
        first, last = map(float, ends)
    except ValueError:
        raise InputError(
            f"expected `linear A B` or `log A B`, in {dialect.axis_unit}, not {quoted(text)}."
        ) from None
    if spacing not in ("linear", "log"):
        raise InputError(f"unknown spacing {spacing!r}. {suggest(spacing, ['linear', 'log'])}")
    if not 0 < last - first < math.inf:
        raise InputError(f"give {dialect.order} finite {dialect.axis}, not {first} and {last}.")
    if spacing == "log" and first <= 0:
        raise InputError(f"a log range must start above 0 {dialect.axis_unit}, not at {first:g}.")
    positions = (np.geomspace if spacing == "log" else np.linspace)(first, last, count)
    if not (np.diff(positions) > 0).all():
        raise InputError(f"the range is too short for {count} nodes.")
    return positions


def _read_sizes(entry: Mapping, count: int, parts: tuple[str, ...]) -> dict[str, tuple[Size, ...]]:
    given = tuple(key for key in ("prior", "params", "size", *parts) if key in entry)
    if given in (("prior",), ("prior", "params")):
        with located("prior"):
            return {"": (_read_prior(entry["prior"], entry.get("params")),) * count}
    if given not in (("size",), parts):
        raise InputError(
            f"give the error's size in one way: `size`, `prior` (with its `params`), or both "
            f"`{'` and `'.join(parts)}`. The group has {', '.join(given) or 'none of them'}."
        )
    sizes = {}
    for key in given:
        with located(key):
            sizes["" if key == "size" else key] = _read_by_node(entry[key], count)
    return sizes


def _read_by_node(entry: object, count: int) -> tuple[Size, ...]:
    if isinstance(entry, Mapping):
        refuse_unknown(entry, ("prior", "params"))
        if "prior" not in entry:
            raise InputError("the key prior is missing.")
        return (_read_prior(entry["prior"], entry.get("params")),) * count
    listed = entry if isinstance(entry, list | tuple | np.ndarray) else [entry] * count
    if len(listed) != count:
        raise InputError(f"give one size, or one for each of the {count} nodes, not {len(listed)}.")
    sizes = tuple(map(read_size, listed))
    for size in sizes:
        refuse_negative("the size", size.minimum if isinstance(size, Prior) else size)
    return sizes


def _read_prior(kind: object, params: object) -> Prior:
    if params is None and not (isinstance(kind, str) and kind.isidentifier()):
        prior = parse_prior(kind)
    elif not isinstance(params, Mapping):
        raise InputError(f"{kind} needs its arguments under params, as in {{xmin: 0.1, xmax: 2}}.")
    elif "(" in str(kind):
        raise InputError("give the arguments in brackets or under params, not both.")
    else:
        prior = named_prior(str(kind), params.items())
    if not isinstance(prior, Prior):
        raise InputError("expected a distribution. To fix a node, give it a number under priors.")
    refuse_negative(str(prior), prior.minimum)
    return prior


def _unquoted(value: object, key: object) -> object:
    """The number that text such as `"0.3"` or `inf` stands for. Other values pass through."""
    if not isinstance(value, str) or key in LABELS:
        return value
    with located(key):
        return constant_value(parse(value))
