"""Reading strain from files of any kind, which is told from their contents."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from askance.errors import InputError, located
from askance.gw.data import strain_frame, strain_hdf5, strain_text
from askance.gw.data.strain import Strain, runs
from askance.hdf5_file import DAMAGE

_ALWAYS = (-math.inf, math.inf)


class Format(NamedTuple):
    """`read(path, detector, channel, around)` gives None if no data lie at those times."""

    name: str
    recognises: Callable[[Path], bool]
    holds_strain: Callable[[Path], bool]
    read: Callable[[Path, str | None, str | None, tuple[float, float]], Strain | None]


FORMATS = (
    Format("frame", strain_frame.is_frame, strain_frame.is_frame, strain_frame.read),
    Format("HDF5", h5py.is_hdf5, strain_hdf5.holds_strain, strain_hdf5.read),
    Format("text", lambda path: True, strain_text.holds_strain, strain_text.read),
)


def read_strain(
    path: str | PathLike[str] | Sequence[str | PathLike[str]],
    detector: str | None = None,
    *,
    channel: str | None = None,
    around: tuple[float, float] | None = None,
) -> Strain:
    """One detector's strain from a file or several, keeping only the GPS times `around`."""
    paths = [Path(path)] if isinstance(path, str | PathLike) else [Path(one) for one in path]
    if not paths:
        raise InputError("the list of files is empty.")
    pieces = []
    for one in paths:
        with located(one):
            if piece := _format_of(one).read(one, detector, channel, around or _ALWAYS):
                piece = replace(piece, detector=piece.detector or _detector_in(one.name))
                piece.check_detector(detector)
                pieces.append(piece)
    if not pieces:
        with located(paths[0]):
            whole = _format_of(paths[0]).read(paths[0], detector, channel, _ALWAYS)
            if whole is None or around is None:
                raise InputError("holds no samples.")
            raise InputError(
                f"runs from GPS {whole.start:.0f} to {whole.end:.0f}, and no file has data between "
                f"{around[0]:.0f} and {around[1]:.0f}: the trigger is outside the files. Check "
                "`strain.trigger_time`, and that the files are this event's."
            )
    return Strain.join(pieces)


def is_strain_file(path: str | PathLike[str]) -> bool:
    """Whether the file is meant as strain, even if it then proves unusable."""
    try:
        return _format_of(Path(path)).holds_strain(Path(path))
    except DAMAGE:  # an InputError too
        return False


def describe_strain(path: str | PathLike[str], *, channel: str | None = None) -> str:
    strain = read_strain(path, channel=channel)
    present = np.isfinite(strain.values)
    gaps = strain.start + runs(~present) / strain.sample_rate
    lines = [
        f"Strain in {strain.source} ({_format_of(Path(path)).name})",
        f"Detector: {strain.detector or 'not stated'}",
        f"GPS {strain.start:.6f} to {strain.end:.6f}: {strain.duration:g} s at "
        f"{strain.sample_rate:g} Hz",
        f"Largest value: {np.abs(strain.values[present]).max(initial=0):.3g}",
        f"Gaps: {len(gaps) or 'none'}",
        *(f"  GPS {start:.4f} to {end:.4f}" for start, end in gaps[:10]),
        *(f"The data from GPS {a:.0f} to {b:.0f} {text}." for a, b, text in strain.flags[:10]),
    ]
    return "\n".join(lines)


def _format_of(path: Path) -> Format:
    try:
        return next(form for form in FORMATS if form.recognises(path))
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the path.") from None


def _detector_in(name: str) -> str | None:
    """The detector in a standard file name, such as H-H1_GWOSC_4KHZ_R1-1126259447-32.txt."""
    match = re.match(r"([A-Z])-(\1\d)[_-]", name)
    return match[2] if match else None
