import contextlib
import json
import math

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.inference.distributions import LogUniform, TruncatedNormal, Uniform
from askance.inference.priors import Priors
from askance.lightcurve.systematics import bind_systematics
from askance.run.yaml_file import read_yaml

pytestmark = pytest.mark.usefixtures("float64")

TIME = np.array([4.0, 0.5, 1.0, 2.0, 9.0, 7.0])
BAND = ["ps1::g", "ps1::r", "radio-3GHz", "ps1::g", "ps1::r", "radio-3GHz"]


def group(**changes):
    entry = {"time_nodes": 2, "prior": "Uniform", "params": {"xmin": 0.1, "xmax": 2}} | changes
    return {key: value for key, value in entry.items() if value is not None}


def bind(setting, priors=None, time_range=None):
    return bind_systematics(setting, Priors(priors or {}), TIME, BAND, time_range)


@pytest.mark.parametrize(("setting", "sigma"), [(None, 0.3), (0, 0), (1, 1), (0.45, 0.45)])
def test_a_fixed_error(setting, sigma):
    systematics = bind(setting)
    assert systematics.sigma({}).tolist() == [sigma] * 6
    assert not (systematics.priors or systematics.parameters or systematics.notes)
    assert f"{sigma:g} mag" in systematics.description


@pytest.mark.parametrize("name", ["sys_err", "em_syserr"])
@pytest.mark.parametrize("prior", ["Uniform(0, 1)", 0.7])
def test_a_parameter_wins_over_a_number_and_says_so(name, prior):
    systematics = bind(0.5, {name: prior})
    assert systematics.sigma({name: 0.7}).tolist() == [0.7] * 6
    assert (systematics.parameters, systematics.priors) == ((name,), {})
    assert "0.5 mag is set aside" in systematics.notes[0]
    assert not bind(None, {name: prior}).notes


def test_nodes_win_over_a_parameter_and_say_so():
    systematics = bind({"collective": group()}, {"sys_err": "Uniform(0, 1)"})
    assert systematics.parameters == ("syserr_collective_1", "syserr_collective_2")
    assert "sys_err is set aside" in systematics.notes[0]


@pytest.mark.parametrize(
    ("own", "of_run", "expected"),
    [
        ("log 1 100", (0, 20), [1, 10, 100]),
        ("linear  -1  3e0", None, [-1, 1, 3]),
        (None, (0, 20), [0, 10, 20]),
        (None, (0, math.inf), [0, 4.5, 9]),
        (None, None, [0.5, 4.75, 9]),
    ],
)
def test_where_the_nodes_lie(own, of_run, expected):
    systematics = bind({"individual": group(time_nodes=3, time_range=own)}, time_range=of_run)
    assert [each.name for each in systematics.groups] == BAND[:3]
    for each in systematics.groups:
        np.testing.assert_allclose(each.times, expected)


def test_groups_interpolate_linearly_in_time_and_hold_outside():
    radio = group(filters=["radio-3GHz"], time_nodes=1)
    systematics = bind({"remaining": group(time_nodes=3, time_range="log 1 4"), "jet": radio})
    values = np.random.default_rng(0).uniform(size=(4, 5))
    parameters = dict(zip(systematics.parameters, values, strict=True))
    first, middle, last, jet = values
    sigma = jax.jit(jax.vmap(systematics.sigma))(parameters)
    np.testing.assert_allclose(sigma.T, [last, first, jet, middle, last, jet])
    elsewhere = systematics.at(np.array([3.0, 99.0]), ["ps1::r", "radio-3GHz"])
    np.testing.assert_allclose(jax.vmap(elsewhere.sigma)(parameters).T, [(middle + last) / 2, jet])
    assert not systematics.notes
    with pytest.raises(InputError, match="sdssu"):
        systematics.at(np.array([1.0]), ["sdssu"])


def test_errors_common_to_all_bands_serve_new_bands():
    values = {"syserr_collective_1": 0.3, "syserr_collective_2": 0.3}
    for setting in None, {"collective": group()}:
        assert bind(setting).at([1.0], ["sdssu"]).sigma(values) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("prior", "params", "expected"),
    [
        ("LogUniform", {"minimum": 0.1, "maximum": 1}, LogUniform(0.1, 1)),
        ("Uniform", {"xmin": "0.1", "xmax": "1/2", "unit": "mag"}, Uniform(0.1, 0.5)),
        ("LogUniform(0.1, 1)", None, LogUniform(0.1, 1)),
        (
            "TruncatedNormal",
            {"xmax": 3, "mu": 1, "sigma": 2, "xmin": 0},
            TruncatedNormal(1, 2, 0, 3),
        ),
    ],
)
def test_spellings_of_the_prior(prior, params, expected):
    systematics = bind({"collective": group(prior=prior, params=params)})
    assert list(systematics.priors.values()) == [expected] * 2


@pytest.mark.parametrize("own", ["LogUniform(0.1, 1)", 0.2])
def test_the_runs_prior_for_one_node_wins(own):
    systematics = bind({"collective": group()}, {"syserr_collective_2": own})
    assert systematics.priors == {"syserr_collective_1": Uniform(0.1, 2)}
    assert "syserr_collective_2" in systematics.parameters
    assert "syserr_collective_2 is set aside" in systematics.notes[0]


def test_bands_without_data_are_noted_with_a_near_miss():
    systematics = bind({"jet": group(filters=["radio-6GHz"]), "remaining": group()})
    assert [each.name for each in systematics.groups] == ["remaining"]
    assert "radio-6GHz, which has no data" in systematics.notes[0]
    assert "do have radio-3GHz" in systematics.notes[0]
    assert "jet has no data" in systematics.notes[1]


def test_bands_match_in_any_spelling_and_an_empty_remainder_is_left_out():
    every_band = group(filters=["PS1::G", "ps1::r", "radio-3.0GHz"])
    systematics = bind({"all": every_band, "remaining": group()})
    assert [(each.name, each.bands) for each in systematics.groups] == [("all", tuple(BAND[:3]))]


def test_nodes_that_no_data_inform_are_noted():
    (note,) = bind({"collective": group(time_nodes=4, time_range="linear 0 27")}).notes
    assert note.startswith("No data inform syserr_collective_3, syserr_collective_4:")


def test_data_at_one_time_need_a_range_or_one_node():
    rows = Priors({}), np.array([2.0]), ["ps1::g"], None
    assert bind_systematics({"collective": group(time_nodes=1)}, *rows).parameters
    with pytest.raises(InputError, match="span no time"):
        bind_systematics({"collective": group()}, *rows)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"time_node": 3}, "Did you mean 'time_nodes'"),
        ({"time_nodes": None}, "time_nodes is missing"),
        *(({"time_nodes": bad}, "time_nodes") for bad in (0, 2.5, 1e9, True, "many")),
        *(({"time_range": f"linear {bad}"}, "earlier") for bad in ("5 1", "1 1", "0 inf", "0 nan")),
        ({"time_range": "log 0 10"}, "time_range: .*above 0"),
        ({"time_range": "lin 1 10"}, "Did you mean 'linear'"),
        *(({"time_range": bad}, "linear A B") for bad in ([1, 10], "1 10", "log 1 2 3", "")),
        ({"params": {"xmin": -1, "xmax": 1}}, "prior: .*cannot be negative"),
        ({"prior": "Normal", "params": {"mu": 1, "sigma": 0.1}}, "TruncatedNormal"),
        ({"params": {"xmin": 0, "xmax": 1, "sigma": 1}}, "no argument 'sigma'"),
        ({"params": {"xmin": 0, "minimum": 0, "xmax": 1}}, "twice"),
        ({"params": None}, "under params"),
        ({"prior": "Uniform(0, 1)"}, "not both"),
        ({"prior": "Constraint"}, "expected a distribution"),
        ({"filters": ["ps1::g"]}, "takes no list"),
    ],
)
def test_faults_in_a_group_name_it(changes, message):
    with pytest.raises(InputError, match=f"^collective: .*{message}"):
        bind({"collective": group(**changes)})


@pytest.mark.parametrize(
    ("setting", "priors", "message"),
    [
        *((bad, {}, "systematic error must be") for bad in (-0.1, math.inf, math.nan, True, [1])),
        (None, {"sys_err": "Normal(1, 0.1)"}, "sys_err reaches -inf"),
        (None, {"em_syserr": -0.1}, "cannot be negative"),
        (None, {"sys_err": 1, "em_syserr": 1}, "Keep one"),
        ({"collective": group()}, {"syserr_collective_1": "Uniform(-1, 1)"}, "negative"),
        ({}, {}, "top level"),
        (group(), {}, "top level"),
        ({"collective": None}, {}, "expected time_nodes"),
        ({"collective": group() | {"time_range": None}}, {}, "time_range is empty"),
        ({"colective": group()}, {}, "Did you mean 'collective'"),
        ({"individual": group(), "remaining": group()}, {}, "only group"),
        ({"a": group(filters=["ps1::g"])}, {}, "no group has ps1::r, radio-3GHz"),
        ({"a": group(filters=BAND), "b": group(filters="PS1::G")}, {}, "in both a and b"),
        ({"a": group(filters="ps1::g, ps1::r")}, {}, "expected a list"),
        ({1: group(filters=BAND[:2]), "1": group(filters=BAND[2:3])}, {}, "same name"),
    ],
)
def test_bad_settings_are_refused(setting, priors, message):
    with pytest.raises(InputError, match=message):
        bind(setting, priors)


anything = st.sampled_from([None, 3, -1, 1e300, True, "", "log 1 2", "Sine", [], [[1]], {}, BAND])
keys = st.sampled_from(["filters", "time_nodes", "time_range", "prior", "params"])
groups = st.dictionaries(keys, anything, max_size=2).map(lambda changes: group(**changes))


@settings(max_examples=200)
@given(st.dictionaries(st.sampled_from(["individual", "remaining", "a", "b"]), groups | anything))
def test_any_setting_is_refused_or_covers_every_row_once(setting):
    with contextlib.suppress(InputError):
        systematics = bind(setting)
        np.testing.assert_allclose(systematics.sigma(dict.fromkeys(systematics.parameters, 1)), 1)


@pytest.mark.parametrize("name", ["collective", "individual", "groups"])
def test_nodes_names_and_priors_match_fiesta(shared, name):
    folder = shared / "data" / "reference-likelihood"
    reference = json.loads((folder / "cases.json").read_text())
    (case,) = (case for case in reference["cases"] if case["name"] == name)
    bands = list(case["node_times_per_filter"])
    times = np.geomspace(0.05, 2000, 12)
    systematics = bind_systematics(
        read_yaml(folder / case["yaml"]),
        Priors({}),
        np.tile(times, len(bands)),
        np.repeat(bands, len(times)),
        (reference["data_tmin"], reference["data_tmax"]),
    )
    values = case["parameters"]
    assert set(systematics.priors) == set(values) - {"dm"}
    log_prior = jax.jit(Priors(systematics.priors).log_density)(values)
    assert log_prior == pytest.approx(case["log_prior_of_systematics"], abs=1e-12)
    owners = {"X-r": "group1", "rad": "group2", "ps1": "remaining"}
    for band, sigma in zip(bands, systematics.sigma(values).reshape(len(bands), -1), strict=True):
        owner = {"collective": name, "individual": band, "groups": owners[band[:3]]}[name]
        nodes = case["node_times_per_filter"][band]
        heights = [values[f"syserr_{owner}_{i + 1}"] for i in range(len(nodes))]
        np.testing.assert_allclose(sigma, np.interp(times, nodes, heights), rtol=1e-13)


@pytest.mark.parametrize(("name", "count"), [("GRB", 1), ("KN", 4), ("joint", 5)])
def test_fiestas_examples(shared, name, count):
    path = shared / "data" / "systematics" / f"fiesta_systematics_file_{name}.yaml"
    assert len(bind(read_yaml(path)).priors) == count
