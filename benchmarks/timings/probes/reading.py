"""Reading photometry, beside pandas alone on the same file."""

import tempfile
from collections.abc import Callable, Sized
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import askance
from timings.probes.measuring import once, part, report

ROWS, REPEATS = 100_000, 5


def tables() -> dict[str, tuple[str, dict]]:
    """Each file's text, and what pandas needs to be told to give its numbers and times."""
    random = np.random.default_rng(0)
    mjd = np.round(59000 + 300 * random.random(ROWS), 6)
    band = random.choice(["ztfg", "ztfr", "ztfi"], ROWS)
    mag, error = np.round(random.uniform([17, 0.01], [21, 0.3], (ROWS, 2)), 3).T
    flux = random.normal(20, 30, ROWS).round(3)
    is_limit = random.random(ROWS) < 0.2
    plain = pd.DataFrame({"mjd": mjd, "band": band, "mag": mag, "mag_error": error})
    dates = pd.to_datetime(mjd, unit="D", origin="1858-11-17").strftime("%Y-%m-%dT%H:%M:%S.%f")
    nmma = plain.assign(mjd=dates.str[:-3], mag_error=np.where(is_limit, np.inf, error))
    survey = plain.assign(
        mag=np.where(is_limit, np.nan, mag),
        mag_error=np.where(is_limit, np.nan, error),
        limiting_mag=21.5,
        magsys="ab",
        airmass=error + 1,
    )
    forced = plain[["mjd", "band"]].assign(flux=flux, fluxerr=100 * error, zp=mag + 6)
    return {
        "CSV of magnitudes": (plain.to_csv(index=False), {}),
        "CSV with blanks, depths and a system": (survey.to_csv(index=False), {}),
        "Fluxes and zero points, with spaces": (
            forced.to_csv(index=False, sep=" "),
            {"sep": r"\s+"},
        ),
        "NMMA's columns, with ISO dates": (
            nmma.to_csv(index=False, header=False, sep=" "),
            {"sep": r"\s+", "header": None, "parse_dates": [0]},
        ),
        "CSV with a comment among the rows": (
            plain[:10].to_csv(index=False)
            + "# cloud\n"
            + plain[10:].to_csv(index=False, header=False),
            {"comment": "#"},
        ),
        "Semicolons and decimal commas": (
            plain.to_csv(index=False, sep=";", decimal=","),
            {"sep": ";", "decimal": ","},
        ),
    }


def files() -> None:
    for name, (text, settings) in tables().items():
        with part(name), tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "table.txt").write_text(text)
            calls = partial(askance.read_photometry, path), partial(pd.read_csv, path, **settings)
            ours, theirs = np.median([list(map(_seconds, calls)) for _ in range(REPEATS)], axis=0)
            report(**{f"row {name}": {"ours": ours, "pandas": theirs}})


def _seconds(read: Callable[[], Sized]) -> float:
    table, seconds = once(read)
    if len(table) != ROWS:
        raise ValueError(f"{len(table)} rows were read, not {ROWS}")
    return seconds
