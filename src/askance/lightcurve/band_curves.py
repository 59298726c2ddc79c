"""Where transmission curves come from: installed files, sncosmo's cache, or the user."""

import re
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askance.errors import InputError, suggest
from askance.text_table import TextFile

_SPECLITE = {
    **{f"ps1::{letter}": f"panstarrs-{letter}" for letter in "grizyw"},
    **{f"sdss{letter}": f"sdss2010-{letter}" for letter in "ugriz"},
    **{f"lsst{letter}": f"lsst2016-{letter}" for letter in "ugrizy"},
    **{f"2mass{letter.lower()}": f"twomass-{letter}" for letter in ("J", "H", "Ks")},
    **{f"bessell{letter.lower()}": f"bessell-{letter}" for letter in "BVRI"},
    "bessellux": "bessell-U",
}
_SEDPY = {
    **{f"uvot::uv{name}": f"uvot_{name}" for name in ("w1", "w2", "m2")},
    **{f"f{n}w": f"acs_wfc_f{n}w" for n in (435, 475, 555, 606, 625, 775, 814)},
    "f850lp": "acs_wfc_f850lp",
    **{f"f{n}w": f"wfc3_uvis_f{n}w" for n in (225, 275, 336, 390)},
    **{f"uvf{n}w": f"wfc3_uvis_f{n}w" for n in (475, 555, 606, 814)},
    **{f"f{n}w": f"wfc3_ir_f{n}w" for n in (105, 110, 125, 140, 160)},
    **{f"vista::{name.lower()}": f"vista_vircam_{name}" for name in ("Z", "Y", "J", "H", "Ks")},
}
SHIPPED = (*_SPECLITE, *_SEDPY)
# sncosmo ends a curve where it falls below this share of its peak, and its names mean that curve.
_FAINTEST_WING = 1e-3
_ANGSTROMS_PER_UNIT = {
    r"[aåÅ]ngstr[oö]e?ms?|AA|Å|(?<=[(\[])A(?=[)\]])": 1.0,
    r"nm|nanomet(?:er|re)s?": 10.0,
    r"[uµμ]m|microns?|micromet(?:er|re)s?": 1e4,
}
_NOT_A_WAVELENGTH = r"[kMGT]?Hz|k?eV|frequency|wavenumber|[cm]m"
# Below this, a near-infrared curve in nm looks like an ultraviolet one in Angstrom.
_SHORTEST_WITHOUT_A_UNIT = 2500.0


class Curve(NamedTuple):
    wavelength: np.ndarray  # Angstrom
    transmission: np.ndarray  # per photon
    source: str


def shipped_curve(name: str) -> Curve:
    if name in _SPECLITE:
        return _speclite_curve(name)
    path = _data_of("sedpy") / "filters" / f"{_SEDPY[name]}.par"
    wavelength, response = np.loadtxt(path, unpack=True, encoding="utf-8")
    source = f"sedpy {version('astro-sedpy')}, {_SEDPY[name]}"
    first, last = np.flatnonzero(response > _FAINTEST_WING * response.max())[[0, -1]]
    kept = slice(max(first - 1, 0), last + 2)
    return Curve(wavelength[kept], response[kept], source)


@cache
def vega_spectrum() -> tuple[np.ndarray, np.ndarray]:
    """CALSPEC's Vega: Angstrom, and erg/s/cm2/Angstrom."""
    from astropy.io import fits

    spectrum = fits.getdata(_data_of("sedpy") / "alpha_lyr_stis_011.fits")
    return np.array(spectrum["WAVELENGTH"], float), np.array(spectrum["FLUX"], float)


def _data_of(name: str) -> Path:
    """A package's files are read directly, because importing it takes seconds."""
    package = find_spec(name)
    if package is None or package.origin is None:
        raise ModuleNotFoundError(f"{name} is not installed", name=name)
    return Path(package.origin).parent / "data"


def _speclite_curve(name: str) -> Curve:
    path = _data_of("speclite") / "filters" / f"{_SPECLITE[name]}.ecsv"
    text = path.read_text(encoding="utf-8")
    (unit,) = re.findall(r"\{name: wavelength, unit: (\w+)", text)
    rows = [line for line in text.splitlines() if not line.startswith("#")]
    wavelength, response = np.loadtxt(rows[1:], unpack=True)
    wavelength *= {"Angstrom": 1, "nm": 10}[unit]
    source = f"speclite {version('speclite')}, {_SPECLITE[name]}"
    if name.startswith("bessell"):
        # Bessell (1990) tabulates the response per unit energy.
        return Curve(wavelength, response / wavelength, f"{source}, converted to per photon")
    return Curve(wavelength, response, source)


class _CacheOnly:
    """Stands in for sncosmo's data mirror, which would download what it lacks."""

    def __init__(self, folder: Path, remedy: str) -> None:
        self.folder, self.remedy = folder, remedy

    def abspath(self, relpath: str, isdir: bool = False) -> str:
        if not (self.folder / relpath).exists():
            raise InputError(f"{self.folder / relpath} is missing. {self.remedy}")
        return str(self.folder / relpath)


def sncosmo_curve(name: str) -> Curve:
    from unittest.mock import patch

    import sncosmo
    from sncosmo.bandpasses import _BANDPASS_INTERPOLATORS, _BANDPASSES

    fixed = {key for key, _ in [*_BANDPASSES._loaders, *_BANDPASSES._instances]}
    radial = {key for key, _ in _BANDPASS_INTERPOLATORS._loaders} - fixed
    if name.lower() not in fixed | radial:
        raise InputError(
            f"unknown band {name!r}. {suggest(name, [*SHIPPED, *sorted(fixed | radial)])} "
            "In the run file, `photometry.band_names` renames a band and "
            "`photometry.band_curves` gives it a curve of your own."
        )
    arguments = (name, 0.0) if name.lower() in radial else (name,)
    remedy = (
        "askance downloads nothing itself. With a network, fill sncosmo's cache once with\n"
        f'    python -c "import sncosmo; sncosmo.get_bandpass({", ".join(map(repr, arguments))})"\n'
        "or set SNCOSMO_DATA_DIR to a copy of a filled cache."
    )
    try:
        cache = _CacheOnly(Path(sncosmo.builtins.get_rootdir()), remedy)
        with patch.object(sncosmo.builtins, "DATADIR", cache):
            bandpass = sncosmo.get_bandpass(*arguments)
    except InputError as error:
        raise InputError(f"band {name!r} is not in sncosmo's cache: {error}") from None
    except (OSError, ValueError, LookupError) as error:
        raise InputError(
            f"band {name!r}: sncosmo cannot read its cached curve ({error}). Delete it. {remedy}"
        ) from None
    source = f"sncosmo {sncosmo.__version__}, {name}"
    if name.lower() in radial:
        wavelength = np.linspace(bandpass.minwave(), bandpass.maxwave(), 4000)
        return Curve(wavelength, bandpass(wavelength), f"{source}, at the centre of the field")
    return Curve(bandpass.wave, bandpass.trans, source)


def user_curve(path: Path) -> Curve:
    file = TextFile.read(path)
    table = file.two_columns("wavelength", "transmission")
    wavelength = table.numbers("wavelength", may_be_large=True)
    transmission = table.numbers("transmission")
    table.refuse(~np.isfinite(wavelength + transmission), "a value is missing. Remove the row.")
    unit = _stated_unit(file.lines[: table.line[0] - 1])
    if unit is not None:
        return Curve(wavelength * unit[1], transmission, f"{path.name}, in {unit[0]}")
    peak = wavelength[np.argmax(transmission)]
    if not _SHORTEST_WITHOUT_A_UNIT <= peak < 1e7:
        raise InputError(
            f"the first column is {peak:g} at the curve's peak, which may not be in Angstrom. "
            "State the unit in a first line such as `# wavelength_nm transmission` "
            "(angstrom, nm or micron)."
        )
    return Curve(wavelength, transmission, f"{path.name}, taken to be in Angstrom")


def _stated_unit(header: list[str]) -> tuple[str, float] | None:
    """The unit named nearest above the numbers. One that follows a number is not a column's."""

    def find(pattern: str, line: str) -> re.Match[str] | None:
        return re.search(rf"(?<![^\W_])(?<!\d )(?:{pattern})(?![^\W_])", line, re.IGNORECASE)

    for number, line in reversed(list(enumerate(header, 1))):
        units = [
            (match[0], angstroms)
            for pattern, angstroms in _ANGSTROMS_PER_UNIT.items()
            if (match := find(pattern, line))
        ]
        if len(units) == 1:
            return units[0]
        if units or find(_NOT_A_WAVELENGTH, line) or "\ufffd" in line:
            raise InputError(
                f"line {number}: {line[:80]!r} does not name one unit of wavelength. Give "
                "wavelengths, under a line such as `# wavelength_nm transmission` "
                "(angstrom, nm or micron)."
            )
    return None
