"""Train the built-in kasen2017:  python recipes/kasen2017.py GRID.h5 [OUT.h5]

GRID.h5 holds the systematic grid of Kasen et al. (2017), rebinned in wavelength; docs/models.md
gives its layout.
"""

import sys
from pathlib import Path

import h5py
import numpy as np

from askance.lightcurve.spectra import SpectralSurrogate
from askance.lightcurve.spectra_training import SpectralGrid, train_spectral_surrogate
from askance.surrogate.training import Axis

AXES = [
    Axis("log10_mej", step=0.2),
    Axis("log10_vej", step=0.16),
    Axis("log10_Xlan", step=0.5, saturates=True),
]
ABOUT = {
    "name": "kasen2017",
    "cite": "Kasen, Metzger, Barnes, Quataert & Ramirez-Ruiz 2017, Nature 551, 80",
    "time_range": [0.2, 14.0],
    "scatter": 0.02,  # the simulations' Monte Carlo noise where they are bright
    "rise": [2.0, 1.2],
    "decline": [-3.0, 2.0],
}
BUILT_IN = Path(__file__).parents[1] / "src/askance/lightcurve/builtin/kasen2017.h5"


def read_grid(path: Path) -> SpectralGrid:
    with h5py.File(path) as file:
        mass, velocity, log_lanthanides = file["parameters"][()].T
        return SpectralGrid(
            parameters=np.column_stack([np.log10(mass), np.log10(velocity), log_lanthanides]),
            times=file["times"][()],
            wavelength_edges=file["wavelength_edges"][()],
            luminosity=file["L_nu"][()].astype(float),
            bolometric=file["L_bol"][()],
        )


def train(grid: SpectralGrid) -> SpectralSurrogate:
    # The first time bin starts at the explosion and is often empty, so the knots skip it.
    return train_spectral_surrogate(grid, AXES, knot_range=(0.15, 23.0), about=ABOUT)


if __name__ == "__main__":
    surrogate = train(read_grid(Path(sys.argv[1])))
    surrogate.save(Path(sys.argv[2]) if len(sys.argv) > 2 else BUILT_IN)
    print(surrogate.about)
