"""Every example in the README and the manual works as written, and what they name exists.

Each page runs in a folder of its own, with stand-ins for the reader's data. A block whose first
line is `# name.yaml` is saved there under that name. Long work stops once its input is loaded.
"""

import ast
import inspect
import operator
import re
import runpy
import shlex
import shutil
import subprocess
import textwrap
import tomllib
from contextlib import chdir, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml
from gwpy.timeseries import TimeSeries
from typer.testing import CliRunner

import askance
from askance.cli import app
from askance.run.schema import read_run_file
from askance.run.showing import describe_file
from askance.run.training import read_spec
from askance.run.trials.experiment import experiment_of
from askance.run.trials.settings import settings_of
from askance.user_code import Source

ROOT = Path(__file__).parents[1]
PAGES = ["README.md", *sorted(f"docs/{x.name}" for x in ROOT.glob("docs/*.md"))]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NOTEBOOK, GPS = "docs/python.md", 1126259462.41

# Examples that cannot run here, by how they start. Each is parsed. So is any command that starts
# `pip install` or one of the repository's scripts, whose extras or files must exist.
ONLY_PARSED = {
    "docs/clusters.md": {
        "mkdir -p ~/.config/dask": "writes keys in the reader's home",
        "from dask_jobqueue": "needs Slurm or HTCondor",
    },
    "docs/migrating.md": {"# In place of bilby": "one line of a script; see run/test_bilby.py"},
    "docs/photometry.md": {'python -c "import sncosmo': "downloads a band"},
    "docs/waveforms.md": {"model: xphm.py": "needs ripple, and minutes to compile"},
}
# Blocks that are not programs: formulas, tables of data, and a prior file that a run file reads.
NOT_CODE = {"text", "ini"}

# What an example of a few keys is added to.
LIGHT_CURVE = {
    "photometry": {"file": "photometry.dat", "trigger_time": 57982.52852},
    "model": "kasen2017",
    "priors": {"luminosity_distance": 40, "redshift": 0.0098},
}
BINARY = {
    "strain": {
        "files": {"H1": "H1.hdf5", "L1": "L1.hdf5"},
        "trigger_time": GPS,
        "duration": 4,
        "frequency_range": [20, 512],
    },
    "model": "aligned_bbh",
    "priors": {"chirp_mass": "Uniform(20, 45)"},
}


class Loaded(Exception):
    """Raised in place of long work, whose input was in order."""


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """Language and text. An indented block is a shell's."""
    pattern = r"^ *```(\w*)\n((?:.*\n)*?) *```$|(?<=\n\n)((?:    .*\n)+)"
    return [
        ("sh" if indented else language, textwrap.dedent(fenced or indented))
        for language, fenced, indented in re.findall(pattern, text_of(page), re.MULTILINE)
    ]


def file_name(block):
    return (match := re.match(r"# (\w+\.\w+)\n", block)) and match[1]


def noise(detector):
    spectrum = askance.design_spectrum("aLIGO")
    return askance.simulate_noise(spectrum, int(GPS) - 16, 32, 4096, seed=ord(detector[0]))


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reader")
    bands = ("ps1::g", "ps1::r", "sdssu", "2massj", "2massh", "2massks")
    nmma = "".join(f"5798{day} {band} 18.5 0.1\n" for day in (3, 5, 8) for band in bands)
    envelope = "".join(f"{f} 1 0 0.97 -0.02 1.03 0.02\n" for f in (5, 50, 500, 5000))
    frequency = np.arange(10, 2048, 0.25)
    psd = askance.design_spectrum("aLIGO").at(frequency)
    files = {
        "photometry.dat": nmma,
        "kilonova.dat": nmma,
        "infrared.csv": "mjd,band,mag,mag_error\n57984,J,17.0,0.1\n",
        "ztf.csv": "mjd,band,mag,mag_error\n57984,g,18.6,0.1\n57984,r,18.2,0.1\n",
        "xrt.qdp": "! PC data\n!Time\tT_+ve\tT_-ve\tFlux\tFluxpos\tFluxneg\n"
        "21600\t9\t-9\t2e-12\t5e-13\t-3e-13\n",
        "afterglow.dat": "57999 radio-3GHz 20.7 0.3\n58090 X-ray-1keV 30.5 0.3\n",
        "filters/wide.dat": "4000 0\n4100 0.9\n7000 0.9\n7100 0\n",
        "bare.csv": "mjd,band,mag,mag_error,magsys\n"
        + "".join(f"57984,{band},18.5,0.1,AB\n" for band in ("g", "R", "wide")),
        "H1_psd.txt": "".join(f"{f} {x}\n" for f, x in zip(frequency, psd, strict=True)),
        **{f"{name}_envelope.txt": envelope for name in ("H1", "L1")},
        **{file_name(x): x for page in PAGES for _, x in blocks(page) if file_name(x)},
    }
    (folder / "filters").mkdir()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    for name in ("H1", "L1"):
        strain, channel = noise(name), f"{name}:GWOSC-4KHZ_R1_STRAIN"
        series = TimeSeries(strain.values, t0=strain.start, sample_rate=4096, name=channel)
        series.write(folder / f"{name}.hdf5")
    series[: len(series) // 2].write(folder / "L1-first.hdf5")
    series[len(series) // 2 :].write(folder / "L1-second.hdf5")
    shutil.copytree(ROOT / "recipes", folder / "recipes")
    return folder


@pytest.fixture(scope="module")
def notebook(tmp_path_factory):
    """The Python page in full. Its fit is the only one that is sampled."""
    with chdir(folder := tmp_path_factory.mktemp("notebook")):
        Path("page.py").write_text("\n".join(x for _, x in blocks(NOTEBOOK)))
        assert {language for language, _ in blocks(NOTEBOOK)} == {"python"}
        return SimpleNamespace(folder=folder, names=runpy.run_path("page.py"))


def test_the_python_page(notebook):
    mass = notebook.names["result"].parameters["log10_mej"]
    assert mass["lower"] < -1.5 < mass["upper"] < mass["lower"] + 0.3
    assert {"light_curves", "residuals", "errors", "corner", "budget"} == {
        *notebook.names["figures"]
    }
    assert 0 < notebook.names["forecast"].parameters["log10_mej"]["std"] < 0.2
    assert (notebook.folder / "corner.pdf").exists()
    assert (notebook.folder / "notebook-fit/report.html").exists()


def evaluate(problem, *arguments, **keywords):
    middle = {name: (x.minimum + x.maximum) / 2 for name, x in problem.priors.sampled.items()}
    assert -1e6 < problem.log_likelihood(middle) < 1e3
    raise Loaded


def load_spec(spec, *arguments, **keywords):
    path = Path(spec)
    if simulator := read_spec(path, path.stem)[1].simulator:
        source = Source.named(simulator, path.parent)
        assert f"def {source.name}(".encode() in source.text
    describe_file(path, as_csv=False)
    raise Loaded


def load_campaign(run, *arguments, **keywords):
    given = read_run_file(path := Path(run))
    experiment = experiment_of(given, path.parent)
    for setting in settings_of(given, path).values():
        assert experiment.trial(0, 0, setting).truth
    raise Loaded


def stop(*arguments, **keywords):
    raise Loaded


def sample_prior(likelihood, priors, sampler):
    import pandas as pd

    assert np.isfinite(likelihood.log_likelihood(priors.sample()))
    return SimpleNamespace(posterior=pd.DataFrame(priors.sample(20)))


def run_yaml(block, page):
    keys, path = yaml.safe_load(block), Path(file_name(block) or "example.yaml")
    path.write_text(block, encoding="utf-8")
    if keys.keys() & {"simulations", "simulator"}:
        load_spec(path)
    if not ("model" in keys and keys.keys() & {"photometry", "strain"}):
        base = BINARY if "strain" in keys or "frequency_nodes" in block else LIGHT_CURVE
        whole = base | {
            k: base[k] | x if k in base and k != "model" else x for k, x in keys.items()
        }
        if "window" in whole.get("strain", ()):
            del whole["strain"]["duration"]
        path.write_text(yaml.safe_dump(whole))
        if keys.keys() == {"photometry"}:
            path.write_text(yaml.safe_dump({"photometry": whole["photometry"]}))
            assert describe_file(path, as_csv=True).count("\n") > 3
            return
    if "coverage" in keys:
        load_campaign(path)
    if "survey" in keys.get("photometry", ()) or "snr" in keys.get("truth", ()):
        assert f"askance simulate {path}" in text_of(page), "only `simulate` can check this one"
        return
    assert askance.load_run(path).priors.sampled


def commands(block):
    return [x for x in block.replace("\\\n", " ").splitlines() if shlex.split(x, comments=True)]


def run_command(line):
    words = shlex.split(line, comments=True)
    if words[0] == "askance":
        result = CliRunner().invoke(app, words[1:], catch_exceptions=False)
        assert result.exit_code == 0, result.output
    elif words[:2] == ["pip", "install"]:
        extras = ",".join(re.findall(r"\[(.*?)\]", line)).split(",")
        assert {*extras} <= {"", *PROJECT["optional-dependencies"]}
    else:
        script = re.search(r"\bpython3? (\S+\.py)\b", line)
        assert script, f"run this, or list it in ONLY_PARSED: {line}"
        ast.parse(text_of(script[1]))


def parse(language, block):
    if language == "python":
        ast.parse(block)
    elif language == "sh":
        subprocess.run(["bash", "-n"], input=block, text=True, check=True)
    else:
        Path("example.yaml").write_text(yaml.safe_dump(BINARY | yaml.safe_load(block)))
        askance.Priors(read_run_file(Path("example.yaml")).priors)


def check_waveforms(names):
    assert 0.95 < names["final_mass"] < 1 and abs(names["strain"]["plus"]).max() > 1e-24


def check_strain_fits(names):
    # With no data the ratio is minus half the squared loudness, less what the errors explain.
    snr = names["problem"].complete(names["point"])["network_optimal_snr"]
    assert -(snr**2) / 2 < names["value"] < -(snr**2) / 4


def check_photometry(names):
    assert names["data"].band.tolist() == ["radio-3GHz", "ps1::g", "ps1::g"]
    assert names["data"].flux_ujy[0] == pytest.approx(18.7) and names["data"].is_limit[2]


CHECKS = {
    "docs/waveforms.md": check_waveforms,
    "docs/strain-fits.md": check_strain_fits,
    "docs/photometry.md": check_photometry,
}


@pytest.mark.parametrize("page", [x for x in PAGES if x != NOTEBOOK and blocks(x)])
def test_examples(page, readers_files, tmp_path, monkeypatch, request):
    monkeypatch.chdir(shutil.copytree(readers_files, tmp_path / "reader"))
    monkeypatch.setattr("askance.run.fitting.fit", evaluate)
    monkeypatch.setattr("askance.run.training.train", load_spec)
    monkeypatch.setattr("askance.run.trials.campaign.coverage", load_campaign)
    monkeypatch.setattr(
        "askance.gw.data.open_data.fetch_event",
        lambda *arguments, **keywords: ({name: noise(name) for name in ("H1", "L1")}, GPS),
    )
    if "bilby.run_sampler" in text_of(page):
        monkeypatch.setattr("bilby.run_sampler", sample_prior)
    for folder in re.findall(r"^askance compare (\S+) (\S+)", text_of(page), re.MULTILINE):
        for name in folder:
            shutil.copytree(request.getfixturevalue("notebook").folder / "notebook-fit", name)

    names, unused = {}, {*ONLY_PARSED.get(page, ())}
    for language, block in blocks(page):
        assert language in {"python", "yaml", "sh", *NOT_CODE}, f"name the language of {block}"
        if listed := {start for start in unused if block.startswith(start)}:
            parse(language, block)
            unused -= listed
        elif language == "python":
            Path("example.py").write_text(block, encoding="utf-8")
            names = runpy.run_path("example.py", names)
        elif language not in NOT_CODE:
            with monkeypatch.context() as patch:
                # A strain run's data, priors and errors are checked before its costly search.
                patch.setattr("askance.gw.problem._find_signal", stop)
                for part in [block] if language == "yaml" else commands(block):
                    with suppress(Loaded):
                        run_yaml(part, page) if language == "yaml" else run_command(part)
    assert not unused
    if page in CHECKS:
        CHECKS[page](names)


def signature(name):
    """With no annotations, and `...` for a default that is not a plain value."""

    def shown(default):
        is_plain = isinstance(default, int | float | str | tuple | None)
        return default if is_plain or default is inspect.Parameter.empty else ...

    whole = inspect.signature(operator.attrgetter(name)(askance))
    bare = [
        x.replace(annotation=x.empty, default=shown(x.default)) for x in whole.parameters.values()
    ]
    return str(inspect.Signature(bare)).replace("Ellipsis", "...")


def test_the_reference_has_every_public_name_and_its_signature():
    section = text_of(NOTEBOOK).split("## Reference")[1]
    rows = dict(re.findall(r"^\| `([\w.]+)(\(.*?\))?` \| \S", section, re.MULTILINE))
    assert {name for name in rows if "." not in name} == {*dir(askance)} - {"__version__"}
    for name, arguments in rows.items():
        if arguments or not inspect.isclass(getattr(askance, name, None)):
            assert name + arguments == name + signature(name)


def test_the_table_of_commands_has_every_command_and_option():
    from typer.main import get_command

    stated = {}
    for name, rest in re.findall(r"^\| `askance (\w+)(.*?)`", text_of("docs/run-file.md"), re.M):
        stated.setdefault(name, set()).update(re.findall(r"--[\w-]+", rest))
    assert stated == {
        name: {x for option in command.params for x in option.opts if x.startswith("--")}
        for name, command in get_command(app).commands.items()
    }


def test_the_citation_is_of_this_version():
    citation = yaml.safe_load(text_of("CITATION.cff"))
    assert citation["version"] == askance.__version__ == PROJECT["version"]
    assert citation["license"] == PROJECT["license"]


@pytest.mark.parametrize("page", PAGES)
def test_what_a_page_names_exists(page):
    text = text_of(page)
    for path in re.findall(r"\b(?:benchmarks|examples|recipes|tests)/[\w/]+\.(?:py|yaml)", text):
        assert (ROOT / path).is_file() or "NAME" in path, path
    if named := {*re.findall(r"`(test_\w+)`", text)}:
        code = "".join(path.read_text() for path in ROOT.glob("tests/**/test_*.py"))
        assert named <= {*re.findall(r"^def (test_\w+)", code, re.MULTILINE)}
    for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", text):
        path = (ROOT / page).parent / (target or Path(page).name)
        assert path.is_file(), target
        headings = re.findall(r"^#+ (.*)", text_of(path) if anchor else "", re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", x).lower().replace(" ", "-") for x in headings]
        assert not anchor or anchor in anchors, (target, anchor)
    assert page == "README.md" or f"]({page})" in text_of("README.md")
