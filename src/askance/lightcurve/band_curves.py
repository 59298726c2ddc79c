"""Where transmission curves come from: speclite's files, sncosmo's cache, or the user."""

import re
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy as np

from askance.errors import InputError, suggest
from askance.text_table import (
    TextFile,
)

SHIPPED = {
    **{f"ps1::{letter}": f"panstarrs-{letter}" for letter in "grizyw"},
    **{f"sdss{letter}": f"sdss2010-{letter}" for letter in "ugriz"},
    **{f"lsst{letter}": f"lsst2016-{letter}" for letter in "ugrizy"},
    **{f"2mass{letter.lower()}": f"twomass-{letter}" for letter in ("J", "H", "Ks")},
    **{f"bessell{letter.lower()}": f"bessell-{letter}" for letter in "BVRI"},
    "bessellux": "bessell-U",
}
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
    """Reads speclite's file directly, because importing speclite takes seconds."""
    package = find_spec("speclite")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("speclite is not installed", name="speclite")
    path = Path(package.origin).parent / "data" / "filters" / f"{SHIPPED[name]}.ecsv"
    text = path.read_text(encoding="utf-8")
    (unit,) = re.findall(r"\{name: wavelength, unit: (\w+)", text)
    rows = [line for line in text.splitlines() if not line.startswith("#")]
    wavelength, response = np.loadtxt(rows[1:], unpack=True)
    wavelength *= {"Angstrom": 1, "nm": 10}[unit]
    source = f"speclite {version('speclite')}, {SHIPPED[name]}"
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
