import numpy as np
import pytest
from scipy.stats import norm

import askance
from askance.errors import InputError
from askance.gw.distortions.systematics_groups import WAVEFORMS
from askance.inference.distributions import TruncatedNormal, Uniform
from askance.inference.priors import Priors
from askance.inference.systematics_groups import read_groups
from askance.lightcurve.systematics import bind_systematics
from askance.run.yaml_file import read_yaml

pytestmark = pytest.mark.usefixtures("float64")

BANDS = ["sdssu", "2massj", "2massh", "2massks", "ztfr", "ps1::g"]
DAYS = np.array([0.5, 1.0, 2.5, 4.0, 7.0, 9.0])
UNIFORM = {"type": "Uniform", "min": 0, "max": 2}
RUN = """\
photometry: {file: data.dat, trigger_time: 60000, time_range: [0, 12]}
model: level.py:level
priors: {level: 20}
systematics:
  config:
    withTime:
      value: true
      filters: [sdssu, null, [2massj, 2massh]]
      time_nodes: 3
      type: Uniform
      min: 0
      max: 2
    withoutTime: {value: false, type: Uniform, min: 0, max: 2}
"""


def config(without=False, **changes):
    entry = {"value": True, "filters": [None], "time_nodes": 2, **UNIFORM} | changes
    entry = {key: x for key, x in entry.items() if x is not ...}
    return {"config": {"withTime": entry, "withoutTime": {"value": without, **UNIFORM}}}


def bind(setting):
    return bind_systematics(setting, Priors({}), DAYS, BANDS, (0, 12))


@pytest.mark.parametrize("is_inline", [True, False])
def test_a_run_has_the_likelihood_that_nmma_describes(tmp_path, is_inline):
    rows = (f"{60000 + day} {band} 20.3 0.1\n" for day, band in zip(DAYS, BANDS, strict=True))
    (tmp_path / "data.dat").write_text("".join(rows))
    (tmp_path / "level.py").write_text("def level(x, t, band):\n    return x['level'] + 0 * t\n")
    head, nodes = RUN.split("systematics:\n")
    (tmp_path / "nodes.yaml").write_text(nodes)
    (tmp_path / "run.yaml").write_text(RUN if is_inline else f"{head}systematics: nodes.yaml")
    problem = askance.load_run(tmp_path / "run.yaml")

    sizes = {"sdssu": [0.1, 0.5, 0.2], "2massj_2massh": [1, 0.3, 2], "remaining": [0.4, 0.9, 0.6]}
    owners = ["sdssu", *["2massj_2massh"] * 2, *["remaining"] * 3]
    sigma = [np.interp(day, [0, 6, 12], sizes[x]) for day, x in zip(DAYS, owners, strict=True)]
    point = {f"syserr_{name}_{i + 1}": x[i] for name, x in sizes.items() for i in range(3)}
    assert problem.priors.sampled == dict.fromkeys(point, Uniform(0, 2))
    expected = norm.logpdf(20.3, 20, np.hypot(sigma, 0.1)).sum()
    assert problem.log_likelihood(point) == pytest.approx(expected)

    file = tmp_path / ("run.yaml" if is_inline else "nodes.yaml")
    file.write_text(file.read_text().replace("time_nodes: 3", "time_nodes: 0"))
    with pytest.raises(InputError, match=rf"{file.name}, line \d: .*config: withTime: time_nodes"):
        askance.load_run(tmp_path / "run.yaml")


@pytest.mark.parametrize(
    ("name", "nodes", "groups"),
    [
        ("", 2, [["sdssu"], ["2massks"], ["2massj", "2massh"], ["ztfr", "ps1::g"]]),
        ("_with_time", 4, [BANDS]),
        (
            "_with_time_combined_filters",
            4,
            [["ztfr"], ["2massj", "2massh", "ps1::g"], ["sdssu", "2massks"]],
        ),
        ("_without_time", 1, [BANDS]),
    ],
)
def test_nmmas_examples(shared, name, nodes, groups):
    systematics = bind(read_yaml(shared / "data" / "systematics" / f"nmma_systematics{name}.yaml"))
    assert [list(group.bands) for group in systematics.groups] == groups
    assert list(systematics.priors.values()) == [Uniform(0, 2)] * nodes * len(groups)


@pytest.mark.parametrize("filters", [[None], [], None, ...])
def test_with_no_band_listed_all_share_the_nodes(filters):
    assert [group.name for group in bind(config(filters=filters)).groups] == ["collective"]


def test_without_time_there_is_one_parameter():
    assert bind(config(True, value=False)).priors == {"syserr_collective_1": Uniform(0, 2)}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"type": "TruncatedGaussian", "mu": 1, "sigma": "1e-1"}, TruncatedNormal(1, 0.1, 0, 2)),
        ({"type": "DeltaFunction", "peak": 0.5, "min": ..., "max": ...}, 0.5),
    ],
)
def test_other_priors(changes, expected):
    assert set(bind(config(**changes)).priors.values()) == {expected}


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (config(True), "both have"),
        (config(value=False), "neither has"),
        (config(value="false"), "withTime: give it `value: true`"),
        (config() | {"remaining": {}}, "stand alone"),
        ({"config": {"withTime": {}, "withouttime": {}}}, "Did you mean 'withoutTime'"),
        (config(time_nodes=...), "time_nodes is missing"),
        (config(type=...), "name the prior"),
        (config(minimum=0.1), "minimum twice"),
        (config(min=-1), "cannot be negative"),
        (config(filter=["sdssu"]), "no argument 'filter'"),
        (config(filters=["sdssu"]), "no group has 2massj"),
        (config(filters=["sdssu", ["sdssu"], None]), "listed twice"),
        (config(filters=["sdssu", ["sdssu", "ztfr"], None]), "sdssu is in both"),
        *(
            (config(filters=[bad, None]), "filters: expected")
            for bad in ([], [None], 3, "remaining")
        ),
    ],
)
def test_refusals(setting, message):
    with pytest.raises(InputError, match=message):
        bind(setting)


def test_strain_refuses_it():
    with pytest.raises(InputError, match=r"light curves only.*`modes`"):
        read_groups(config(), WAVEFORMS)
