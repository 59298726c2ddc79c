"""Reading the SXS collaboration's strain files from disk, through its own package."""

import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.gw.waveform.axes import MODES
from askance.gw.waveform.training.simulation import Run, from_modes, heavier_first
from askance.hdf5_file import DAMAGE, check_contents, open_hdf5

# What SXS keeps beside the strain that is wanted: other quantities, and other extrapolations.
_BESIDE = re.compile(r"(.*:)?(Horizons|ExtraWaveforms|rM?Psi4.*|rh_FiniteRadii.*|Strain_(?!N2).*)")
_GROUP = "Extrapolated_N2.dir"


def is_beside_strain(path: Path) -> bool:
    return bool(_BESIDE.fullmatch(path.stem))


def is_sxs(path: Path) -> bool:
    return _layout(path) is not None


def read_sxs(path: Path, junk: float | None) -> Run:
    """The parameters are those at the reference time, where the junk has passed."""
    try:
        import sxs
    except ImportError:
        raise InputError("SXS files need the sxs package: pip install sxs.") from None
    # The catalogue's cache names files as Lev3:Strain_N2.h5 and Lev3:metadata.json.
    prefix = "".join(path.name.rpartition(":")[:2])
    beside = [path.with_name(f"{prefix}metadata.{suffix}") for suffix in ("json", "txt")]
    if not (found := [x for x in beside if x.is_file()]):
        raise InputError(f"its masses and spins should be beside it, in {beside[0].name}.")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if found[0].suffix == ".json":
                metadata = sxs.Metadata.from_json_file(found[0])
            else:
                metadata = sxs.Metadata.from_txt_file(found[0], cache_json=False)
            # Unlike sxs.load, a format's own loader never downloads.
            if layout := _layout(path):
                strain = sxs.handlers.sxs_handler(layout).load(str(path), metadata=metadata)
            else:
                strain = sxs.waveforms.nrar.load(str(path), h5_group=_GROUP)
    except Exception as error:
        raise InputError(f"sxs cannot read it: {' '.join(str(error).split())}") from None
    if strain.data_type not in ("h", "unknown") or strain.frame_type != "inertial":
        raise InputError(f"it holds {strain.data_type} in a {strain.frame_type} frame, not strain.")
    if junk is None:
        junk = max(_entry(metadata, "reference_time", 1)[0] - strain.t[0], 0.0)
    # LAL's modes have the opposite sign.
    data = -strain.ndarray
    modes = {(ell, m): data[:, strain.index(ell, m)] for ell, m in MODES if ell <= strain.ell_max}
    binary, in_plane = _binary(metadata)
    simulation = from_modes(strain.t, modes, junk)
    return Run(str(path), binary, simulation, False, _eccentricity(metadata), in_plane)


def _layout(path: Path) -> str | None:
    """The name of a compressed format, "" for the older plain one, or None if it is neither."""
    try:
        with open_hdf5(path) as file:
            check_contents(file)
            return file.attrs.get("sxs_format", "" if _GROUP in file else None)
    except InputError:
        raise
    except DAMAGE:
        return None


def _entry(metadata: Any, name: str, size: int) -> np.ndarray:
    try:
        values = np.asarray(metadata[name], float).reshape(size)
    except (KeyError, TypeError, ValueError):
        values = np.full(size, np.nan)
    if not np.isfinite(values).all():
        raise InputError(f"its metadata lack {name}.")
    return values


def _binary(metadata: Any) -> tuple[np.ndarray, float]:
    """Also the larger of the spins in the orbit's plane."""
    first, second = (_entry(metadata, f"reference_mass{i}", 1)[0] for i in (1, 2))
    spins = np.array([_entry(metadata, f"reference_dimensionless_spin{i}", 3) for i in (1, 2)])
    axis = _entry(metadata, "reference_orbital_frequency", 3)
    axis = axis / np.linalg.norm(axis)
    in_plane = np.linalg.norm(np.cross(spins, axis), axis=1).max()
    return heavier_first(second / first, *spins @ axis), float(in_plane)


def _eccentricity(metadata: Any) -> float:
    """Some runs give only a bound, as "<1.2e-04", and some nothing: the waveform is checked too."""
    try:
        return float(np.nan_to_num(float(str(metadata.get("reference_eccentricity")).lstrip("<>"))))
    except ValueError:
        return 0.0
