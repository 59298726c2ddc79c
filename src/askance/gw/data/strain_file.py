"""Reading strain from files of any kind, which is told from their contents."""

import math
import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import h5py
import numpy as np

from askance.errors import InputError, located
from askance.gw.data.strain import MAX_SAMPLES, OVER_THE_LIMIT, Strain, choose_channel, runs
from askance.gw.data.strain_hdf5 import read_hdf5, series_in
from askance.gw.data.strain_text import opening, read_text, stated_times
from askance.hdf5_file import DAMAGE, open_hdf5

_ALWAYS = (-math.inf, math.inf)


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
            if piece := _read(one, detector, channel, around or _ALWAYS):
                piece = replace(piece, detector=piece.detector or _detector_in(one.name))
                piece.check_detector(detector)
                pieces.append(piece)
    if not pieces:
        with located(paths[0]):
            whole = _read(paths[0], detector, channel, _ALWAYS)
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
    path = Path(path)
    try:
        if (kind := _kind(path)) == "HDF5":
            with open_hdf5(path) as file:
                return bool(series_in(file))
        if kind == "frame":
            return True
        header, _, row, _ = opening(path)
    except DAMAGE:  # an InputError too
        return False
    is_timed = len(row) == 1 or (len(row) == 2 and row[0] > 1e8)
    return stated_times(header) is not None or (is_timed and not abs(row[-1]) > 1e-10)


def describe_strain(path: str | PathLike[str], *, channel: str | None = None) -> str:
    strain = read_strain(path, channel=channel)
    present = np.isfinite(strain.values)
    gaps = strain.start + runs(~present) / strain.sample_rate
    lines = [
        f"Strain in {strain.source} ({_kind(Path(path))})",
        f"Detector: {strain.detector or 'not stated'}",
        f"GPS {strain.start:.6f} to {strain.end:.6f}: {strain.duration:g} s at "
        f"{strain.sample_rate:g} Hz",
        f"Largest value: {np.abs(strain.values[present]).max(initial=0):.3g}",
        f"Gaps: {len(gaps) or 'none'}",
        *(f"  GPS {start:.4f} to {end:.4f}" for start, end in gaps[:10]),
        *(f"The data from GPS {a:.0f} to {b:.0f} {text}." for a, b, text in strain.flags[:10]),
    ]
    return "\n".join(lines)


def _kind(path: Path) -> str:
    try:
        with path.open("rb") as file:
            magic = file.read(4)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}. Check the path.") from None
    return "frame" if magic == b"IGWD" else "HDF5" if h5py.is_hdf5(path) else "text"


def _detector_in(name: str) -> str | None:
    """The detector in a standard file name, such as H-H1_GWOSC_4KHZ_R1-1126259447-32.txt."""
    match = re.match(r"([A-Z])-(\1\d)[_-]", name)
    return match[2] if match else None


def _read(
    path: Path, detector: str | None, channel: str | None, around: tuple[float, float]
) -> Strain | None:
    kind = _kind(path)
    if kind == "HDF5":
        return read_hdf5(path, detector, channel, around)
    if kind == "frame":
        return _read_frame(path, detector, channel, around)
    if channel is not None:
        raise InputError("is text, which has no channels. Remove it from `strain.channels`.")
    return read_text(path).between(*around)


def _read_frame(
    path: Path, detector: str | None, channel: str | None, around: tuple[float, float]
) -> Strain | None:
    import matplotlib

    if not _is_whole_frame(path):
        raise InputError("is a frame that has been cut short. Download it again.")
    # Importing gwpy restyles every figure and changes the filters on warnings.
    with matplotlib.rc_context(), warnings.catch_warnings():
        from gwpy.io import gwf
        from gwpy.timeseries import TimeSeries

    try:
        channel = choose_channel(gwf.get_channel_names(str(path)), detector, channel)
        pieces = []
        for begins, ends in gwf.data_segments([str(path)], channel):
            start = begins + math.floor(np.clip(around[0] - float(begins), 0, 1e8))
            end = min(ends, begins + math.ceil(np.clip(around[1] - float(begins), 0, 1e8)))
            if float(end - start) * 16384 > MAX_SAMPLES:
                raise InputError(OVER_THE_LIMIT)
            if end > start:
                series = TimeSeries.read(str(path), channel, start=start, end=end, format="gwf")
                pieces.append(Strain.of(series))
    except ImportError:
        raise InputError(
            "is a frame file, and gwpy needs a library to read those. Run `pip install lalsuite`, "
            "or give the same data as HDF5."
        ) from None
    except InputError:
        raise
    except (OSError, RuntimeError, ValueError) as error:
        raise InputError(f"is a frame that cannot be read ({error}). Download it again.") from None
    return replace(Strain.join(pieces), source=f"{path.name}, {channel}") if pieces else None


def _is_whole_frame(path: Path) -> bool:
    """Whether it ends in a record that begins with its own length. LAL crashes if it does not."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 64, 0))
        tail = file.read()
    return any(
        tail[-length:].startswith(layout)
        for length in range(32, 65)
        for layout in (length.to_bytes(8, "little"), length.to_bytes(8, "big"))
    )
