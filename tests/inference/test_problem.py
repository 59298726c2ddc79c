"""A term of one's own, added to a problem."""

import equinox as eqx
import numpy as np
import pytest
from scipy.stats import norm

import askance
from askance.inference.problem import Term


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
