"""From the unit cube to a binary's place on the sky and its orientation."""

import math

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.arrays import pytree
from askance.gw.data.detectors import Network
from askance.gw.waveform.pairs import turn
from askance.gw.waveform.signal import Point
from askance.inference.priors import Priors


@pytree
class Angles:
    """`frame` has three axes in equatorial coordinates, the last along a detectors' baseline.

    Without it, the sky too is given by its priors' quantiles.
    """

    priors: Priors = eqx.field(static=True)
    frame: Array | None

    def __call__(self, unit: Point) -> dict[str, Array]:
        sampled, fixed = self.priors.sampled, self.priors.fixed
        point = {
            name: sampled[name].quantile(x) if name in sampled else jnp.asarray(fixed[name], float)
            for name, x in unit.items()
        }
        return point if self.frame is None else point | self.sky(unit)[0]

    def sky(self, unit: Point) -> tuple[dict[str, Array], Array]:
        """Evenly over the sky, with one coordinate for the delay; and the log density of that."""
        frame = self.frame
        assert frame is not None
        height, azimuth = 2 * unit["dec"] - 1, turn(math.tau * unit["ra"])
        radius = jnp.sqrt(1 - height**2)
        x, y, z = radius * (azimuth.real * frame[0] + azimuth.imag * frame[1]) + height * frame[2]
        first, level = self.priors.support("ra")[0], jnp.sqrt(x**2 + y**2)
        sky = {"ra": first + (jnp.arctan2(y, x) - first) % math.tau, "dec": jnp.arctan2(z, level)}
        return sky, jnp.log(level / (4 * math.pi))


def baseline_frame(network: Network, first: int, second: int) -> Array:
    vertices = np.asarray(network.vertices)
    baseline = vertices[first] - vertices[second]
    baseline /= np.linalg.norm(baseline)
    # The seam of the azimuth lies in the detectors' plane, where they are least sensitive.
    seam = np.cross(baseline, vertices[first])
    seam /= np.linalg.norm(seam)
    cos, sin = np.cos(network.sidereal_time), np.sin(network.sidereal_time)
    to_sky = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    return jnp.asarray(np.array([seam, np.cross(baseline, seam), baseline]) @ to_sky)
