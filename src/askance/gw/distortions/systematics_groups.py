"""What a group of systematics nodes says of a waveform: its modes and its correlation."""

import re
from collections.abc import Mapping

import numpy as np

from askance.errors import InputError, located
from askance.inference.expressions import quoted
from askance.inference.systematics_groups import (
    Dialect,
    Size,
    read_size,
    refuse_unknown,
)
from askance.surrogate.regression import matern

# A length in dex, and the share of the variance that is independent from node to node.
SMOOTH = {"frequency": 0.5, "white": 0.1}
# The white share bounds the matrix's least eigenvalue, so that its inverse stays accurate.
_CORRELATION_RANGES = {"frequency": (0.01, 100.0), "white": (0.001, 1.0)}
_PUNCTUATION = r"""[\s,;()\[\]'"]"""
_MODE = rf"(\d){_PUNCTUATION}*(\d)(?!\d)"


def mode_name(mode: tuple[int, int]) -> str:
    return f"{mode[0]}{mode[1]}"


def node_correlation(nodes: np.ndarray, frequency: float, white: float) -> np.ndarray:
    """(2 C, 2 C): Matern-3/2 in log10 of frequency, with amplitude and phase independent."""
    smooth = matern(np.abs(np.log10(nodes[:, None] / nodes)) / frequency)
    return np.kron(np.eye(2), (1 - white) * smooth + white * np.eye(len(nodes)))


def _as_text(modes: object) -> str:
    if isinstance(modes, list | tuple | np.ndarray):
        return f"[{', '.join(map(_as_text, modes))}]"
    return str(modes)


def _read_modes(modes: object) -> tuple[str, ...]:
    # Read as text, because YAML cuts [(2,2), (3,3)] at every comma.
    text = _as_text(modes)
    if re.search(r"-\s*\d", text):
        raise InputError("a mode with negative m follows its mirror image. List only positive m.")
    if not re.fullmatch(rf"{_PUNCTUATION}*({_MODE}{_PUNCTUATION}*)+", text, re.ASCII):
        raise InputError(f"expected a list such as [22, 33] or [[2, 2]], not {quoted(modes)}.")
    return tuple(map("".join, re.findall(_MODE, text)))


def _read_correlation(name: str, entry: object) -> dict[str, Size]:
    refuse_unknown(entry, tuple(SMOOTH))
    settings: dict[str, Size] = {}
    for key, value in entry.items() if isinstance(entry, Mapping) else [("frequency", entry)]:
        with located(key):
            number, (low, high) = read_size(value), _CORRELATION_RANGES[key]
            if not (isinstance(number, float) and low <= number <= high):
                meaning = "a share of the variance" if key == "white" else "a length in dex"
                raise InputError(
                    f"give {meaning}, a fixed number from {low:g} to {high:g}, not {number}."
                )
        settings[key] = number
    return settings


WAVEFORMS = Dialect(
    member="mode",
    members_key="modes",
    owner="the model",
    axis="frequency",
    axis_unit="Hz",
    order="a lower and then a higher",
    size_unit="",
    free_names=("sys_err",),
    read_members=_read_modes,
    read_correlation=_read_correlation,
    parts=("amplitude", "phase"),
)
