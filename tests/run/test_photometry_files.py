"""Several files in one run, and what `askance show` says of them."""

import csv
import io
import re
import sys

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

import askance
from askance.cli import app

FILES = {
    "a.dat": "60001.0 ps1::g 18.2 0.1\n",
    "b.csv": "t,filter,flux,flux_err,airmass\n48,g,0.2,0.02,1.1\n72,g,,,1.2\n",
    "c.csv": "mjd,band,mag,err\n60003,J,17.2,0.1\n",
    "flat.py": "def flat(parameters, time, band):\n    return parameters['level'] + 0 * time\n",
}
PHOTOMETRY = """photometry:
  trigger_time: 60000
  band_names: {J: 2massj}
  file:
    - a.dat
    - {file: b.csv, time_format: hours, flux_unit: mJy, band_names: {g: ztfg}}
    - {file: c.csv, magnitude_system: Vega}
"""
RUN = PHOTOMETRY + "model: flat.py:flat\npriors: {level: 'Uniform(15, 20)'}\nsystematics: 0\n"


@pytest.fixture
def write(tmp_path):
    def write(text):
        for name, content in (FILES | {"run.yaml": text}).items():
            (tmp_path / name).write_text(content)
        return tmp_path / "run.yaml"

    return write


def test_several_files_feed_one_fit(write):
    problem = askance.load_run(write(RUN))
    expected = norm.logpdf([18.2, 17.2 + 0.908], 18, 0.1).sum() + norm.logpdf(200, 10**2.36, 20)
    assert problem.log_likelihood({"level": 18.0}) == pytest.approx(expected, abs=0.01)
    assert {"a.dat", "b.csv", "c.csv"} <= problem.inputs.keys()


def test_show_says_what_was_understood(write, askance_command):
    text = askance_command("show", write(PHOTOMETRY)).stdout
    for words in (
        r"t +times, as hours since the trigger",
        r"flux +fluxes, in mJy",
        r"ztfg +0 +1 +0 +60002.0000",
        r"no magnitude, flux or limit were left out \(line 3\)",
        r"not used: airmass",
        r"adding 0.908 in J",
    ):
        assert re.search(words, text), text
    text = askance_command("show", write(RUN)).stdout
    assert text.count("not used: airmass") == 1 and "Priors in force" in text
    printed = askance_command("show", write(RUN), "--csv")
    assert re.search(r"b.csv: .* left out \(line 3\)", printed.stderr)
    table = pd.read_csv(io.StringIO(printed.stdout))
    assert table.band.tolist() == ["ps1::g", "ztfg", "2massj"]
    np.testing.assert_allclose(table.mag, [18.2, np.nan, 18.11], atol=0.005)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("flux_unit", "flux_units", r"line 4: .*flux_units: unknown key. Did you mean 'flux_unit'"),
        ("- a.dat", "- a.dat\n    - ./a.dat", "listed twice"),
        (
            "  file:\n",
            "  flux_unit: mJy\n  file:\n",
            r"a.dat: `photometry.flux_unit` would have no",
        ),
        ("{g: ztfg}", "{r: ztfr}", "b.csv: band_names: the data have no band 'r'"),
        ("  file:\n", "  detection_limit: 18.15\n  file:\n", r"fainter than .*a.dat, line 1\)"),
    ],
)
def test_faults_name_their_file(write, old, new, message):
    with pytest.raises(askance.InputError, match=message):
        askance.load_run(write(RUN.replace(old, new)))


def test_a_fit_does_not_guess_between_ab_and_vega(write):
    run = write(RUN.replace(", magnitude_system: Vega", ""))
    assert any(x.level == "warning" and "Vega" in x.text for x in askance.load_run(run).notes)
    with pytest.raises(askance.InputError, match=r"table, row 1: .*photometry.magnitude_system"):
        askance.photometry_problem(
            pd.read_csv(run.with_name("c.csv")),
            "kasen2017",
            {"luminosity_distance": 40, "redshift": 0.01},
            trigger_time=60000,
            band_names={"J": "2massj"},
        )


def test_times_since_the_trigger_are_shown_as_days(tmp_path, askance_command):
    (path := tmp_path / "a.csv").write_text("Time (h),band,mag,err\n12,ztfg,19,0.1\n")
    assert re.search(r"first day.*\n +ztfg +1 +0 +0 +0.5000", askance_command("show", path).stdout)
    assert "photometry.trigger_time" in askance_command("show", path, "--csv").stderr


def test_text_stays_text(tmp_path, askance_command):
    rows = [f"59000,{band},19,0.1,x" for band in ("=1+1", "a;@SUM(1)", "[red]<b>g</b>")]
    (path := tmp_path / "a.csv").write_text("\n".join(["mjd,band,mag,err,\x1b[2Jnote", *rows]))
    text = askance_command("show", path).stdout
    assert "[red]<b>g</b>" in text and r"\x1b[2Jnote" in text and "\x1b" not in text
    text = askance_command("show", path, "--csv").stdout
    for separator in ",;":
        cells = [x for row in csv.reader(io.StringIO(text), delimiter=separator) for x in row]
        assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
    path.write_text(text)
    assert askance.read_photometry(path).band.tolist() == ["=1+1", "a;@SUM(1)", "[red]<b>g</b>"]


def test_any_script_is_printed_in_any_locale(tmp_path, monkeypatch):
    (path := tmp_path / "a.dat").write_text("59000 Strömgren 19 0.1", encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    app(["show", str(path), "--csv"], standalone_mode=False)
    assert ",Strömgren,".encode() in sys.stdout.buffer.getvalue()
