"""Each fault is refused before sampling, with its file, its line and a remedy."""

import re
import subprocess
import sys

import pytest

import askance

RUN = """\
photometry:
  file: data.dat
  trigger_time: 60000
  time_range: [-5, 40]
model: kasen2017
priors:
  log10_mej: Uniform(-3, -1)
  luminosity_distance: 40
  redshift: 0.01
systematics:
  collective:
    time_nodes: 2
    time_range: linear 1 5
    prior: Uniform
    params: {xmin: 0.1, xmax: 1}
model_error: correlated
"""
DATA = "60001.0 ps1::g 18.0 0.1\n60002.0 ps1::r 18.5 0.1\n60003.0 ps1::r 19.0 inf\n"
NODES = RUN[RUN.index("systematics") : RUN.index("model_error")]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("priors:", "prior:", r"run.yaml, line 6: prior: unknown key. Did you mean 'priors'"),
        ("trigger_time", "triger_time", r"line 3: photometry.triger_time: .*'trigger_time'"),
        ("model: kasen2017", "", r"model: this key is missing"),
        ("model: kasen2017", "model: a\nmodel: b", r"line 6.*model"),
        ("kasen2017", "kasen217", r"line 5: model: .*Did you mean 'kasen2017'"),
        ("kasen2017", "data.dat", r"line 5: model: .*cannot be read as a surrogate"),
        ("kasen2017", "{blue: kasen2017}", r"line 7: priors.log10_mej: .*blue.log10_mej"),
        ("data.dat", "nothing.dat", r"line 2: photometry.file: there is no file"),
        ("Uniform(-3, -1)", "Uniform(-4, -1)", r"line 7: .*domain.*`log10_mej: Uniform\(-3, -1\)`"),
        ("Uniform(-3, -1)", "Normal(-2, 0.1)", r"line 7: .*TruncatedNormal"),
        ("Uniform(-3, -1)", "-0.5", r"line 7: .*outside the model's domain"),
        ("Uniform(-3, -1)", "__import__('os').getcwd()", r"line 7: priors: log10_mej"),
        ("log10_mej", "log10_mjet", r"line 7: .*Did you mean 'log10_mej'"),
        ("  redshift: 0.01\n", "", r"redshift must be stated"),
        ("redshift: 0.01", "redshift: 3", r"of band ps1::g lies outside"),
        ("redshift: 0.01", "redshift: -0.1", r"line 9: priors.redshift"),
        ("distance: 40", "distance: 0", r"luminosity_distance must be above 0"),
        ("redshift: 0.01", "redshift: 0.01\n  mass: Constraint(0, 1)", r"constraint 'mass'"),
        (
            "redshift: 0.01",
            "redshift: 0.01\n  syserr_collective_3: 0.2",
            r"line 10: .*syserr_collective_",
        ),
        ("[-5, 40]", "[40, -5]", r"line 4: .*earlier time first"),
        ("[-5, 40]", "5", r"line 4: .*two times in days"),
        ("[-5, 40]", "[20, 40]", r"line 4: .*no data are left.*from 1 to 3 days"),
        ("time: 60000", "time: 59980", r"line 3: .*no detection lies within the times"),
        ("time: 60000", "time: 60001.5", r"data.dat, line 1: ps1::g is detected at -0.5 days"),
        ("time: 60000", "time: 2460000.5", r"line 3: photometry.trigger_time"),
        ("time_range: [-5, 40]", "bands: [ps1::gg]", r"line 4: .*Did you mean 'ps1::g'"),
        (
            "time_range: [-5, 40]",
            "detection_limit: 18.2",
            r"line 4: .*fainter than.*data.dat, line 2",
        ),
        ("time_range: [-5, 40]", "detection_limit: {ps1::z: 22}", r"line 4: .*no band 'ps1::z'"),
        ("linear 1 5", "linear 5 1", r"line 13: systematics: collective: time_range"),
        ("xmin: 0.1", "xmin: -0.1", r"line 14: .*negative"),
        (NODES, "systematics: -0.3\n", r"line 10: .*0 mag or more"),
        (NODES, "systematics:\n", r"line 10: systematics: this must be a number"),
        (
            NODES,
            "systematics: nodes.yaml\n",
            r"nodes.yaml, line 2: collective: unknown key 'nodes'",
        ),
        ("correlated", "corelated", r"line 16: .*Did you mean 'correlated'"),
        ("correlated", "{inflate: 0}", r"line 16: .*above 0"),
        ("correlated", "{form: none, frozen: true}", r"no error to freeze"),
        ("correlated", "{channels: [clock]}", r"for waveforms"),
        ("correlated", "{frozen: {log10_mej: -2}}", r"line 16: .*no value was given for log10_vej"),
        ("ps1::g 18.0", "ps1:g 18.0", r"data.dat, line 1: .*'ps1::g'"),
        ("ps1::g 18.0", "g 18.0", r"data.dat, line 1: .*band_names"),
        ("ps1::g 18.0", "radio-3GHz 18.0", r"data.dat, line 1: .*none in radio"),
        ("18.0 0.1", "18.0 -0.1", r"data.dat.*line 1: .*negative"),
    ],
)
def test_refusal(askance_command, tmp_path, old, new, message):
    assert old in RUN + DATA
    (tmp_path / "run.yaml").write_text(RUN.replace(old, new))
    (tmp_path / "data.dat").write_text(DATA.replace(old, new))
    (tmp_path / "nodes.yaml").write_text("collective:\n  nodes: 3\n")
    outcome = askance_command("fit", tmp_path / "run.yaml", "--out", tmp_path / "out")
    assert outcome.exit_code == 2
    assert re.search(message, outcome.stderr), outcome.stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("line.py", '"fading"', '"slope"', "reads 'slope', which has no prior"),
        ("line.py", 'parameters["fading"]', "0.4", "priors.fading: neither the model"),
        ("line.py", "jnp.asarray(time)", "1", r"returned shape \(\)"),
        ("line.py", 'parameters["start"]', 'float(parameters["start"])', "line 4: .*jax.numpy"),
        ("line.py", 'parameters["start"]', 'jnp.log(parameters["start"] - 18)', "nan at start = 1"),
        ("line.py", "import jax.numpy", "import jacks.numpy", "line 1: ModuleNotFoundError"),
        ("run.yaml", "py:line", "py:lien", "Did you mean 'line'"),
        ("run.yaml", "priors:", "priors:\n  Ebv: 0.1", "priors.Ebv: neither the model"),
        ("run.yaml", "Normal(18, 1)\n  fading: Normal(0.5, 0.5)", "18\n  fading: 1", "this has 0"),
    ],
)
def test_faults_in_a_function(askance_command, line_run, file, old, new, message):
    path = line_run.with_name(file)
    path.write_text(path.read_text().replace(old, new))
    outcome = askance_command("fit", line_run, "--out", line_run.with_name("out"))
    assert outcome.exit_code == 2
    assert re.search(message, outcome.stderr), outcome.stderr


def test_files_that_a_run_names_are_all_used(tmp_path):
    (tmp_path / "data.dat").write_text(DATA.replace("ps1::g", "g").replace("ps1::r", "mine"))
    (tmp_path / "curve.txt").write_text("5500 0\n6000 1\n6500 1\n7000 0\n")
    (tmp_path / "kn.prior").write_text("log10_mej = Uniform(-2, -1)\nlog10_vej = Uniform(-9, 9)\n")
    bands = (
        "  band_names: {g: sdss::g}\n  band_curves: {mine: curve.txt}\n  bands: [g, mine]\nmodel:"
    )
    run = RUN.replace("model:", bands).replace(
        "log10_mej: Uniform(-3, -1)", "file: kn.prior\n  log10_vej: -1"
    )
    (tmp_path / "run.yaml").write_text(run)
    problem = askance.load_run(tmp_path / "run.yaml")
    assert problem.priors.support("log10_mej") == (-2, -1)
    assert problem.priors.support("log10_Xlan") == (-9, -1)
    assert problem.priors.fixed["log10_vej"] == -1
    assert problem.record["photometry"]["bands"] == ["mine", "sdss::g"]
    assert set(problem.inputs) == {"run.yaml", "data.dat", "curve.txt", "kn.prior"}


def test_a_mistyped_run_file_is_answered_without_jax_and_imports_change_no_setting(tmp_path):
    (tmp_path / "run.yaml").write_text("modle: kasen2017\n")
    program = """
import sys, askance, askance.cli
try:
    askance.load_run("run.yaml")
except askance.InputError:
    assert "jax" not in sys.modules
    import jax, matplotlib
    before = dict(jax.config.values), matplotlib.rcParams["font.size"]
    [getattr(askance, name) for name in askance.__all__]
    assert all(jax.config.values[key] == value for key, value in before[0].items())
    assert matplotlib.rcParams["font.size"] == before[1]
    print("checked")
"""
    ran = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert ran.stdout == "checked\n", ran.stderr


@pytest.mark.parametrize(
    ("command", "name", "content", "message"),
    [
        ("fit", "data.csv", b"mjd,band\n1,g\n", "data.csv is not a run file. Give a YAML file"),
        ("fit", "run.txt", b"model: a\n\tpriors: b\n", "line 2: YAML does not allow a tab"),
        ("train", "grid.h5", b"\x89HDF\r\n\x1a\n", "grid.h5 is not a training spec. Give a YAML"),
    ],
)
def test_data_in_place_of_yaml(askance_command, tmp_path, command, name, content, message):
    (tmp_path / name).write_bytes(content)
    ran = askance_command(command, tmp_path / name, "--out", tmp_path / "out.h5")
    assert ran.exit_code == 2 and message in " ".join(ran.stderr.split())
