"""Refusing rows that are no measurement."""

from typing import TYPE_CHECKING

import numpy as np

from askance.errors import InputError
from askance.lightcurve.photometry_times import JD_MINUS_MJD, LARGEST_MJD

if TYPE_CHECKING:
    from askance.lightcurve.photometry import Photometry

# Catalogues write 99 and 9.99 where they have no value.
PLACEHOLDER_MAG = 90.0
PLACEHOLDER_MAG_ERROR = 9.0


def check_rows(data: "Photometry", mark_limit: str) -> None:
    def refuse(bad: np.ndarray, values: np.ndarray, message: str) -> None:
        if bad.any():
            raise InputError(f"{data.lines(bad)}: {message.format(values[bad][0].item())}")

    mag, error, flux, noise = data.mag, data.mag_error, data.flux_ujy, data.flux_error_ujy
    has_mag, limit, sigma = ~np.isnan(mag), data.is_limit, data.limit_sigma
    refuse(
        ~(np.abs(data.mjd) < LARGEST_MJD),
        data.mjd,
        f"the time {{}} is not an MJD. From a Julian date, subtract {JD_MINUS_MJD}.",
    )
    refuse(has_mag & data.is_flux, mag, "there is both a magnitude ({}) and a flux. Give one.")
    refuse(
        ~has_mag & ~data.is_flux,
        mag,
        "there is no magnitude and no flux. Give one, or remove the row.",
    )
    refuse(
        mag >= PLACEHOLDER_MAG,
        mag,
        "the magnitude {} is a placeholder. Give the limiting magnitude, with the error inf or "
        "under limiting_mag, or remove the row.",
    )
    refuse(
        mag <= 0,
        mag,
        "the magnitude {} is a placeholder, an absolute magnitude or a negative flux. Give an "
        "apparent AB magnitude, or the flux as flux_ujy, or remove the row.",
    )
    refuse((error < 0) & ~limit, error, f"the magnitude error {{}} is negative. {mark_limit}")
    refuse((noise < 0) & ~limit, noise, f"the flux error {{}} is negative. {mark_limit}")
    refuse(
        has_mag & ~limit & np.isnan(error), mag, f"the magnitude {{}} has no error. {mark_limit}"
    )
    refuse(
        has_mag & ~limit & _is_placeholder(error),
        error,
        f"the magnitude error {{}} is no measurement. {mark_limit}",
    )
    refuse(np.isinf(flux), flux, "the flux is {}. Give a finite flux, or remove the row.")
    refuse(
        data.is_flux & ~limit & ~(noise > 0),
        flux,
        f"the flux {{}} needs an error above zero. {mark_limit}",
    )
    refuse(
        limit & ((flux <= 0) | (np.isfinite(noise) & (flux < 2 * noise))),
        flux,
        "the flux {} is marked as a limit, but is not well above zero, given its error. "
        "Give the limiting flux, or unmark the row to fit it as a measured flux.",
    )
    refuse(
        limit & ((sigma <= 0) | np.isinf(sigma)),
        sigma,
        "limit_sigma is {}. Give the limit's significance, such as 3 or 5, or leave it blank.",
    )


def _is_placeholder(error: np.ndarray) -> np.ndarray:
    """As 9.99, 99 and 1000 are. A flux near zero gives an error such as 76.24, which is not."""
    if (is_large := error >= PLACEHOLDER_MAG_ERROR).any():
        is_large &= (error == np.round(error)) | np.isin(np.ceil(error), 10 ** np.arange(1, 10))
    return is_large
