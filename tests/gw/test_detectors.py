"""Antenna patterns, delays and sidereal time against LAL and bilby."""

import jax
import numpy as np
import pytest

from askance.errors import InputError
from askance.gw.data.detectors import DETECTORS, Network, sidereal_time

pytestmark = pytest.mark.usefixtures("float64")
TRIGGERS = [1126259462.41, 1239082262.17, 1400000000.3]


def ours(trigger):
    rng = np.random.default_rng(0)
    ra, dec, psi = rng.uniform([0, -np.pi / 2, 0], [2 * np.pi, np.pi / 2, np.pi], (50, 3)).T
    time = rng.uniform(-0.1, 0.1, 50)
    network = Network.of(DETECTORS, trigger)
    plus, cross = jax.jit(jax.vmap(network.response))(ra, dec, psi, time)
    delays = jax.jit(jax.vmap(network.delays))(ra, dec, time)
    return list(zip(ra, dec, psi, trigger + time, strict=True)), np.stack([plus, cross], -1), delays


def test_sidereal_time_is_lal_s_across_leap_seconds():
    lal = pytest.importorskip("lal")
    leaps = [1119744016.5 + step for step in (-1, 1)] + [1167264017.5 + step for step in (-1, 1)]
    for gps in [*TRIGGERS, *leaps, *np.random.default_rng(0).uniform(6e8, 1.5e9, 200)]:
        assert abs(np.sin((sidereal_time(gps) - lal.GreenwichMeanSiderealTime(gps)) / 2)) < 2e-11


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_against_lal(trigger):
    lal = pytest.importorskip("lal")
    points, response, delays = ours(trigger)
    for column, name in enumerate(DETECTORS):
        site = lal.cached_detector_by_prefix[name]
        expected = [
            lal.ComputeDetAMResponse(site.response, ra, dec, psi, lal.GreenwichMeanSiderealTime(t))
            for ra, dec, psi, t in points
        ]
        # LAL stores its tensors in single precision.
        np.testing.assert_allclose(response[:, column], expected, rtol=0, atol=2e-7)
        expected = [lal.TimeDelayFromEarthCenter(site.location, a, d, t) for a, d, _, t in points]
        np.testing.assert_allclose(delays[:, column], expected, rtol=0, atol=2e-12)


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_against_bilby(trigger):
    bilby = pytest.importorskip("bilby")
    points, response, delays = ours(trigger)
    for column, name in enumerate(DETECTORS):
        site = bilby.gw.detector.get_empty_interferometer(name)
        expected = [
            [site.antenna_response(ra, dec, t, psi, mode) for mode in ("plus", "cross")]
            for ra, dec, psi, t in points
        ]
        np.testing.assert_allclose(response[:, column], expected, rtol=0, atol=1e-10)
        expected = [site.time_delay_from_geocenter(ra, dec, t) for ra, dec, _, t in points]
        np.testing.assert_allclose(delays[:, column], expected, rtol=0, atol=1e-12)


@pytest.mark.parametrize(
    ("names", "message"), [(["h1"], "Did you mean 'H1'"), ([], "one or more"), (["H1"] * 2, "once")]
)
def test_bad_names(names, message):
    with pytest.raises(InputError, match=message):
        Network.of(names, TRIGGERS[0])
