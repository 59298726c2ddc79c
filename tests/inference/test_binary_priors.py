import math
from pathlib import Path

import jax
import numpy as np
import pytest
from astropy import cosmology
from scipy import integrate, special, stats

from askance.errors import InputError
from askance.inference import distributions as d
from askance.inference.prior_text import parse_prior, read_prior_file
from askance.inference.priors import Priors

pytestmark = pytest.mark.usefixtures("float64")

U = np.array([1e-6, 0.01, 0.2, 0.37, 0.499, 0.81, 0.99, 1 - 1e-6])
EXTREME_U = np.array([0, 1e-300, 1e-30, 1e-16, 0.5 - 2**-54, 0.5, 1 - 1e-15, 1 - 2**-53, 1])
TEXTS = [
    "UniformInComponentsChirpMass(20, 45)",
    "UniformInComponentsMassRatio(0.125, 1)",
    "UniformInComponentsMassRatio(1e-4, 0.9)",
    "AlignedSpin(a_prior=Uniform(0, 0.8))",
    "AlignedSpin(minimum=-0.2, maximum=0.9)",
    "AlignedSpin(Uniform(0.2, 0.8))",
    "UniformComovingVolume(0, 5000)",
    "UniformSourceFrame(100, 5e4, Planck18)",
]


@pytest.mark.parametrize("text", TEXTS)
def test_quantile_density_and_text_describe_one_distribution(text):
    prior = parse_prior(text)
    assert {parse_prior(str(prior))} == {prior}
    quantile = jax.jit(jax.vmap(jax.value_and_grad(prior.quantile)))
    log_density = jax.jit(jax.vmap(jax.value_and_grad(prior.log_density)))
    x, slope = quantile(np.append(U, 0.7))
    value, gradient = log_density(x)
    np.testing.assert_allclose(np.log(slope), -value, atol=1e-7)
    assert np.isfinite(gradient).all()

    x, slope = map(np.asarray, quantile(EXTREME_U))
    assert np.isfinite(slope[1:-1]).all() and (np.diff(x) >= 0).all()
    np.testing.assert_allclose(x[[0, -1]], [prior.minimum, prior.maximum], rtol=1e-12, atol=1e-90)
    assert (log_density(x)[0] < np.inf).all()
    outside = np.resize([prior.minimum - 1e-9, prior.maximum + 1e-9, np.nan], len(x))
    assert (log_density(outside)[0] == -np.inf).all()


def test_the_mass_priors_are_uniform_in_the_two_masses():
    def log_density(masses):
        def convert(m):
            return jax.numpy.stack([m.prod() ** 0.6 / m.sum() ** 0.2, m[1] / m[0]])

        chirp_mass, ratio = convert(masses)
        joint = parse_prior(TEXTS[0]).log_density(chirp_mass)
        joint += parse_prior(TEXTS[1]).log_density(ratio)
        return joint + jax.numpy.linalg.slogdet(jax.jacfwd(convert)(masses))[1]

    values = jax.jit(jax.vmap(log_density))(np.array([[30.0, 29], [90, 13], [60, 35]]))
    assert np.ptp(values) < 1e-12


@pytest.mark.parametrize("bounds", [(0.125, 1), (1e-3, 0.5), (0.9, 0.901)])
def test_mass_ratio_quantiles_invert_the_hypergeometric_integral(bounds):
    q = np.array([*bounds, *d.UniformInComponentsMassRatio(*bounds).quantile(U)])
    low, high, *integral = q**-0.2 * special.hyp2f1(-0.4, -0.2, 0.8, -q)
    np.testing.assert_allclose((integral - low) / (high - low), U, atol=1e-11)


def test_aligned_spins_keep_their_digits_at_zero_and_in_the_tails():
    prior = d.AlignedSpin(d.Uniform(0, 0.8))
    offset = 2.0 ** -np.arange(2, 54)
    depth = special.gammainccinv(2, 2 * offset)
    for sign in (-1, 1):
        x = prior.quantile(0.5 + sign * offset)
        np.testing.assert_allclose(x, sign * 0.8 * np.exp(-depth), rtol=1e-10)
        np.testing.assert_allclose(prior.log_density(x), np.log(depth / 1.6), atol=1e-10)
    tail = np.geomspace(1e-18, 0.1, 52)
    gap = -0.8 * np.expm1(-special.gammaincinv(2, 2 * tail))
    np.testing.assert_allclose(prior.quantile(tail) + 0.8, gap, rtol=1e-9, atol=2e-16)
    assert prior.quantile(0.5) == 0 and np.isfinite(prior.log_density(0.0))


@pytest.mark.parametrize(
    ("a", "z"),
    [
        (d.Uniform(0.2, 0.8), d.Uniform(-1, 1)),
        (d.Uniform(0, 0.8), d.Uniform(0, 1)),
        (d.Uniform(0.3, 0.9), d.Uniform(0.5, 0.9)),
        (d.TruncatedNormal(0.3, 0.1, 0, 1), d.Uniform(-1, -0.2)),
    ],
    ids=str,
)
def test_aligned_spins_are_products_of_draws(a, z):
    first, second = stats.qmc.Sobol(2, seed=0).random(2**18).T
    products = np.asarray(a.quantile(first) * z.quantile(second))
    below = (products[:, None] < np.asarray(d.AlignedSpin(a, z).quantile(U))).mean(axis=0)
    np.testing.assert_allclose(below, U, atol=2e-4)


def test_tabulated_spins_agree_with_closed_forms():
    in_a_ball = d.AlignedSpin(d.PowerLaw(2, 0, 1))
    x = np.asarray(in_a_ball.quantile(U))
    np.testing.assert_allclose(0.5 + 0.75 * (x - x**3 / 3), U, atol=1e-6)
    upward, cut = d.AlignedSpin(z_prior=d.Uniform(0, 1)), d.AlignedSpin(minimum=0)
    np.testing.assert_allclose(upward.quantile(U), cut.quantile(U), rtol=1e-4)


@pytest.mark.parametrize(
    ("kind", "power"), [(d.UniformComovingVolume, 0), (d.UniformSourceFrame, 1)]
)
@pytest.mark.parametrize("redshifts", [(0, 0.01), (0.02, 0.8), (0, 10)])
def test_distances_agree_with_quadrature_in_redshift(kind, power, redshifts):
    universe = cosmology.WMAP9

    def weight(z):
        return universe.differential_comoving_volume(z).value / (1 + z) ** power

    low, high = redshifts
    z = low + (high - low) * np.array([1e-4, 0.1, 0.6, 0.999])
    *below, total = (integrate.fixed_quad(weight, low, end, n=40)[0] for end in (*z, high))
    prior = kind(*universe.luminosity_distance(redshifts).value, "WMAP9")
    expected = universe.luminosity_distance(z).value
    np.testing.assert_allclose(prior.quantile(np.array(below) / total), expected, rtol=1e-8)


@pytest.mark.parametrize(
    ("kind", "arguments"),
    [
        ("UniformInComponentsChirpMass", (20, 45)),
        ("UniformInComponentsMassRatio", (0.125, 1)),
        ("AlignedSpin", ()),
        ("UniformComovingVolume", (100, 5000, None, "luminosity_distance")),
        ("UniformSourceFrame", (100, 5000, None, "luminosity_distance")),
        ("UniformSourceFrame", (100, 5000, "Planck15_LAL", "luminosity_distance")),
    ],
)
def test_arguments_mean_what_they_mean_in_bilby(kind, arguments):
    theirs = getattr(pytest.importorskip("bilby.gw.prior"), kind)(*arguments)
    ours = parse_prior(f"bilby.gw.prior.{kind}{arguments}")
    assert parse_prior(repr(theirs)) == ours
    # bilby's own tables limit the agreement.
    x = np.asarray(ours.quantile(U[1:-1]))
    np.testing.assert_allclose(theirs.cdf(x), U[1:-1], atol=2e-5)
    np.testing.assert_allclose(ours.log_density(x), theirs.ln_prob(x), atol=1e-4)


def test_bilbys_own_file_is_read_and_sampled():
    folder = Path(pytest.importorskip("bilby.gw").__file__).parent / "prior_files"
    priors = Priors(read_prior_file(folder / "aligned_spins_bbh.prior"))
    assert priors.sampled["luminosity_distance"] == d.UniformSourceFrame(100, 5000)
    assert priors.sampled["chi_2"] == d.AlignedSpin(d.Uniform(0, 0.99))
    assert Priors(priors.describe()) == priors
    u = np.random.default_rng(0).uniform(size=(8, len(priors.sampled)))
    values = jax.jit(jax.vmap(priors.from_unit))(u)
    total = 0
    for column, (name, prior) in zip(u.T, priors.sampled.items(), strict=True):
        np.testing.assert_allclose(values[name], prior.quantile(column), rtol=1e-12)
        total += prior.log_density(values[name])
    np.testing.assert_allclose(jax.jit(priors.log_density)(values), total, rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("UniformInComponentsChirpMass(-1, 3)", "minimum >= 0"),
        ("UniformInComponentsMassRatio(1, 8)", "lighter over the heavier"),
        ("UniformInComponentsMassRatio(0, 1)", "diverges"),
        ("AlignedSpin(-0.8, 0.8)", "distribution such as"),
        ("AlignedSpin(Uniform)", "in brackets"),
        ("AlignedSpin(Uniform(-0.8, 0.8))", "magnitudes from 0 to 1"),
        ("AlignedSpin(z_prior=Sine())", "cosines from -1 to 1"),
        ("AlignedSpin(Uniform(0, 0.5), minimum=0.6)", "minimum < maximum"),
        ("AlignedSpin(TruncatedNormal(0.5, 1e-4, 0, 1))", "smoother"),
        ("UniformSourceFrame(0, 2, name='redshift')", "cannot be a prior on 'redshift'"),
        ("UniformSourceFrame(0, 2)", "no redshifts"),
        ("UniformSourceFrame(1, 50, unit='Gpc')", "in Mpc"),
        (f"UniformSourceFrame(1, {math.inf})", "finite"),
        ("UniformSourceFrame(1, 50, 'Planck')", "Planck18"),
        ("UniformSourceFrame(1, 50, FlatLambdaCDM(H0=70, Om0=0.3))", "by its name"),
    ],
)
def test_bad_arguments_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        parse_prior(text)
