"""What a column's heading says: its role, and its unit."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from typing import NamedTuple

from askance.lightcurve.bands import is_bare, is_full_name

_MAG = r"(ab|vega|app|apparent|o|obs|observed)?(mag|magnitude)(ab|vega|psf|(ab|vega)?mag)?"
_FLUX = r"(flux|fluxd|fluxdensity|fnu|snu)"
_JANSKY = r"(micro|[num])?jy"
_ERROR = r"(e|d|err|error|unc|uncertainty|sig|sigma)"
_LIMIT = r"(lim|limit|limiting|upperlimit|ul)"
_DEPTH = r"(\d{1,2})sig(ma)?"
_SINCE = r"(since|after|from|post)(the)?(trigger|merger|burst|grb|t0)"
# Headings in lower case, letters and digits only.
_SPELLINGS = {
    "mjd": r"(time|t|date|obs|epoch)?mjd(obs|utc|d|days)?",
    "jd": r"(time|t|date|obs|epoch)?(jd|juliandate)(obs|utc|d|days)?",
    "time": r"(obs)?(time|date|datetime|timestamp|epoch|t)(obs)?(utc?|isot?)?|utc?|isot?",
    "since": rf"(t|time|days|hours|minutes|seconds){_SINCE}",
    "elapsed": r"dt|deltat|δt|tt0|days",
    "band": r"(band|bandpass|passband|filter|filt|flt)(name)?",
    "frequency": r"freq|frequency|nu|energy|wavelength",
    "mag": rf"{_MAG}|m|mab|mvega",
    "mag_error": rf"{_MAG}{_ERROR}(mag|ab|vega)?|{_ERROR}{_MAG}|dm|merr",
    "flux": rf"{_FLUX}({_JANSKY})?|f?{_JANSKY}",
    "flux_error": rf"({_FLUX}{_ERROR}|{_ERROR}{_FLUX}|{_ERROR}(?=.*jy))({_JANSKY})?"
    rf"|{_FLUX}?{_JANSKY}{_ERROR}",
    "error": r"err|error|unc|uncertainty|sigma",
    "zero_point": r"zp|zpt|zeropoint",
    "is_limit": r"(is)?(limit|(upper|upp?)lim(it)?|ulim|ul|nondet(ection)?)(flag)?|islim|limflag",
    "is_detection": r"(is)?(detection|detected)",
    "limiting_mag": rf"({_LIMIT}{_MAG}|(diff)?{_MAG}{_LIMIT})({_DEPTH})?|mag{_DEPTH}",
    "limit_sigma": rf"{_LIMIT}n?sig(ma)?|nsigma",
    "system": r"(mag|magnitude|zp|phot)?sys(tem)?",
    "object": r"event|object|objectname|objid|target|transient",
    "instrument": r"(tel|telescope|inst|instrument|facility)(name)?",
}
_ROLE = re.compile("|".join(f"(?P<{role}>{text})" for role, text in _SPELLINGS.items()))
_SIDES = {
    "up": r"positive|pos|plus|upper|up|high|hi",
    "down": r"negative|neg|minus|lower|low|lo|down",
}
_JANSKY_WORD = re.compile(r"(?i)((?<![^\s_])(micro|milli|nano|mu|[num])[ _])?[^\s_]*jy")
TIME_UNITS = {
    **dict.fromkeys(("d", "day", "days"), "days"),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), "hours"),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), "minutes"),
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), "seconds"),
}
# After an underscore, min is as likely the start of a bin.
_LAST_WORD = "|".join([*(x for x in TIME_UNITS if x != "min"), "[kmgt]?hz", "kev", "nm"])
_WITH_UNIT = re.compile(rf"(.+?) ?[(\[](.+)[)\]]|(.+)[ _/]({_LAST_WORD})", re.IGNORECASE)
_ERROR_OF_BAND = (
    re.compile(r"(?i)(.+?)[ _]?(?:err|error|unc|sig|_e)"),
    re.compile(r"(?i)(?:error|err|sigma|sig|e|d)[ _]?(.+)"),
)
_LONGEST_HEADING = 100

TIME_ROLES = ("mjd", "jd", "time", "since", "elapsed")


class Heading(NamedTuple):
    role: str | None
    unit: str | None


def plain(heading: str) -> str:
    heading = unicodedata.normalize("NFKC", heading).lower().replace("μ", "u")
    # An unreadable character stays, so that a garbled microjansky is not a jansky.
    heading = re.sub(r"\?(?=[ _]?j)", "\ufffd", heading)
    return re.sub(r"[^\w\ufffd%]|_", "", heading)


@lru_cache(maxsize=4096)
def read_heading(heading: str) -> Heading:
    if len(heading) > _LONGEST_HEADING:
        return Heading(None, None)
    parts = _WITH_UNIT.fullmatch(heading)
    name, unit = filter(None, parts.groups()) if parts else (heading, None)
    role = _role(heading)
    if role is None and unit and _is_like_a_unit(unit):
        role = _role(name)
        # Without brackets, the H of mag_H is a band and no hour.
        if parts and parts[4] and role not in (*TIME_ROLES, "frequency"):
            role = unit = None
    jansky = re.search(_JANSKY, re.sub(f"{_FLUX}|down", " ", plain(heading)))
    if unit is None and jansky and role:
        unit = "MJy" if "MJy" in heading else jansky[0]
    elif unit is None and (word := _JANSKY_WORD.search(heading)):
        # Among unknown words, as in mean_Jy, the letter before is no prefix.
        unit = word[0]
    elif unit is None and role in ("since", "elapsed"):
        unit = next((x for x in TIME_UNITS.values() if plain(heading).startswith(x)), None)
    return Heading(role, unit)


def stated_significance(heading: str) -> float | None:
    """The 5 of a heading such as mag5sig."""
    depth = re.search(r"(?i)(\d{1,2}(?:[.,]\d+)?)[\W_]{0,3}(?:sig|\u03c3)", heading)
    return float(depth[1].replace(",", ".")) if depth else None


def counts_from_trigger(description: str) -> bool:
    return re.search(_SINCE, plain(description)) is not None


def band_pairs(names: Sequence[str], own_bands: Collection[str]) -> dict[str, tuple[str, str]]:
    """In a table with columns for each band: each band's value and error."""
    pairs = {}
    short = [name for name in names if len(name) <= _LONGEST_HEADING]
    stems = {name: _without_mag(name) for name in short}
    columns = {stem: name for name, stem in stems.items() if names_a_band(name, own_bands)}
    for before, name in zip(["", *short], short, strict=False):
        match = next(filter(None, (x.fullmatch(name) for x in _ERROR_OF_BAND)), None)
        if stems[name] in columns or not match:
            continue
        band = _without_mag(match[1])
        # K_s may be followed by K_err.
        if band not in columns and is_bare(neighbour := stems.get(before, "")):
            band = neighbour if len(band) == 1 and neighbour.startswith(band) else band
        if band in columns and band not in pairs:
            pairs[band] = columns[band], name
    return pairs


def names_a_band(heading: str, own_bands: Collection[str]) -> bool:
    name = _without_mag(heading[:_LONGEST_HEADING])
    return is_full_name(name) or is_bare(name) or name in own_bands


def _without_mag(name: str) -> str:
    return re.sub(r"(?i)^mag[ _]?(?=.)|(?<=.)[ _]?(mag|\(mag\))$", "", name)


def _is_like_a_unit(text: str) -> bool:
    """Other words in brackets, as in `mag (host)`, make it another quantity."""
    words = r"jy|jansky|erg|hz|ev$|mag$|count|^(dn|adu|cts?|nm|[uµ]m|microns?|aa?|angstroms?)$"
    return plain(text) in TIME_UNITS or bool(re.search(words, plain(text)) or "W/m" in text)


def _role(heading: str) -> str | None:
    text = plain(heading)
    if match := _ROLE.fullmatch(text):
        return match.lastgroup
    for side, words in _SIDES.items():
        match = _ROLE.fullmatch(re.sub(words, "", text, count=1))
        if match and match.lastgroup in ("mag_error", "flux_error", "error"):
            return f"{match.lastgroup}_{side}"
    return None
