"""Strain in the detectors' own frame files, through gwpy."""

import math
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np

from askance.errors import InputError
from askance.gw.data.strain import MAX_SAMPLES, OVER_THE_LIMIT, Strain, choose_channel


def is_frame(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"IGWD"


def read(
    path: Path, detector: str | None, channel: str | None, around: tuple[float, float]
) -> Strain | None:
    import matplotlib

    if not _is_whole(path):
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


def _is_whole(path: Path) -> bool:
    """Whether it ends in a record that begins with its own length. LAL crashes if it does not."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 64, 0))
        tail = file.read()
    return any(
        tail[-length:].startswith(layout)
        for length in range(32, 65)
        for layout in (length.to_bytes(8, "little"), length.to_bytes(8, "big"))
    )
