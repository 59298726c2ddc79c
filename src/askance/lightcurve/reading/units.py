"""Units as people write them."""

import re
import unicodedata
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from askance.errors import InputError
from askance.lightcurve.reading.headings import plain, read_heading
from askance.lightcurve.reading.sheet import Sheet

_JANSKY = re.compile(r"(micro|mu|u|milli|m|nano|n|)(?:jy|janskys?)(?:beam1?)?")
_MICROJANSKYS = {"micro": 1.0, "mu": 1.0, "u": 1.0, "milli": 1e3, "m": 1e3, "": 1e6}
_MICROJANSKYS |= {"nano": 1e-3, "n": 1e-3}
_HERTZ = {"hz": 1.0, "khz": 1e3, "mhz": 1e6, "ghz": 1e9, "thz": 1e12}
_FLUX_KINDS = {"density": "uJy", "band": "uJy Hz", "wavelength": "uJy Hz / Angstrom"}
_RESPELLINGS = {
    r"[{}$]|\\(mathrm|rm|,)": "",
    r"(?i)\bergs?\b": "erg",
    r"(?i)\b(sec|s)\b": "s",
    r"(?i)cm": "cm",
    r"(?i)\bhz\b": "Hz",
    r"(?i)\bkev\b": "keV",
    r"(?i)\b(aa?|å|angstroms?)\b": "Angstrom",
    r"\bmicrons\b|μm": "um",
    "μ": "u",
    "\N{MINUS SIGN}": "-",
    r"\b10\^?\(?(-\d+)\)?": r"1e\1",
}


def stated_unit(
    sheet: Sheet, role: str, key: str | None, meaning: Callable[[str], Any]
) -> str | None:
    """A column's unit, on which its heading, its description and the run's `key` must agree."""
    column = sheet.roles[role]
    said = [read_heading(column).unit, sheet.units.get(column), key and sheet.key(key)]
    first, *others = list(filter(None, said)) or [None]
    for other in others:
        if first and other != first and meaning(other) != meaning(first):
            remedy = f"Correct the file, or `photometry.{key}`." if key else "Correct the file."
            raise InputError(
                f"column {column!r} is said to be in {first!r} and {other!r}. {remedy}"
            )
    return first


def flux_unit(text: str) -> tuple[str, float] | None:
    """Which of `_FLUX_KINDS` it measures, and its size in the unit given there."""
    if "MJy" in text:
        raise InputError(f"the unit {text!r} is the megajansky. Write mJy if that is meant.")
    # In VizieR's tables, [mJy] is a logarithm.
    if (jansky := _JANSKY.fullmatch(plain(text))) and "[" not in text:
        return "density", _MICROJANSKYS[jansky[1]]
    for kind, target in _FLUX_KINDS.items():
        if (size := _converted(1.0, text, target)) is not None and 0 < size < np.inf:
            return kind, float(f"{size:.14g}")
    return None


def to_hertz(values: Any, text: str) -> Any:
    """From a frequency, an energy or a wavelength; None for any other unit."""
    if text.lower() in _HERTZ:
        return values * _HERTZ[text.lower()]
    return _converted(values, text, "Hz", is_spectral=True)


def _converted(values: Any, text: str, target: str, is_spectral: bool = False) -> Any:
    from astropy import units

    text = unicodedata.normalize("NFKC", text)
    for pattern, replacement in _RESPELLINGS.items():
        text = re.sub(pattern, replacement, text)
    # No unit has a long exponent, which would take for ever to work out.
    if len(text) > 60 or re.search(r"(?<![.\d])\d{3}|mag|dex|dB", text):
        return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return units.Unit(text).to(target, values, units.spectral() if is_spectral else [])
    except (ValueError, TypeError, ArithmeticError):
        return None
