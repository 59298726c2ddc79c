"""What a command imports: JAX takes longer to import than a slip takes to refuse."""

import json
import subprocess
import sys
from pathlib import Path

RUN = "photometry: {file: data.csv, trigger_time: 60000}\nmodel: kasen2017\n"
STRAIN = "strain: {files: {H1: data.csv}, frequency_range: [20, 512]}\nmodel: aligned_bbh\n"
SLIPS = [
    (RUN + "prior: {}\n", "line 3: prior: unknown key. Did you mean 'priors'?"),
    (RUN + "priors: [\n", "Check the indentation"),
    (RUN + "priors: 3\n", "line 3: priors: this must be"),
    (RUN.replace("data.csv", "dta.csv"), "line 1: photometry.file: there is no file dta.csv"),
    (RUN.replace("data.csv", "[data.csv, {file: b.csv}]"), "there is no file b.csv"),
    (RUN.replace("2017", "2071"), "Did you mean 'kasen2017'?"),
    (RUN.replace("kasen2017", "{jet: gausian_jet}"), "line 2: model: jet: 'gausian_jet' is not"),
    (STRAIN.replace("data.csv", "H1.h5"), "line 1: strain.files.H1: there is no file H1.h5"),
    (STRAIN.replace("bbh", "bhh"), "Did you mean 'aligned_bbh'?"),
]
PROGRAM = """
import json, sys
from typer.testing import CliRunner
from askance.cli import app

ran = [CliRunner().invoke(app, x.split(), catch_exceptions=False) for x in sys.argv[1:]]
print(json.dumps([[(x.exit_code, x.output) for x in ran], list(sys.modules)]))
"""


def answers(folder, *commands):
    """The status and output of each command, and the modules that they imported between them."""
    (folder / "data.csv").write_text("mjd,band,mag,mag_error\n60001,ps1::g,18,0.1\n")
    ran = subprocess.run(
        [sys.executable, "-c", PROGRAM, *commands], cwd=folder, capture_output=True, text=True
    )
    assert ran.returncode == 0, ran.stderr
    said, modules = json.loads(ran.stdout)
    return said, set(modules)


def test_help_imports_no_numerical_library(tmp_path):
    said, modules = answers(tmp_path, "--help", "fit --help", "--version")
    assert [status for status, _ in said] == [0, 0, 0]
    assert not modules & {"jax", "numpy"}


def test_every_command_refuses_a_mistyped_file_without_jax_or_numpy(tmp_path):
    expected = {"fit 0.yaml 1.yaml": "unknown key", "train spec.yaml --out m.h5": "unknown key"}
    (tmp_path / "spec.yaml").write_text("simulation: grid.h5\n")
    for index, (text, message) in enumerate(SLIPS):
        (tmp_path / f"{index}.yaml").write_text(text)
        for command in ("fit", "show", "forecast", "simulate --out out", "coverage --trials 1"):
            expected[f"{command} {index}.yaml"] = message
    said, modules = answers(tmp_path, *expected)
    for (status, output), (command, message) in zip(said, expected.items(), strict=True):
        assert status == 2 and message in output, command
    assert not modules & {"jax", "numpy"}


def test_a_report_waits_for_no_messenger_until_it_needs_one():
    program = "import sys, askance.report.page; sys.exit('askance.gw.term' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_showing_and_comparing_need_no_jax(tmp_path):
    stored = next((Path(__file__).parent / "fixtures").glob("*.nc"))
    for name in ("a.nc", "b.nc"):
        (tmp_path / name).write_bytes(stored.read_bytes())
    commands = "show data.csv", "show data.csv --csv", "show a.nc", "show a.nc --csv"
    said, modules = answers(tmp_path, *commands, "compare a.nc b.nc")
    assert [status for status, _ in said] == [0] * 5
    assert "jax" not in modules
