"""A term of one's own, added to a problem."""

from types import SimpleNamespace

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.stats import norm

import askance
from askance.inference.problem import Term
from askance.inference.target import Guarded, LogLikelihood
from askance.lightcurve.model import LightCurveModel
from askance.report.page import chapters_of


class Angle(eqx.Module, Term):
    radians: np.ndarray

    def log_likelihood(self, point):
        return -0.5 * (((point["inclination_EM"] + point["bias"] - self.radians) / 0.1) ** 2).sum()

    def observed(self):
        return {"angle": self.radians}


def test_an_added_term_counts_and_its_parameter_has_its_prior(float64):
    data = askance.Photometry.from_arrays([60100], "radio-3GHz", mag=20, mag_error=0.1)
    jet = askance.photometry_problem(
        data, "tophat_jet", {"luminosity_distance": 40, "redshift": 0.01}, trigger_time=60000
    )
    joint = jet.with_term(Angle(np.array([0.3, 0.4])), {"bias": "Normal(0, 0.05)"})
    assert jet.coordinates and "bias" in joint.record["priors"]

    weighed = askance.jit(lambda x: joint.target(x))(np.ones(len(joint.priors.sampled)))
    point = dict(zip(joint.priors.sampled, np.asarray(weighed.sampled), strict=True))
    bias = point.pop("bias")
    assert bias == pytest.approx(0.05)
    angles = norm(point["inclination_EM"] + bias, 0.1)
    added = np.sum(angles.logpdf([0.3, 0.4]) - angles.logpdf(angles.mean()))
    assert weighed.log_weight == pytest.approx(jet.log_likelihood(point) + added)
    with pytest.raises(askance.InputError, match="redshift: the problem has this already"):
        jet.with_term(Angle(np.zeros(1)), {"redshift": 0.02})


class Level(eqx.Module):
    def __call__(self, point):
        return askance.Prediction(point["level"] + np.zeros(2), np.full(2, 0.04), np.zeros((2, 0)))


class Uncertain(LightCurveModel):
    name = "uncertain"

    def domain(self, rows, offered):
        return {"level": (10, 30)}

    def bind(self, rows, ranges):
        return Level()


def uncertain_problem():
    data = askance.Photometry.from_arrays([60001, 60002], "ps1::r", mag=[20, 20.3], mag_error=0.1)
    priors = {"level": "Uniform(19, 21)"}
    return askance.photometry_problem(data, Uncertain(), priors, trigger_time=60000, systematics=0)


def test_the_error_of_a_model_of_ones_own_counts_and_is_budgeted(float64):
    problem = uncertain_problem()
    expected = norm(20.1, np.sqrt(0.05)).logpdf([20, 20.3]).sum()
    assert problem.log_likelihood({"level": 20.1}) == pytest.approx(expected)
    assert "no model error" in problem.variants({"level": 20.1})
    assert not any("no error of its own" in note.text for note in problem.notes)


def test_a_second_term_of_a_kind_does_not_replace_the_figures_of_the_first():
    problem = uncertain_problem()
    joint = problem.with_term(uncertain_problem().terms[0])
    result = SimpleNamespace(record={"run": {}}, log_likelihoods=[0], samples={})
    first, second = chapters_of(joint, result)
    assert first.template and first.term is problem.terms[0]
    assert not second.figures()


def test_a_quantity_is_refused_as_a_prior():
    from astropy import units

    with pytest.raises(askance.InputError, match=r"no unit, not 40\.0 Mpc"):
        askance.Priors({"luminosity_distance": 40 * units.Mpc})


def test_a_term_that_does_not_suit_the_problem_is_refused():
    term = Angle(np.zeros(1))
    limited = uncertain_problem().with_term(
        term, {"inclination_EM": 0.1, "bias": 0, "level * 2": "Constraint(38, 42)"}
    )
    with pytest.raises(askance.InputError, match="has this constraint already"):
        limited.with_term(term, {"level * 2": "Constraint(39, 41)"})
    with pytest.raises(askance.InputError, match="reads 'bias', which has no prior"):
        uncertain_problem().with_term(term, {"inclination_EM": 0.1})


@pytest.mark.parametrize("bias", [0.2, 2.0], ids=["fast", "exact"])
def test_a_guarded_likelihood_has_the_derivatives_of_the_branch_that_serves(float64, bias):
    def guarded(radians, bias):
        exact = Angle(radians).log_likelihood
        fast = jax.tree_util.Partial(lambda f, x: (2 * f(x), x["bias"] < 1), exact)
        whole = LogLikelihood((exact,), (), (), np.zeros((0, 2)), 1)
        return Guarded((fast,), whole)({"inclination_EM": jnp.zeros(()), "bias": bias})

    curvature, radians = -200 if bias < 1 else -100, jnp.array([0.5])
    slope = curvature * (bias - 0.5)
    assert jax.grad(guarded, 1)(radians, bias) == pytest.approx(slope)
    assert jax.grad(guarded, 0)(radians, bias) == pytest.approx(-slope)
    assert jax.hessian(guarded, 1)(radians, bias) == pytest.approx(curvature)
