from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import askance
from askance.gw.distortions.budget import budget_findings, growth, measured_distortions
from askance.gw.waveform import axes

BAND = 20.0, 1024.0
HEAVY = {"chirp_mass": 31.0, "mass_ratio": 0.85, "chi_1": 0.0, "chi_2": 0.0}
OWN = SimpleNamespace(orders=np.zeros(2, int))


@pytest.fixture(scope="module")
def model():
    return askance.load_model("aligned_bbh")


def budget(model, band=BAND, **changes):
    return measured_distortions(model.in_frequency, band, 2, HEAVY | changes)


def spread(distortion, frequency):
    """The standard deviations of the amplitude and the phase, (2, F)."""
    sizes, basis = distortion.sizes({}).ravel(), np.kron(np.eye(2), distortion.basis(frequency))
    covariance = distortion.correlation * np.outer(sizes, sizes)
    return np.sqrt(np.einsum("if,ij,jf->f", basis, covariance, basis)).reshape(2, -1)


@pytest.mark.parametrize("band", [BAND, (2, 16384), (20, 28), (20, 20.01), (600, 2048)])
@pytest.mark.parametrize("chirp_mass", [2.6, 31.0, 1000.0])
def test_any_band_gives_a_small_well_conditioned_budget(model, band, chirp_mass):
    terms = budget(model, band, chirp_mass=chirp_mass, mass_ratio=0.125, chi_1=0.8)
    assert sorted(j for x in terms for j in x.components) == list(range(len(axes.MODES)))
    assert sum(2 * len(x.nodes) for x in terms) <= 30
    for term in terms:
        sizes = term.sizes({})
        assert term.detectors == (0, 1)
        assert sizes.shape == (2, len(term.nodes)) and np.all(sizes > 0)
        assert np.all(np.diff(term.nodes) > 0)
        assert 0.99 * band[0] < term.nodes[0] <= term.nodes[-1] < 1.01 * band[1]
        np.testing.assert_allclose(np.diag(term.correlation), 1)
        assert np.linalg.eigvalsh(term.correlation).min() > 0.1
    assert terms[0].sizes({}).max() <= 0.3


def test_another_pilot_gives_the_same_budget(model):
    rng = np.random.default_rng(0)
    first, second = (
        budget(model, chirp_mass=rng.normal(30, 1, 500), mass_ratio=rng.uniform(0.6, 1, 500))
        for _ in range(2)
    )
    for a, b in zip(first, second, strict=True):
        np.testing.assert_array_equal(a.nodes, b.nodes)
        np.testing.assert_array_equal(a.sizes({}), b.sizes({}))


def test_errors_grow_only_beyond_the_runs():
    def factors(ratio, spin):
        return tuple(growth({"mass_ratio": ratio, "chi_1": spin, "chi_2": 0.0}))

    assert factors(1.0, 0.8) == factors(0.5, -0.8) == factors(0.25, 0.0) == (1, 1)
    assert factors(0.125, 0.0) == (1, 1.5)
    assert factors(0.125, -0.8) == (3, 2.5)


def test_a_users_waveform_has_one_larger_error(model):
    (own,) = measured_distortions(OWN, BAND, 3, {"chirp_mass": [31.0], "mass_ratio": [0.85]})
    assert (own.components, own.detectors) == ((0, 1), (0, 1, 2))
    ours = budget(model)[0]
    np.testing.assert_allclose(own.nodes, ours.nodes, rtol=0.1)
    assert np.all(spread(own, ours.nodes) > spread(ours, ours.nodes))


@pytest.mark.parametrize(
    ("changes", "levels"),
    [
        ({}, []),
        ({"chi_1": 0.7}, []),
        ({"mass_ratio": 0.3}, []),
        ({"mass_ratio": 0.3, "chi_1": -0.4}, ["warning"]),
        ({"mass_ratio": 0.2, "chi_1": 0.4}, ["warning", "warning"]),
        ({"chirp_mass": 9.7}, ["note"]),
    ],
)
def test_findings_say_where_the_runs_do_not_reach(changes, levels):
    samples = {name: np.full(10, x) for name, x in (HEAVY | changes).items()}
    assert [finding.level for finding in budget_findings(samples)] == levels


def test_the_budget_is_the_size_of_a_simulations_error(model, shared, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "recipes")
    from nr_hybrid import hybrid
    from nr_runs import simulations

    runs = {run.name: run for run in simulations(shared / "data/nr")}
    run = hybrid(runs["SXS_BBH_0183_h22recon"], model)
    point = run.binary | {"chirp_mass": 30.0}
    hertz = run.frequency / (axes.SOLAR_MASS * axes.total_mass(point))
    kept = (hertz > 25) & (run.frequency < run.ringdown)
    ratio = run.truth[0, kept] / run.model[0, kept]
    errors = np.array([abs(ratio) - 1, np.angle(ratio)])
    pulls = errors / spread(budget(model, **point)[0], hertz[kept])
    assert 0.05 < np.sqrt(np.mean(pulls**2)) < 1
