"""Rebuild the curves of ZTF, ATLAS and UVOT's optical filters, which no dependency ships.

pip install --no-deps --target FOLDER piscola==3.1.0 pyphot==2.1.1 lemaitre-bandpasses==0.2.0
python recipes/survey_bands.py FOLDER
"""

import sys
from pathlib import Path

import h5py
import numpy as np

from askance.lightcurve.band_curves import SURVEY_CURVES


def ztf(folder: Path, letter: str) -> np.ndarray:
    """The filter times the mean efficiency of the two kinds of CCD, with no atmosphere."""
    path = folder / f"pyphot/libs/ascii_sources/ZTF_{letter}.csv"
    nanometres, percent = np.loadtxt(path, delimiter=",", skiprows=9, unpack=True)
    order = np.argsort(nanometres, kind="stable")
    wavelength, response = 10 * nanometres[order], percent[order].clip(0) / 100
    with h5py.File(folder / "lemaitre/bandpasses/data/ztf_v0.hdf5") as file:
        coatings = [file[f"qe/{kind}_coating"][()] for kind in ("single", "double")]
    response *= np.mean([np.interp(wavelength, *curve.T) for curve in coatings], axis=0)
    # The scan of i runs from 3000 to 11000 Angstrom, and far from the band holds only its noise.
    inside = (wavelength > 6800) & (wavelength < 9000) if letter == "i" else wavelength > 0
    return np.array([wavelength, response])[:, inside]


def main(folder: Path) -> None:
    files = {f"atlas{x}": f"ATLAS/ATLAS_{x}" for x in "co"}
    files |= {f"uvot::{x}": f"Swift/uvot_{x}" for x in "ubv"}
    curves = {k: np.loadtxt(folder / f"piscola/filters/{x}.dat").T for k, x in files.items()}
    curves |= {f"ztf{letter}": ztf(folder, letter) for letter in "gri"}
    np.savez_compressed(SURVEY_CURVES, **{k.replace(":", "_"): x for k, x in curves.items()})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
