import dataclasses
import math

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, stats

from askance.errors import InputError
from askance.inference import distributions as d
from askance.inference.prior_text import parse_prior

pytestmark = pytest.mark.usefixtures("float64")

INF = math.inf
U = np.array([1e-6, 0.01, 0.2, 0.37, 0.5, 0.81, 0.99, 1 - 1e-6])
EXTREME_U = np.array([1e-300, 1e-100, 1e-30, 1e-16, 0.5, 1 - 1e-10, 1 - 1e-15, 1 - 2**-53])
TWINS = [
    (d.Uniform(-3, 5), stats.uniform(-3, 8)),
    (d.LogUniform(1e-3, 1e52), stats.loguniform(1e-3, 1e52)),
    (d.PowerLaw(2, 0, 7), stats.powerlaw(3, scale=7)),
    (d.PowerLaw(-1, 2, 9), stats.loguniform(2, 9)),
    (d.PowerLaw(-2.35, 2, 9), stats.truncpareto(1.35, 4.5, scale=2)),
    (d.PowerLaw(-3, 2, INF), stats.pareto(2, scale=2)),
    (d.PowerLaw(20, 0, 1e53), stats.powerlaw(21, scale=1e53)),
    (d.Sine(), stats.anglit(math.pi / 2, 2)),
    (d.Cosine(), stats.anglit(0, 2)),
    (d.Normal(3, 0.2), stats.norm(3, 0.2)),
    (d.TruncatedNormal(1, 2, 0, 4), stats.truncnorm(-0.5, 1.5, 1, 2)),
    (d.TruncatedNormal(0, 1, 20, INF), stats.truncnorm(20, INF)),
    (d.TruncatedNormal(0, 1, -12, -11), stats.truncnorm(-12, -11)),
    (d.HalfNormal(0.4), stats.halfnorm(0, 0.4)),
    (d.LogNormal(-1, 0.7), stats.lognorm(0.7, scale=math.exp(-1))),
    (d.Exponential(3), stats.expon(scale=3)),
    (d.Triangular(2, 1, 5), stats.triang(0.25, 1, 4)),
    (d.Triangular(1, 1, 5), stats.triang(0, 1, 4)),
    (d.Triangular(5e-40, 1e-40, 5e-40), stats.triang(1, 1e-40, 4e-40)),
    (d.Interped([0, 1, 3, 4], [0, 7, 7, 0]), stats.trapezoid(0.25, 0.75, 0, 4)),
]
WITHOUT_TWIN = [
    d.Sine(0.1, 0.8),
    d.Sine(0, 1e-6),
    d.Cosine(-0.3, 1.2),
    d.Interped([0, 1, 2, 3, 5], [2, 0, 0, 1, 4], 0.5, 4),
]
PRIORS = [prior for prior, _ in TWINS] + WITHOUT_TWIN


@pytest.mark.parametrize(("prior", "twin"), TWINS, ids=[str(prior) for prior, _ in TWINS])
def test_agrees_with_scipy(prior, twin):
    x = twin.ppf(U)
    np.testing.assert_allclose((prior.minimum, prior.maximum), twin.support())
    np.testing.assert_allclose(prior.quantile(U), x, rtol=1e-9, atol=1e-15 * abs(x[1]))
    np.testing.assert_allclose(prior.log_density(x), twin.logpdf(x), rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("prior", WITHOUT_TWIN, ids=str)
def test_the_density_integrates_to_the_quantile(prior):
    x = np.linspace(prior.minimum, prior.maximum, 14_001)
    below = integrate.cumulative_trapezoid(np.exp(jax.jit(prior.log_density)(x)), x, initial=0)
    assert below[-1] == pytest.approx(1, abs=1e-7)
    np.testing.assert_allclose(np.interp(prior.quantile(U), x, below), U, atol=1e-7)


@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_the_slope_of_the_quantile_is_one_over_the_density(prior):
    x, slope = jax.jvp(prior.quantile, [U], [np.ones_like(U)])
    np.testing.assert_allclose(np.log(slope), -prior.log_density(x), atol=1e-8)


@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_extreme_quantiles_are_finite_ordered_and_inside(prior):
    x, slope = map(np.asarray, jax.jvp(prior.quantile, [EXTREME_U], [np.ones_like(U)]))
    assert np.isfinite(x).all()
    assert np.isfinite(slope[2:]).all()
    assert prior.minimum <= x[0] and (np.diff(x) >= 0).all() and x[-1] <= prior.maximum


@pytest.mark.parametrize("prior", PRIORS, ids=str)
def test_there_is_no_density_outside(prior):
    edges = [np.nextafter(prior.minimum, -INF), np.nextafter(prior.maximum, INF)]
    outside = [prior.minimum - 1, 2 * abs(prior.maximum) + 1, -INF, INF, math.nan, -INF]
    # XLA takes the float next to zero for zero.
    x = np.array([edge if abs(edge) > 1e-300 else -INF for edge in edges] + outside)
    assert (prior.log_density(x) == -INF).all()


@pytest.mark.parametrize("prior", [*PRIORS, d.Constraint(-INF, 0.1)], ids=str)
def test_text_parses_back_to_an_equal_frozen_object(prior):
    assert {parse_prior(str(prior))} == {prior}
    with pytest.raises(dataclasses.FrozenInstanceError):
        prior.minimum = 0


def test_labels_change_nothing():
    labelled = d.Uniform(0, 1, name="x", latex_label="$x$", unit="m", boundary="periodic")
    assert labelled == d.Uniform(np.int64(0), np.float32(1))
    assert str(labelled) == "Uniform(minimum=0.0, maximum=1.0)"


@settings(max_examples=40)
@given(low=st.floats(-25, 25), width=st.floats(1e-3, 50))
def test_truncated_gaussians_keep_their_digits_in_either_tail(low, width):
    prior, twin = d.TruncatedGaussian(0, 1, low, low + width), stats.truncnorm(low, low + width)
    np.testing.assert_allclose(twin.cdf(prior.quantile(U)), U, atol=1e-9)


@pytest.mark.parametrize("offset", [-1e-5, -2e-8, -1e-9, 1e-13, 2e-8, 1e-5])
def test_power_laws_pass_smoothly_through_log_uniform(offset):
    log_range = math.log(100)
    power = (offset - 1) + 1
    expected = np.exp(np.log1p(U * np.expm1(power * log_range)) / power)
    np.testing.assert_allclose(d.PowerLaw(offset - 1, 1, 100).quantile(U), expected, rtol=1e-7)


@pytest.mark.parametrize(
    ("kind", "arguments", "message"),
    [
        (d.Uniform, (1, 1), "minimum < maximum"),
        (d.Uniform, (0, INF), "finite"),
        (d.Uniform, (-1e308, 1e308), "finite"),
        (d.Uniform, (math.nan, 1), "NaN"),
        (d.Uniform, (False, True), "must be a number"),
        (d.Uniform, ("0", 1), "must be a number"),
        (d.LogUniform, (0, 1), "minimum > 0"),
        (d.LogUniform, (-3, -1), "not their logarithms"),
        (d.PowerLaw, (-1, 0, 1), "minimum > 0"),
        (d.PowerLaw, (2, -1, 1), "minimum >= 0"),
        (d.PowerLaw, (-1, 1, INF), "finite"),
        (d.Sine, (0, 90), "radians"),
        (d.Sine, (-0.1, 1), "radians"),
        (d.Cosine, (0, math.pi), "radians"),
        (d.Gaussian, (0, -1), "sigma > 0"),
        (d.Gaussian, (INF, 1), "finite mu"),
        (d.HalfGaussian, (0,), "sigma > 0"),
        (d.TruncatedGaussian, (0, 1, 50, 60), "within 30 sigma"),
        (d.TruncatedGaussian, (0, 1e15, 0, 1), "it is Uniform"),
        (d.LogNormal, (0, 0), "sigma > 0"),
        (d.LogNormal, (1e50, 1), "natural logarithm"),
        (d.Exponential, (-1,), "mu > 0"),
        (d.Triangular, (3, 0, 1), "mode"),
        (d.Interped, ([0, 2, 1], [1, 1, 1]), "rising"),
        (d.Interped, ([0, 1], [1]), "one length"),
        (d.Interped, ([0, 1], [2, -1]), "yy >= 0"),
        (d.Interped, ([0, 1, 2], [0, 0, 1], 0, 1), "some yy > 0"),
        (d.Interped, (0, 1), "a list"),
        (d.Constraint, (INF, 0), "minimum < maximum"),
    ],
)
def test_bad_arguments_are_refused(kind, arguments, message):
    with pytest.raises(InputError, match=message):
        kind(*arguments)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("Uniform", (2, 3)),
        ("LogUniform", (2, 3)),
        ("PowerLaw", (1.5, 2, 3)),
        ("Sine", ()),
        ("Sine", (0.2, 1)),
        ("Cosine", ()),
        ("Cosine", (0.2,)),
        ("Normal", (2, 3)),
        ("TruncatedNormal", (1, 2, 3, 4)),
        ("HalfNormal", (2,)),
        ("LogNormal", (2, 0.5)),
        ("Exponential", (2,)),
        ("Triangular", (2, 1, 4)),
    ],
)
def test_arguments_mean_what_they_mean_in_bilby(kind, arguments):
    bilby = pytest.importorskip("bilby")
    theirs = getattr(bilby.core.prior, kind)(*arguments, latex_label=r"$\xi$")
    ours = getattr(d, kind)(*arguments)
    assert parse_prior(repr(theirs)) == ours
    x = theirs.rescale(U)
    np.testing.assert_allclose(ours.quantile(U), x, rtol=1e-8, atol=1e-15)
    excess = ours.log_density(x) - np.log(theirs.prob(x))
    # bilby leaves Sine and Cosine unnormalised on part of their range.
    is_cut = kind in ("Sine", "Cosine") and arguments
    np.testing.assert_allclose(excess, excess[0] if is_cut else 0, atol=1e-8)
