import numpy as np
import pytest
from scipy.integrate import simpson

from askance.inference.log_spacing import LogSpacing
from askance.inference.priors import Priors


@pytest.mark.usefixtures("float64")
def test_the_weight_gives_back_the_prior():
    import jax

    priors = Priors({"view": "Sine(0, 0.8)", "core": "LogUniform(0.01, 1)"})
    place, u = LogSpacing.of(priors, {"view": 0.05, "core": 0}), np.linspace(0, 1, 2001)
    assert place.spaced.sampled == ("view",)
    point, log_weight = jax.vmap(lambda x: place(x, None)[:2])(np.column_stack([u, u]))
    weight, mean_angle = np.exp(log_weight), (np.sin(0.8) - 0.8 * np.cos(0.8)) / (1 - np.cos(0.8))
    assert simpson(weight, x=u) == pytest.approx(1)
    assert simpson(weight * point["view"], x=u) == pytest.approx(mean_angle)
