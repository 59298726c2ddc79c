"""Which rows are in Vega magnitudes, and what turns those into AB."""

import re
from collections.abc import Mapping

import numpy as np

from askance.errors import InputError, suggest
from askance.lightcurve.bands import is_bare, likely_band
from askance.lightcurve.reading.band_column import RowBands
from askance.lightcurve.reading.headings import plain
from askance.lightcurve.reading.sheet import Sheet, listed

BLANK = r"|nan|none|null|n/?a|--?"
SAY_WHICH = (
    "Give `photometry.magnitude_system`: AB, Vega, or one for each band, as in "
    "{J: Vega, remaining: AB}."
)
_UNSTATED, _AB, _VEGA = range(3)
_CODES = {"AB": _AB, "Vega": _VEGA}
# Papers give these in either system.
_EITHER_SYSTEM = re.compile(r"(.* )?([UBVRIZYJHK](_?[sScC]|['*])?|(?i:uv[wm][12]))")
_OFTEN_VEGA = re.compile(r"(?i)2mass|bessell|uvot::|vista::")
_QUALIFIED = re.compile(
    r"convert|transform|except|unless|jhk|ubv|griz|\b(not|from) (in |the )*(ab\b|vega)"
    r"|\b(ab|vega)( \w+)? (for|only)\b"
)


def vega_offsets(
    sheet: Sheet, bands: RowBands, applies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What to add to each row's magnitudes, and the rows whose system is open to doubt."""
    system = _in_file(sheet, applies)
    unstated = applies & (system == _UNSTATED)
    if key := sheet.keys.magnitude_system:
        given = _given(key, bands)
        # It fills in what the file leaves open, or at least agrees with the file.
        if unstated.any() or (applies.any() and (given == system)[applies].all()):
            sheet.key("magnitude_system")
        system[unstated] = given[unstated]
        unstated &= system == _UNSTATED
    if unstated.any() and (key or sheet.mentions_vega):
        why = "`photometry.magnitude_system` leaves it out" if key else "the file mentions Vega"
        named = listed(bands.among(unstated))
        sheet.need(unstated, f"no magnitude system is stated for {named}, and {why}. {SAY_WHICH}")
    if sheet.system:
        unstated[:] = False
    sheet.table.note(unstated, "Magnitudes with no stated system were taken as AB")
    is_vega = applies & (system == _VEGA)
    found = "AB and Vega" if (applies & ~is_vega).any() else "Vega"
    sheet.explain("mag", f"magnitudes, {found if is_vega.any() else 'AB'}")
    sheet.explain("system", "each magnitude's system")
    doubtful = unstated & bands.each(lambda x: _is_open(x, bands.meanings.name(x)))
    return _offsets(sheet, bands, is_vega), doubtful


def _is_open(written: str, meant: str) -> bool:
    """UVOT's own v, or a j in lower case, is as open as a capital."""
    return bool(
        _EITHER_SYSTEM.fullmatch(written) or (is_bare(written) and _OFTEN_VEGA.match(meant))
    )


def _in_file(sheet: Sheet, applies: np.ndarray) -> np.ndarray:
    table, said = sheet.table, set[str]()
    for name in filter(None, map(sheet.roles.get, ("mag", "limiting_mag", "zero_point"))):
        unit, description = sheet.units.get(name, ""), sheet.descriptions.get(name, "")
        said.update(re.findall(r"(?<![a-z])ab(?=mag|$)|(?<=mag)ab|^mab$|vega", plain(name)))
        said.update(re.findall(r"ab|vega", plain(unit)))
        # A description that names both, a conversion or only some bands settles nothing.
        words = set(re.findall(r"\bab\b|\bvega", description.lower()))
        said.update(words if len(words) == 1 and not _QUALIFIED.search(description.lower()) else ())
    codes = {_VEGA if word == "vega" else _AB for word in said}
    if len(codes) > 1:
        raise InputError("its headings state both AB and Vega. Give all magnitudes in one system.")
    system = np.full(len(sheet), min(codes, default=_UNSTATED), np.int8)
    if column := sheet.roles.get("system"):
        is_ab, is_vega = (table.matches(column, f"{x} ?(mag)?") for x in ("ab", "vega"))
        table.refuse(
            applies & ~(is_ab | is_vega | table.matches(column, BLANK)),
            "is neither AB nor Vega. Convert these rows, or leave them out with "
            "`photometry.keep_rows`.",
            column,
        )
        clash = (is_ab & (system == _VEGA)) | (is_vega & (system == _AB))
        table.refuse(applies & clash, "is not the system that the heading states.", column)
        system[is_ab], system[is_vega] = _AB, _VEGA
    return system


def _given(key: str | Mapping[str, str], bands: RowBands) -> np.ndarray:
    by_band = {"remaining": key} if isinstance(key, str) else key
    known = [*bands.names, *map(bands.meanings.name, bands.names), "remaining"]
    for name in by_band.keys() - set(known):
        raise InputError(
            f"`photometry.magnitude_system`: there is no band {name!r}. {suggest(name, known)}"
        )

    def code(name: str) -> int:
        spellings = (name, bands.meanings.name(name), "remaining")
        return next((_CODES[by_band[x]] for x in spellings if x in by_band), _UNSTATED)

    return bands.each(code)


def _offsets(sheet: Sheet, bands: RowBands, is_vega: np.ndarray) -> np.ndarray:
    offsets, bare = {}, []
    for name in bands.among(is_vega):
        try:
            offsets[name] = bands.meanings.band(name).vega_magnitude
        except InputError as error:
            if not is_bare(bands.meanings.name(name)):
                raise InputError(f"Vega magnitudes need their band's curve: {error}") from None
            bare.append(name)
    if bare:
        example = ", ".join(f"{name}: {likely_band(name)}" for name in bare)
        sheet.needs.append(
            f"the Vega magnitudes in {listed(bare)} cannot be put in AB until the filters are "
            f"known. Name them, as in `photometry.band_names: {{{example}}}`."
        )
    added = ", ".join(f"{offset:.3f} in {name}" for name, offset in offsets.items())
    sheet.table.note(is_vega, f"Vega magnitudes were put in AB by adding {added}")
    return is_vega * bands.each(lambda name: offsets.get(name, 0.0))
