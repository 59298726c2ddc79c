"""Sky regions of distributions whose areas are known in closed form."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import norm

from askance.report.strain.sky import mollweide, sky_figure
from askance.report.strain.sky_regions import LEVELS, directions, sky_regions

SHARES, SQUARE_DEGREES = np.array(LEVELS), (180 / np.pi) ** 2


def placed(height, azimuth, ra, dec):
    """From a cosine and an azimuth about an axis, with the axis towards `ra` and `dec`."""
    radius = np.sqrt(1 - height**2)
    local = np.column_stack([radius * np.cos(azimuth), radius * np.sin(azimuth), height])
    x, y, z = Rotation.from_euler("yz", [np.pi / 2 - dec, ra]).apply(local).T
    return np.arctan2(y, x) % (2 * np.pi), np.arcsin(z)


def patch(degrees, ra, dec, count=8000, seed=1):
    """A Fisher distribution, and its areas."""
    rng, variance = np.random.default_rng(seed), np.radians(degrees) ** 2
    height = 1 - rng.exponential(variance, count)
    areas = -2 * np.pi * variance * np.log(1 - SHARES) * SQUARE_DEGREES
    return placed(height, rng.uniform(0, 2 * np.pi, count), ra, dec), areas


@pytest.mark.parametrize(
    ("degrees", "ra", "dec"),
    [(0.003, 2.0, 0.5), (4, 0.0, -0.3), (4, 1.0, np.pi / 2)],
    ids=["tiny", "across RA 0", "on the pole"],
)
def test_a_patch(degrees, ra, dec):
    samples, areas = patch(degrees, ra, dec)
    assert sky_regions(*samples).areas == pytest.approx(areas, rel=0.06)


def test_a_thin_ring():
    rng, width = np.random.default_rng(2), np.radians(0.1)
    ring = placed(rng.normal(0.6, width, 8000), rng.uniform(0, 2 * np.pi, 8000), 0.3, 0.4)
    areas = 2 * np.pi * 2 * width * norm.ppf(0.5 + SHARES / 2) * SQUARE_DEGREES
    assert sky_regions(*ring).areas == pytest.approx(areas, rel=0.1)


def test_the_whole_sky():
    rng = np.random.default_rng(3)
    regions = sky_regions(rng.uniform(0, 2 * np.pi, 4000), np.arcsin(rng.uniform(-1, 1, 4000)))
    assert regions.areas == pytest.approx(41253 * SHARES, rel=0.05)


def test_regions_hold_their_share_of_fresh_samples_though_samples_repeat():
    def two_patches(count, seed):
        return np.hstack([patch(2, 1, 0.5, count, seed)[0], patch(2, 4, -0.5, count, seed + 1)[0]])

    regions = sky_regions(*np.repeat(two_patches(1500, 4), 4, axis=1))
    fresh = regions.kernels.density(directions(*two_patches(3000, 6)))
    assert [np.mean(fresh >= edge) for edge in regions.edges] == pytest.approx(LEVELS, abs=0.035)
    assert regions.areas == pytest.approx(2 * patch(2, 0, 0)[1], rel=0.1)


def test_a_stuck_sampler_has_no_regions():
    assert sky_regions(np.repeat([1.0, 1.1], 500), np.zeros(1000)) is None


def test_the_projection_is_mollweides_with_ra_to_the_left():
    from matplotlib.projections.geo import MollweideAxes

    ra, dec = np.random.default_rng(4).uniform([0, -1.4], [2 * np.pi, 1.4], (50, 2)).T
    theirs = MollweideAxes.MollweideTransform(1).transform(np.column_stack([np.pi - ra, dec]))
    assert mollweide(directions(ra, dec)) == pytest.approx(theirs / np.sqrt(2), abs=2e-3)


def test_the_close_view_has_east_to_the_left():
    samples, _ = patch(1, 0.0, 0.0, 1000)
    close = sky_figure(sky_regions(*samples), directions(np.radians(2), np.radians(1))).axes[1]
    assert close.xaxis_inverted()
    assert close.lines[-1].get_xydata()[0] == pytest.approx([2, 1], abs=0.6)
