import contextlib
import math

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from askance.errors import InputError
from askance.inference.distributions import Constraint, Uniform
from askance.inference.priors import Priors

pytestmark = pytest.mark.usefixtures("float64")

MIXED = {
    "z": "Uniform(1, 3)",
    "y": "Normal(2, 0.5)",
    "redshift": "1e-2",
    "x": Uniform(-5, -4),
    "z - y": "Constraint(0, inf)",
    "w": "HalfNormal(2)",
    "v": "Triangular(1, 0, 4)",
    "t": "Triangular(0, 0, 4)",
    "s": "Triangular(3, 1, 5)",
}
TWINS = {
    "z": stats.uniform(1, 2),
    "y": stats.norm(2, 0.5),
    "x": stats.uniform(-5, 1),
    "w": stats.halfnorm(0, 2),
    "v": stats.triang(0.25, 0, 4),
    "t": stats.triang(0, 0, 4),
    "s": stats.triang(0.5, 1, 4),
}


def test_entries_are_sorted_into_kinds_in_their_order():
    priors = Priors(MIXED)
    assert list(priors.sampled) == list(TWINS)
    assert priors.fixed == {"redshift": 0.01}
    assert priors.constraints == {"z - y": Constraint(0, math.inf)}
    assert priors.support("w") == (0, math.inf)
    assert priors.support("redshift") == (0.01, 0.01)
    priors.sampled.clear()
    assert priors.sampled


def test_each_coordinate_reaches_its_own_prior_across_families():
    priors = Priors(MIXED)
    u = np.random.default_rng(0).uniform(size=(20, len(TWINS)))
    values = jax.jit(jax.vmap(priors.from_unit))(u)
    for column, (name, twin) in zip(u.T, TWINS.items(), strict=True):
        np.testing.assert_allclose(values[name], twin.ppf(column), rtol=1e-12)
    as_array = jax.jit(jax.vmap(priors.quantile))(u)
    np.testing.assert_allclose(as_array.T, [values[name] for name in TWINS], rtol=1e-12)
    assert (values["redshift"] == 0.01).all()
    expected = sum(twin.logpdf(values[name]) for name, twin in TWINS.items())
    np.testing.assert_allclose(jax.jit(priors.log_density)(values), expected, rtol=1e-12)


def test_one_value_outside_its_support_has_no_density():
    priors = Priors({"a": "Uniform(0, 2)", "b": "Uniform(0, 2)"})
    log_density = priors.log_density({"a": 1, "b": np.array([1.0, 3.0])})
    np.testing.assert_allclose(log_density, [math.log(0.25), -math.inf])


def test_the_formulas_of_a_family_are_traced_once():
    def count_logarithms(size):
        priors = Priors({f"p{i}": f"Normal({i}, 1)" for i in range(size)})
        return str(jax.make_jaxpr(priors.from_unit)(np.full(size, 0.5))).count(" log ")

    assert count_logarithms(80) == count_logarithms(2) > 0


def test_a_point_of_the_wrong_length_is_not_clamped():
    with pytest.raises(ValueError, match="shape"):
        Priors(MIXED).from_unit(np.full(3, 0.5))


def test_nothing_sampled():
    priors = Priors({"a": 1})
    assert priors.from_unit(np.zeros(0)) == {"a": 1.0}
    assert priors.quantile(np.zeros(0)).shape == (0,)
    assert priors.log_density({}) == 0
    assert priors.allows({})


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("blue.m - red.m", lambda v: v["blue.m"] - v["red.m"]),
        ("10**blue.m/10**red.m", lambda v: 10 ** (v["blue.m"] - v["red.m"])),
        ("np.log10(abs(blue.m)) + pi/4", lambda v: np.log10(abs(v["blue.m"])) + np.pi / 4),
        ("blue.m**2 * two", lambda v: 2 * v["blue.m"] ** 2),
        ("s_ps1::g_1", lambda v: v["s_ps1::g_1"]),
        ("s_ps1::g_1-s_ps1::g_10", lambda v: v["s_ps1::g_1"] - v["s_ps1::g_10"]),
        ("s_X-ray-1keV_1 + 1.e-1*e", lambda v: v["s_X-ray-1keV_1"] + 0.1 * v["e"]),
        ("sqrt(lambda)", lambda v: np.sqrt(np.maximum(v["lambda"], 0))),
    ],
)
def test_constraints_are_arithmetic_on_any_names(key, expected):
    names = ["blue.m", "red.m", "s_ps1::g_1", "s_ps1::g_10", "s_X-ray-1keV_1", "e", "lambda"]
    values = dict(zip(names, np.random.default_rng(1).normal(size=(7, 200)), strict=True))
    priors = Priors({key: "Constraint(0.2, 0.9)", "two": 2})
    priors.check_constraints(names)
    truth = (expected(values) > 0.2) & (expected(values) < 0.9)
    assert truth.any()
    np.testing.assert_array_equal(jax.jit(priors.allows)(values), truth)


def test_all_constraints_must_hold_and_bounds_are_excluded():
    priors = Priors({"a": "Constraint(0, 2)", "a + b": "Constraint(-inf, 3)"})
    allowed = priors.allows({"a": np.array([1, 1, 0, np.nan]), "b": np.array([1, 2.5, 1, 1])})
    assert allowed.tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("key", "message"),
    [
        ("blue.mej - red.mje", "unknown name 'red.mje'. Did you mean 'red.mej'"),
        ("s_ps1::r_1", "Did you mean 's_ps1::g_1'"),
        ("blue.mej > red.mej", "only numbers"),
        ("10^blue.mej", r"\*\*"),
        ("1 + 1", "names no parameter"),
    ],
)
def test_bad_constraints_are_explained(key, message):
    with pytest.raises(InputError, match=f"constraint .*{message}"):
        Priors({key: "Constraint(0, 1)"}).check_constraints(["blue.mej", "red.mej", "s_ps1::g_1"])


@given(st.lists(st.sampled_from([*"ab.+-*/()1e:, _", "**", "log", "a.b", "_p0"])).map("".join))
def test_any_constraint_is_understood_or_refused(key):
    with contextlib.suppress(InputError):
        Priors({key: "Constraint(0, 1)"}).check_constraints(["a", "a.b"])


def test_defaults_fill_gaps_and_keep_constraints_on_the_same_name():
    given_priors = Priors({"a": 1, "s_ps1::g_1": "Constraint(0, 0.5)"})
    priors = given_priors.with_defaults({"s_ps1::g_1": Uniform(0, 1), "a": Uniform(0, 1)})
    assert not given_priors.sampled
    for each in priors, Priors(priors.describe()):
        assert (each.fixed, each.sampled) == ({"a": 1}, {"s_ps1::g_1": Uniform(0, 1)})
        assert each.allows(each.from_unit(np.array([0.4])))
        assert not each.allows(each.from_unit(np.array([0.6])))


def test_the_description_parses_back():
    priors = Priors(MIXED | {"third": 1 / 3})
    again = Priors(priors.describe())
    assert list(again.sampled.items()) == list(priors.sampled.items())
    assert (again.fixed, again.constraints) == (priors.fixed, priors.constraints)


def test_errors_name_the_key():
    with pytest.raises(InputError, match=r"^blue\.mej: Uniform needs"):
        Priors({"blue.mej": "Uniform(2, 1)"})
    with pytest.raises(InputError, match="Did you mean 'redshift'"):
        Priors(MIXED).support("redshfit")
