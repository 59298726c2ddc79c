"""CPU time to read 100,000 rows of photometry, beside pandas alone on the same file.

python benchmarks/reading_speed.py
"""

import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from askance.lightcurve.photometry_file import read_photometry

ROWS, REPEATS = 100_000, 7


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


def cpu_time(call: Callable[[], object]) -> float:
    start = time.process_time()
    assert len(call()) == ROWS
    return time.process_time() - start


def main() -> None:
    print("| File | askance, ms | pandas, ms | Ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (text, settings) in tables().items():
            (path := Path(folder) / "table.txt").write_text(text)
            calls = partial(read_photometry, path), partial(pd.read_csv, path, **settings)
            ours, theirs = np.median([list(map(cpu_time, calls)) for _ in range(REPEATS)], axis=0)
            print(f"| {name} | {1e3 * ours:.0f} | {1e3 * theirs:.0f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
