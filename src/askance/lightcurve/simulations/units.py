"""From the units that a file states to days, Angstrom, and AB flux at 10 pc."""

import re
import warnings
from collections.abc import Callable

import numpy as np
from astropy import constants
from astropy import units as u

from askance.errors import InputError
from askance.lightcurve.simulations.grid import Options

LIGHT = constants.c.to_value(u.AA / u.s)
_AB = (0 * u.ABmag).to(u.Jy)
# What each quantity may be called, with an example of its units.
QUANTITIES = {
    "L_nu": "erg/s/Hz",
    "L_lambda": "erg/s/Angstrom",
    "F_nu": "mJy at 10 pc",
    "F_lambda": "erg/s/cm2/Angstrom at 10 pc",
    "magnitudes": "AB at 10 pc",
}
_SPELLINGS = {
    r"days?": "day",
    r"sec(ond)?s?": "s",
    r"hours": "hour",
    r"ergs": "erg",
    r"A|[Aa]ngstroms?|\N{LATIN CAPITAL LETTER A WITH RING ABOVE}": "Angstrom",
    r"degrees": "deg",
    r"radians": "rad",
}
_AB_MAGNITUDES = re.compile(r"(absolute )?(AB( ?mag(nitudes?)?)?|mag ?\(?AB\)?)", re.IGNORECASE)


def stated(options: Options, notes: list[str], key: str, own: str | None, example: str = "") -> str:
    """The units that the spec gives under `key`, or else the file's or its format's `own`."""
    given = options.units.get(key)
    if not (text := given or own):
        raise InputError(
            f"the units of the {key} are missing. State them in the file, or in the spec, as in "
            f"`units: {{{key}: {example}}}`."
        )
    if own and given and own != given:
        notes.append(f"The {key} are read as {given}, as the spec says, and not as {own}.")
    return text


def unit(text: str) -> u.UnitBase | None:
    for pattern, spelling in _SPELLINGS.items():
        text = re.sub(rf"\b({pattern})\b", spelling, text)
    try:
        with warnings.catch_warnings(action="ignore"):
            found = u.Unit(text[:200])
    except (ValueError, TypeError, ArithmeticError):
        return None
    return found if isinstance(found, u.UnitBase) and 0 < found.scale < np.inf else None


def in_days(values: np.ndarray, text: str) -> np.ndarray:
    return values * _ratio(text, u.day, "times", "day")


def in_angstrom(values: np.ndarray, text: str) -> np.ndarray:
    """From wavelengths, frequencies or energies."""
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError("every wavelength or frequency must be a number above zero.")
    found = unit(text)
    if found is None or not found.is_equivalent((u.AA, u.Hz, u.eV)):
        raise _wrong(text, "wavelengths", "Angstrom")
    return found.to(u.AA, values, u.spectral())


def to_flux(
    quantity: str, text: str, edges: np.ndarray | None = None, points: np.ndarray | None = None
) -> Callable[[np.ndarray], np.ndarray]:
    """What turns values of `quantity`, wavelength last, into F_nu at 10 pc in units of AB 0.

    `text` is a unit, perhaps after "log10" or "ln", and for a flux before "at" and a distance.
    """
    example = QUANTITIES[quantity]
    body, _, distance = " ".join(text.split()).partition(" at ")
    if quantity == "magnitudes":
        if not _AB_MAGNITUDES.fullmatch(body):
            raise _wrong(text, "flux", example)
        is_absolute = body.lower().startswith("absolute")
        dimming = _dimming("10 pc" if is_absolute and not distance else distance, text, example)
        return _scaled(dimming, -0.4 * np.log(10))
    base = None
    if logarithm := re.fullmatch(r"(log10|ln)(?: (.+)|\((.+)\))", body):
        base, body = np.log(10) if logarithm[1] == "log10" else 1.0, logarithm[2] or logarithm[3]
    wanted, scale = u.Unit(_AB), 1.0
    if quantity.endswith("lambda"):
        if edges is None and points is None:
            raise InputError(f"{quantity} needs wavelengths. For bands give F_nu or magnitudes.")
        # Over a bin, the ratio of the widths in wavelength and in frequency conserves the flux.
        scale = (points**2 if edges is None else edges[:-1] * edges[1:]) / LIGHT  # type: ignore[operator]
        wanted *= u.Hz / u.AA
    if quantity.startswith("L"):
        if distance:
            raise _wrong(text, "flux", example)
        return _scaled(
            scale * _ratio(body, wanted * u.Unit(400 * np.pi * u.pc**2), "flux", example), base
        )
    ratio = _ratio(body, wanted, "flux", example)
    return _scaled(scale * ratio * _dimming(distance, text, example), base)


def _scaled(scale: np.ndarray | float, base: float | None) -> Callable[[np.ndarray], np.ndarray]:
    def convert(values: np.ndarray) -> np.ndarray:
        values = np.asarray(values, float)
        with np.errstate(over="ignore", invalid="ignore"):
            return scale * (values if base is None else np.exp(base * values))

    return convert


def _dimming(distance: str, text: str, example: str) -> float:
    found = unit(distance)
    if found is None or not found.is_equivalent(u.pc):
        raise InputError(
            f"the units {text!r} need the distance of the source, as in "
            f"`units: {{flux: {example}}}`."
        )
    return (found.to(u.pc) / 10) ** 2


def _ratio(text: str, wanted: u.UnitBase, key: str, example: str) -> float:
    found = unit(text)
    if found is None or not found.is_equivalent(wanted):
        raise _wrong(text, key, example)
    return found.to(wanted)


def _wrong(text: str, key: str, example: str) -> InputError:
    return InputError(
        f"{text[:100]!r} cannot be the units of the {key}, which must be like {example}. "
        f"Correct the file, or state them in the spec, as in `units: {{{key}: {example}}}`."
    )
