"""Prior files as NMMA's users have them, against models that take less or other than they say."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
import yaml
from scipy.stats import norm

import askance
from askance.errors import InputError
from askance.gaussian import Prediction
from askance.inference.distributions import LogUniform, Sine, Uniform
from askance.inference.prior_text import narrowed, parse_prior, read_prior_file
from askance.lightcurve import catalogue, observer
from askance.lightcurve.model import LightCurveModel

ANGLE = "inclination_EM"
JET = {
    ANGLE: (0, math.pi / 2),
    "thetaCore": (0.01, math.pi / 5),
    "log10_E0": (46, 57),
    "log10_n0": (-7, 3),
    "p": (2, 3),
    "log10_epsilon_e": (-4, 0),
    "log10_epsilon_B": (-8, 0),
}
MADE_WITH = {"ksiN": 1, "L0": 0, "dL": 3.0857e19, "b": None, "q": None, "ts": None}
PLACE = {"luminosity_distance": 40, "redshift": 0.01}
DATA = "60001.0 ps1::g 20.0 0.1\n60002.0 ps1::r 20.5 0.1\n"


class Level(LightCurveModel):
    """As many magnitudes below 20 as its viewing angle."""

    name, is_physical = "level", True

    def __init__(self, box, constants=()):
        self.box, self.made_with = box, dict(constants)

    def domain(self, rows, offered):
        return self.box | observer.DOMAIN

    def defaults(self):
        return self.box | observer.DEFAULTS

    def constants(self):
        return self.made_with

    def bind(self, rows, ranges):
        return lambda parameters: Prediction.exact(jnp.full(len(rows.time), 20 + parameters[ANGLE]))


MODELS = {
    "wide": Level(JET | {"thetaWing": (0.05, math.pi / 2)}, MADE_WITH),
    "sharp": Level(JET, MADE_WITH | {"thetaWing": None}),
    "sparse": Level(JET, MADE_WITH | {"ksiN": 0.1}),
    "ejecta": Level({ANGLE: (0, 1.5), "mass": (0, 1)}),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Loads a run of the models above, with lines of a prior file and lines under `priors`."""
    real = catalogue.load_model

    def load_model(model, *folder):
        return MODELS.get(str(model)) or real(model, *folder)

    monkeypatch.setattr(catalogue, "load_model", load_model)
    (tmp_path / "data.dat").write_text(DATA)
    for name in MODELS:  # a run file may name only built-in models and files
        (tmp_path / name).touch()

    def load(model, file, pasted="", place=PLACE):
        (tmp_path / "a.prior").write_text(file)
        lines = "".join(f"  {name}: {x}\n" for name, x in ({"file": "a.prior"} | place).items())
        (tmp_path / "run.yaml").write_text(
            f"photometry: {{file: data.dat, trigger_time: 60000}}\nmodel: {model}\n"
            f"priors:\n{lines}{pasted}"
        )
        return askance.load_run(tmp_path / "run.yaml")

    return load


def to_paste(load, *arguments, **settings):
    with pytest.raises(InputError) as refusal:
        load(*arguments, **settings)
    return str(refusal.value).split("the same name:\n")[1]


def notes(problem):
    return " ".join(note.text for note in problem.notes)


@pytest.mark.parametrize("model", ["sharp", "{grb: sharp, kn: ejecta}", "{a: sharp, b: sharp}"])
def test_constants_that_agree_or_do_nothing_are_noted_and_left_out(load, model):
    problem = load(model, "ksiN=1.0\nL0=0.0\ndL = 3.09e19\nb = 6\nthetaWing = 0.4")
    assert set(problem.priors.fixed) == set(observer.DOMAIN)
    for text in ("ksiN = 1,", "dL = 3.09e+19.", "b = 6,", "thetaWing = 0.4."):
        assert text in notes(problem)


@pytest.mark.parametrize(
    ("line", "override"),
    [
        ("ksiN = 0.99", "ksiN: 1"),
        ("L0 = 1e-30", "L0: 0"),
        ("dL = 3e19", "dL: 3.0857e+19"),
        ("ksiN = Uniform(0.9999, 1)", "ksiN: 1"),
        ("thetaWing = Uniform(0.2, 0.6)", "thetaWing: 0.4"),
        (f"{ANGLE} = Sine()", f"{ANGLE}: Sine(0, 1.57079)"),
        ("p = 3.5", "p: Uniform(2, 3)"),
    ],
)
def test_one_misfit_is_refused_with_an_override_that_loads(load, line, override):
    with pytest.raises(InputError, match=r"a\.prior") as refusal:
        load("sharp", line)
    assert f"`{override}`" in str(refusal.value)
    load("sharp", line, f"  {override}")


def test_a_constant_that_the_model_does_not_know_is_refused(load):
    with pytest.raises(InputError, match=r"priors\.ksiN: neither the model"):
        load("ejecta", "ksiN = 1")


def test_all_misfits_come_in_one_message_and_keep_their_families(load):
    file = f"{ANGLE} = Sine()\nthetaCore = LogUniform(1e-3, 1)\nksiN = 0.1\np = Uniform(2.1, 2.5)"
    far = {"luminosity_distance": 40}
    pasted = to_paste(load, "wide", file, place=far)
    assert list(yaml.safe_load(pasted)) == [ANGLE, "thetaCore", "ksiN", "redshift"]
    sampled = load("wide", file, pasted, far).priors.sampled
    assert sampled[ANGLE] == Sine(0, 1.57079)
    assert sampled["thetaCore"] == LogUniform(0.01, 0.628318)
    assert sampled["p"] == Uniform(2.1, 2.5)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize(
    "text",
    [
        "Cosine()",
        "PowerLaw(2, 0, 9)",
        "Normal(0.5, 0.2)",
        "HalfNormal(1)",
        "Triangular(0.5, 0, 2)",
        "Interped([0, 0.5, 2], [1, 3, 0])",
    ],
)
def test_a_narrowed_prior_keeps_its_shape(text):
    prior, domain = parse_prior(text), (1 / 7, 6 / 7)
    cut = parse_prior(narrowed(prior, domain))
    assert 0 <= cut.minimum - domain[0] < 1e-6 and 0 <= domain[1] - cut.maximum < 1e-6
    if not text.startswith("Triangular"):  # which is a narrower triangle
        x = np.linspace(0.2, 0.8, 5)
        assert np.ptp(cut.log_density(x) - prior.log_density(x)) < 1e-12


@pytest.mark.parametrize("name", ["TrPi2018", "ZTF_sgrb"])
@pytest.mark.parametrize("model", ["wide", "sharp", "{grb: wide, kn: ejecta}"])
def test_nmmas_afterglow_priors_load_after_one_paste(load, shared, name, model):
    file = (shared / "data" / "priors" / f"{name}.prior").read_text()
    problem = load(model, file, to_paste(load, model, file, place={}), {})
    assert isinstance(problem.priors.sampled[ANGLE], Sine)
    assert problem.priors.support("luminosity_distance") == (0, 7000)


def test_nmmas_kilonova_priors(load, shared):
    folder = shared / "data" / "priors"
    assert read_prior_file(folder / "Bu2019lm.prior")["KNphi"] == Uniform(15, 75)
    problem = load("kasen2017", (folder / "Ka2017.prior").read_text(), place={"redshift": 0.01})
    assert problem.priors.sampled == read_prior_file(folder / "Ka2017.prior")
    middle = {name: (x.minimum + x.maximum) / 2 for name, x in problem.priors.sampled.items()}
    assert -1e3 < problem.log_likelihood(middle) < 10


def test_bare_names_in_a_file_go_to_the_component_that_takes_them(load):
    file = (
        "p = 2.2\nmass = 0.5\nthetaWing = Uniform(0.1, 1)\nthetaWing/thetaCore = Constraint(1, 4)"
    )
    problem = load("{grb: wide, kn: ejecta}", file, "  kn.mass: 0.25")
    assert (problem.priors.fixed["grb.p"], problem.priors.fixed["kn.mass"]) == (2.2, 0.25)
    assert problem.priors.sampled["grb.thetaWing"] == Uniform(0.1, 1)
    assert list(problem.priors.constraints) == ["grb.thetaWing/grb.thetaCore"]
    assert "read as grb.p, grb.thetaWing" in notes(problem) and "mass: set aside" in notes(problem)
    with pytest.raises(InputError, match=r"carry its name: grb\.p"):
        load("{grb: wide, kn: ejecta}", file, "  p: 2.5")


def test_a_parameter_of_one_component_is_no_constant_of_the_sum(load):
    assert load("{a: wide, b: sharp}", "thetaWing = 0.3").priors.fixed["a.thetaWing"] == 0.3
    with pytest.raises(InputError, match=r"carry its name: a\.thetaWing"):
        load("{a: wide, b: sharp}", "q = 0", "  thetaWing: 0.3")


@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("p = Uniform(2, 4)", {"a.p": "Uniform(2, 3)", "b.p": "Uniform(2, 3)"}),
        ("ksiN = 1", {"a.ksiN": 1, "b.ksiN": 0.1}),
    ],
)
def test_a_name_that_two_components_take_differently_is_refused(load, file, expected):
    pasted = to_paste(load, "{a: wide, b: sparse}", file)
    assert yaml.safe_load(pasted) == expected
    load("{a: wide, b: sparse}", file, pasted)


def test_a_name_that_a_function_reads_too_is_ambiguous(load, tmp_path):
    (tmp_path / "f.py").write_text("def f(x, time, band):\n    return x['p'] + time\n")
    pasted = to_paste(load, "{a: wide, b: f.py:f}", "p = 2.5")
    assert load("{a: wide, b: f.py:f}", "p = 2.5", pasted).priors.fixed["p"] == 2.5


@pytest.mark.parametrize(
    ("own", "angles"),
    [
        ({}, {ANGLE: 0.3}),
        ({"grb"}, {ANGLE: 0.3, f"grb.{ANGLE}": 1.0}),
        ({"grb", "kn"}, {f"kn.{ANGLE}": 0.3, f"grb.{ANGLE}": 1.0}),
    ],
)
def test_components_share_the_viewing_angle_unless_given_their_own(load, own, angles):
    pasted = "".join(f"  {name}.{ANGLE}: Sine(0, 1.2)\n" for name in own)
    problem = load("{grb: wide, kn: ejecta}", "q = 0", pasted)
    assert {name for name in problem.priors.sampled if ANGLE in name} == set(angles)
    if not own:
        assert problem.priors.support(ANGLE) == (0, 1.5)
    total = 20 - 2.5 * np.log10(10 ** (-0.4 * 0.3) + 10 ** (-0.4 * (1.0 if own else 0.3)))
    point = {name: x.minimum for name, x in problem.priors.sampled.items()} | angles
    expected = norm.logpdf([20, 20.5], total, np.hypot(0.1, 0.3)).sum()
    assert problem.log_likelihood(point) == pytest.approx(expected)


def test_several_files_must_agree_or_be_overridden(load, tmp_path):
    (tmp_path / "b.prior").write_text("mass = 0.5\ntimeshift = 0.1\nEbv = Uniform(0, 1, 'E')")
    arguments = "{grb: wide, kn: ejecta}", "p = 2.2\ntimeshift = 0.2\nEbv = Uniform(0, 1)"
    place = PLACE | {"file": "[a.prior, b.prior]"}
    with pytest.raises(InputError, match=r"line 4: priors.file: the files differ on timeshift\."):
        load(*arguments, place=place)
    problem = load(*arguments, "  timeshift: 0.3", place)
    assert problem.priors.fixed.items() >= {"grb.p": 2.2, "kn.mass": 0.5, "timeshift": 0.3}.items()
    assert {"a.prior", "b.prior"} < set(problem.inputs)
    with pytest.raises(InputError, match="or a list of them"):
        load(*arguments, place={"file": "[]"})
