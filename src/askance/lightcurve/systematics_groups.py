"""Reading groups of systematics nodes, in the form of fiesta's YAML."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.distributions import Constraint, Prior
from askance.inference.expressions import as_number, constant_value, parse, quoted
from askance.inference.prior_text import LABELS, make_prior, parse_prior

_MOST_NODES = 100
_SOLE_GROUPS = ("collective", "individual")
_UNLISTED_GROUPS = (*_SOLE_GROUPS, "remaining")
_GROUP_KEYS = ("filters", "time_nodes", "time_range", "prior", "params", "correlation")
_CORRELATION_KEYS = ("time", "wavelength", "white")
_WHITE_SHARE = 0.1


class GroupSetting(NamedTuple):
    name: str
    filters: tuple[str, ...]
    nodes: int
    times: np.ndarray | None
    prior: Prior
    correlation: dict[str, Prior | float]  # by parameter; empty for independent errors


def refuse_negative(name: str, minimum: float) -> None:
    if minimum < 0:
        raise InputError(
            f"{name} reaches {minimum:g}, but a standard deviation cannot be negative. "
            "Start it at 0 or above; in place of Normal use TruncatedNormal."
        )


def read_groups(setting: Mapping[str, Any]) -> list[GroupSetting]:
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


def _read_group(name: str, entry: object) -> GroupSetting:
    if not isinstance(entry, Mapping):
        raise InputError(f"expected time_nodes, prior and params below it, not {quoted(entry)}.")
    for key in entry:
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
    with located("correlation"):
        correlation = (
            _read_correlation(name, entry["correlation"]) if "correlation" in entry else {}
        )
    return GroupSetting(name, filters, int(count), times, prior, correlation)


def _read_correlation(name: str, entry: object) -> dict[str, Prior | float]:
    for key in entry if isinstance(entry, Mapping) else ():
        if key not in _CORRELATION_KEYS:
            raise InputError(f"unknown key {quoted(key)}. {suggest(str(key), _CORRELATION_KEYS)}")
    if not isinstance(entry, Mapping) or not {"time", "wavelength"} <= set(entry):
        raise InputError("give lengths in time and wavelength, as in {time: 0.5, wavelength: 0.3}.")
    settings = {}
    for key in _CORRELATION_KEYS:
        with located(key):
            setting = parse_prior(entry.get(key, _WHITE_SHARE))
            if isinstance(setting, Constraint):
                raise InputError("give a number or a prior.")
        settings[f"syserr_{name}_{key}"] = setting
    return settings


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
    refuse_negative(str(prior), prior.minimum)
    return prior


def _unquoted(value: object, key: object) -> object:
    """The number that text such as `"0.3"` or `inf` stands for. Other values pass through."""
    if not isinstance(value, str) or key in LABELS:
        return value
    with located(key):
        return constant_value(parse(value))
