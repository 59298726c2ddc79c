"""What a group of systematics nodes says of light curves: its bands and its correlation."""

import math
from collections.abc import Mapping

from askance.errors import InputError, located
from askance.inference.expressions import quoted
from askance.inference.systematics_groups import (
    Dialect,
    Size,
    read_size,
    refuse_unknown,
)

# NaN stands for a length that is to follow from the data. With a smaller white share, dense data
# pull a fit to where the model's own error is small.
_CORRELATION_DEFAULTS = {"time": math.nan, "wavelength": math.nan, "white": 0.1}


def _read_correlation(name: str, entry: object) -> dict[str, Size]:
    if entry is False:
        return {}
    entry = {} if entry is True else entry
    refuse_unknown(entry, tuple(_CORRELATION_DEFAULTS))
    if not isinstance(entry, Mapping):
        raise InputError("give true, or lengths as in {time: 0.5, wavelength: 0.3}.")
    settings = {}
    for key, default in _CORRELATION_DEFAULTS.items():
        with located(key):
            settings[f"syserr_{name}_{key}"] = read_size(entry[key]) if key in entry else default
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
