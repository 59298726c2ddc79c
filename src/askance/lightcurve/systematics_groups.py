"""What a group of systematics nodes says of light curves: its bands and its correlation."""

from collections.abc import Mapping

from askance.errors import InputError, located
from askance.inference.expressions import quoted
from askance.inference.systematics_groups import (
    WHITE_SHARE,
    Dialect,
    Size,
    read_size,
    refuse_unknown,
)

_CORRELATION_KEYS = ("time", "wavelength", "white")


def _read_correlation(name: str, entry: object) -> dict[str, Size]:
    refuse_unknown(entry, _CORRELATION_KEYS)
    if not isinstance(entry, Mapping) or not {"time", "wavelength"} <= set(entry):
        raise InputError("give lengths in time and wavelength, as in {time: 0.5, wavelength: 0.3}.")
    settings = {}
    for key in _CORRELATION_KEYS:
        with located(key):
            settings[f"syserr_{name}_{key}"] = read_size(entry.get(key, WHITE_SHARE))
    return settings


def _read_filters(filters: object) -> tuple[str, ...]:
    names = [filters] if isinstance(filters, str) and len(filters.split()) == 1 else filters
    if not isinstance(names, list | tuple) or not all(
        isinstance(band, str) and band.strip() and "," not in band for band in names
    ):
        raise InputError(f"expected a list such as [sdssg, sdssr], not {quoted(filters)}.")
    return tuple(names)


LIGHT_CURVES = Dialect(
    member="band",
    members_key="filters",
    owner="the data",
    axis="time",
    axis_unit="days",
    order="an earlier and then a later",
    size_unit="mag",
    free_names=("sys_err", "em_syserr"),
    read_members=_read_filters,
    read_correlation=_read_correlation,
)
