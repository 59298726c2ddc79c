"""The `systematics` key for strain."""

import json

import jax
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from askance.errors import InputError
from askance.gw.distortions.systematics import LARGEST_PHASE, read_systematics
from askance.gw.waveform.axes import MODES
from askance.inference.priors import Priors

pytestmark = pytest.mark.usefixtures("float64")
REST = {"frequency_nodes": 2, "size": 0.1}


def read(setting, priors=None, modes=MODES):
    setting = yaml.safe_load(setting) if isinstance(setting, str) else setting
    components = len(modes) if modes else 2
    return read_systematics(setting, Priors(priors or {}), modes, components, 3, (20, 512))


def collective(**keys):
    return {"collective": {"frequency_nodes": 3} | keys}


def test_nothing_asks_for_the_default_and_zero_for_none():
    assert read(None).is_default
    assert not read(0).is_default
    assert read(0).distortions(200) == read(None, {"sys_err": 0}).distortions(200) == ()


@pytest.mark.parametrize("modes", [MODES, MODES[::-1], MODES[:1], None])
def test_a_number_reaches_every_component_once(modes):
    systematics = read(0.05, modes=modes)
    distortions = systematics.distortions(200)
    served = sorted(j for x in distortions for j in x.components)
    assert served == list(range(len(modes) if modes else 2))
    assert sum(len(x.correlation) for x in distortions) <= 30
    assert not systematics.parameters
    for x in distortions:
        assert x.detectors == (0, 1, 2)
        assert np.array_equal(x.sizes({}), np.full((2, len(x.nodes)), 0.05))
        # The size holds between the nodes too.
        basis, nodes = x.basis(np.geomspace(20, 512, 99)), len(x.nodes)
        variance = np.einsum("cf,cd,df->f", basis, x.correlation[:nodes, :nodes], basis)
        assert np.abs(np.sqrt(variance) - 1).max() < 0.15


def test_nodes_end_where_the_mode_fades():
    ends = {x.name: x.nodes[[0, -1]] for x in read({"individual": REST}).distortions(240)}
    for name, top in {"22": 240, "21": 120, "33": 360, "44": 480, "55": 512}.items():
        assert ends[name] == pytest.approx([20, top])
    assert all((np.diff(x.nodes) > 0).all() for x in read({"individual": REST}).distortions(15))


def test_precedence():
    free = {"sys_err": "Uniform(0, 0.2)"}
    systematics = read(0.1, free)
    assert (systematics.parameters, systematics.priors) == (("sys_err",), {})
    assert "0.1 is set aside" in systematics.notes[0].text
    assert np.all(systematics.distortions(200)[1].sizes({"sys_err": 0.07}) == 0.07)
    assert not read(None, free).is_default
    systematics = read(collective(size=0.1), free)
    assert (systematics.unused, systematics.parameters) == (("sys_err",), ())
    assert "frequency nodes replace it" in systematics.notes[0].text


def test_groups_with_overrides():
    systematics = read(
        """
        main: {modes: 22, frequency_nodes: 3, frequency_range: log 25 400,
               prior: Uniform, params: {xmin: 0, xmax: 0.1}}
        odd: {modes: [33, 21], frequency_nodes: 2, amplitude: [0.5, 0.6], phase: "Uniform(0, 0.3)"}
        remaining: {frequency_nodes: 1, size: 0}
        """,
        {"syserr_main_2": 0.02, "syserr_odd_amplitude_2": "Uniform(0, 1)"},
    )
    point = {"syserr_main_1": 0.01, "syserr_main_2": 0.02, "syserr_main_3": 0.03}
    point |= {"syserr_odd_amplitude_2": 0.7, "syserr_odd_phase_1": 0.1, "syserr_odd_phase_2": 0.2}
    assert systematics.parameters == tuple(point) == tuple(systematics.domain)
    assert set(point) - set(systematics.priors) == {"syserr_main_2", "syserr_odd_amplitude_2"}
    assert [high for _, high in systematics.domain.values()] == [0.3, 0.3, 0.3, 1, 0.3, 0.3]
    main, odd = systematics.distortions(200)
    assert main.nodes == pytest.approx([25, 100, 400])
    assert (main.components, odd.components) == ((0,), (1, 2))
    assert np.array_equal(main.sizes(point), [[0.01, 0.02, 0.03]] * 2)
    batch = jax.vmap(odd.sizes.__call__)({name: np.full(4, x) for name, x in point.items()})
    assert np.array_equal(batch, [[[0.5, 0.7], [0.1, 0.2]]] * 4)
    assert json.loads(json.dumps(systematics.describe()))["groups"]["odd"]["modes"] == ["21", "33"]


@pytest.mark.parametrize(
    ("text", "components"),
    [
        *((x, (4,)) for x in ("44", "'4,4'", "4,4", "[4, 4]", "(4,4)", "[[4, 4]]", "[44, 44]")),
        *((x, (1, 2)) for x in ("[21, 33]", "[(2,1), (3,3)]", "[[3, 3], '2,1']", "21, 33")),
    ],
)
def test_spellings_of_modes(text, components):
    setting = {"a": REST | yaml.safe_load(f"modes: {text}"), "remaining": REST}
    assert read(setting).distortions(200)[0].components == components


@pytest.mark.parametrize(
    ("setting", "priors", "message"),
    [
        (0.31, {}, "first order"),
        (-0.1, {}, "0 or more"),
        (True, {}, "must be a number"),
        (None, {"sys_err": "Uniform(0, 1)"}, "sys_err reaches 1"),
        (None, {"sys_err": "Normal(0.1, 0.01)"}, "cannot be negative"),
        (collective(prior="HalfNormal(0.01)"), {}, "reaches inf"),
        (collective(size=0.1), {"syserr_collective_3": 0.5}, "syserr_collective_3 reaches 0.5"),
        (collective(amplitude=0.1, phase=5), {}, "not percent or degrees"),
        (collective(amplitude=5, phase=0.1), {}, "5% as 0.05"),
        (collective(), {}, "in one way"),
        (collective(phase=0.1), {}, "in one way"),
        (collective(size=0.1, prior="Uniform(0, 0.1)"), {}, "in one way"),
        (collective(size=[0.1, 0.2]), {}, "each of the 3 nodes"),
        (collective(size=-0.1), {}, "cannot be negative"),
        (collective(size=0.1, time_nodes=3), {}, "unknown key 'time_nodes'"),
        (collective(size=0.1, frequency_range="linear 0 100"), {}, "above 0 Hz"),
        (collective(size=0.1, frequency_range="log 0.01 0.1"), {}, "outside the data's band"),
        (collective(size=0.1, correlation={"white": 0}), {}, "from 0.001 to 1"),
        (collective(size=0.1, correlation="Uniform(0.1, 1)"), {}, "a fixed number"),
        ({"individual": REST | {"frequency_nodes": 15}}, {}, "105 nodes"),
        ({"a": REST | {"modes": 22}}, {}, "no group has 21, 33"),
        ({"a": REST | {"modes": 22}, "b": REST | {"modes": "2,2"}}, {}, "in both a and b"),
        ({"a": REST | {"modes": 31}, "remaining": REST}, {}, "no mode 31"),
        ({"a": REST | {"modes": [2, -2]}}, {}, "positive m"),
        *(({"a": REST | {"modes": x}}, {}, "a list such as") for x in ([2, 22, 2], 2.2, 2233, 2)),
    ],
)
def test_refusals(setting, priors, message):
    with pytest.raises(InputError, match=message):
        read(setting, priors)


def test_a_waveform_without_modes_is_distorted_as_a_whole():
    (distortion,) = read(collective(size=0.1), modes=None).distortions(200)
    assert distortion.components == (0, 1)
    with pytest.raises(InputError, match="does not name its modes"):
        read({"individual": REST}, modes=None)


def test_the_dropped_term_against_draws():
    phase = np.random.default_rng(0).normal(0, LARGEST_PHASE, 100_000)
    dropped = np.sqrt(np.mean(np.abs(np.exp(1j * phase) - 1 - 1j * phase) ** 2))
    assert dropped == pytest.approx(0.26 * LARGEST_PHASE, rel=0.03)
    (warning,) = read(collective(amplitude=0.9 * dropped, phase=LARGEST_PHASE)).notes
    assert warning.level == "warning"
    assert not read(collective(amplitude=1.1 * dropped, phase=LARGEST_PHASE)).notes


@settings(max_examples=40)
@given(st.integers(1, 100), st.floats(0.01, 100), st.floats(0.001, 1), st.floats(1, 1e4))
def test_every_correlation_can_be_inverted(nodes, length, white, top):
    correlation = {"frequency": length, "white": white}
    setting = collective(frequency_nodes=nodes, size=0.1, correlation=correlation)
    (distortion,) = read(setting).distortions(top)
    assert np.diag(distortion.correlation) == pytest.approx(1)
    assert np.linalg.eigvalsh(distortion.correlation)[0] > 0.999 * white


@settings(max_examples=40)
@given(st.lists(st.integers(0, 3), min_size=7, max_size=7))
def test_any_grouping_serves_each_mode_once(labels):
    setting = {"remaining": REST}
    for label in set(labels) - {0}:
        modes = [mode for mode, x in zip(MODES, labels, strict=True) if x == label]
        setting[f"g{label}"] = REST | {"modes": modes}
    served = {j: x.name for x in read(setting).distortions(200) for j in x.components}
    assert served == {j: f"g{x}" if x else "remaining" for j, x in enumerate(labels)}
