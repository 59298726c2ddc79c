"""NMMA's systematics YAML, read as groups of nodes."""

from collections.abc import Mapping
from typing import Any

from askance.errors import InputError, located
from askance.inference.distributions import Constraint
from askance.inference.expressions import quoted
from askance.inference.systematics_groups import (
    NMMA_MODES,
    GroupSetting,
    Size,
    named_prior,
    read_count,
    refuse_negative,
    refuse_unknown,
)
from askance.lightcurve.systematics_groups import LIGHT_CURVES

_BOUNDS = {"min": "minimum", "max": "maximum"}
_SPECIAL_NAMES = ("collective", "individual", "remaining")


def read_nmma_groups(setting: Mapping[str, Any], notes: list[str]) -> list[GroupSetting]:
    """The groups that the mode which is switched on stands for. The other mode is not read."""
    if others := [str(key) for key in setting if key != "config"]:
        raise InputError(f"NMMA's `config` must stand alone. Remove {', '.join(others)}.")
    members: dict[str, tuple[str, ...]]
    with located("config"):
        mode = _mode_in_force(setting["config"])
        with located(mode):
            entry = {key: x for key, x in setting["config"][mode].items() if key != "value"}
            if mode == "withoutTime":
                nodes, members = 1, {"collective": ()}
            else:
                nodes, members = _read_nodes(entry), _read_members(entry.pop("filters", None))
            sizes = {"": (_read_size(entry),) * nodes}
    notes.append(
        f"NMMA's `{mode}` is read as the group{'s' * (len(members) > 1)} {', '.join(members)}."
        + " `null` stands for the bands that it does not list." * ("remaining" in members)
    )
    return [GroupSetting(name, bands, nodes, None, sizes, {}) for name, bands in members.items()]


def _mode_in_force(config: Mapping[str, Any]) -> str:
    refuse_unknown(config, NMMA_MODES)
    for mode, entry in config.items():
        if not (isinstance(entry, Mapping) and isinstance(entry.get("value"), bool)):
            raise InputError(f"{mode}: give it `value: true` or `value: false`.")
    switched_on = [mode for mode, entry in config.items() if entry["value"]]
    if len(switched_on) != 1:
        raise InputError(
            f"exactly one of withTime and withoutTime must have `value: true`, but "
            f"{'both have' if switched_on else 'neither has'}."
        )
    return switched_on[0]


def _read_nodes(entry: dict[str, Any]) -> int:
    if "time_nodes" not in entry:
        raise InputError("the key time_nodes is missing.")
    return read_count(entry.pop("time_nodes"), "time_nodes")


def _read_members(filters: object) -> dict[str, tuple[str, ...]]:
    """Each item is a group: a band, a list of bands, or null for all the others."""
    items = filters if isinstance(filters, list | tuple) else [filters]
    if all(item is None for item in items):
        return {"collective": ()}
    members = {}
    with located("filters"):
        for item in items:
            bands = () if item is None else tuple(dict.fromkeys(LIGHT_CURVES.read_members(item)))
            name = "_".join(bands) or "remaining"
            if item is not None and name in _SPECIAL_NAMES:
                raise InputError(f"expected a band, a list of bands or null, not {quoted(item)}.")
            if name in members:
                raise InputError(f"{item or 'null'} is listed twice. Keep one.")
            members[name] = bands
    return members


def _read_size(entry: dict[str, Any]) -> Size:
    kind = entry.pop("type", None)
    if not isinstance(kind, str):
        raise InputError("name the prior, as in `type: Uniform`, with its arguments beside it.")
    with located("type"):
        size = named_prior(kind, [(_BOUNDS.get(key, key), x) for key, x in entry.items()])
        if isinstance(size, Constraint):
            raise InputError("expected a distribution.")
        refuse_negative(str(size), size if isinstance(size, float) else size.minimum)
    return size
