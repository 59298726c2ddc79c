"""The HDF5 spectra of Kasen et al. (2017), a file for each simulation."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np

from askance.errors import InputError
from askance.lightcurve.simulations import hdf5, units
from askance.lightcurve.simulations.axes import edges_about
from askance.lightcurve.simulations.file_names import named_values, usual_names
from askance.lightcurve.simulations.grid import Grid, Options, check_size, seen_from

_CITE = "Kasen, Metzger, Barnes, Quataert & Ramirez-Ruiz 2017, Nature 551, 80"


def recognises(names: Collection[str]) -> bool:
    return "Lnu" in names


def read(path: Path, options: Options) -> Grid:
    notes: list[str] = []
    with hdf5.opened(path) as file:
        shape = hdf5.dataset(file, "Lnu").shape
        time, nu = hdf5.numbers(file, "time"), hdf5.numbers(file, "nu")
        mu = hdf5.numbers(file, "mu") if shape[2:] else np.ones(1)
    if {time.ndim, nu.ndim, mu.ndim} != {1} or shape != (len(time), len(nu), len(mu))[
        : max(len(shape), 2)
    ]:
        raise InputError(
            f"`Lnu` has shape {shape}, but `time`, `nu` and `mu` have {time.size}, {nu.size} and "
            f"{mu.size} values."
        )
    check_size(1, len(time), len(nu) * len(mu))
    if len(mu) > 1:
        notes.append("Lnu is read as the isotropic equivalent at each mu = cos(theta).")

    stated = partial(units.stated, options, notes)

    edges = edges_about(units.in_angstrom(nu, stated("wavelengths", "Hz")))
    convert = units.to_flux("L_nu", stated("flux", "erg/s/Hz"))

    def read_rows(rows: np.ndarray) -> np.ndarray:
        luminosity = hdf5.take(path, "Lnu", np.arange(len(time)))
        return convert(np.atleast_3d(luminosity).transpose(2, 0, 1)[rows])

    return Grid(
        str(path),
        *seen_from(str(path), named_values(path, options), mu),
        units.in_days(time, stated("times", "s")),
        read_rows,
        wavelength_edges=edges,
        usual=usual_names(path, options),
        cite=_CITE if path.name.startswith("knova_") else "",
        notes=tuple(notes),
    )
