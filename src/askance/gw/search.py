"""Finding the signal: a rough, wide posterior of masses, spins and times from the (2,2) mode.

Each detector has its own amplitude and phase, and times need only be within light's reach of each
other. This places the fast likelihood's nodes, the default systematics and a time domain's
windows, and guides the sampler.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.ndimage import maximum_filter1d
from scipy.special import softmax

from askance.arrays import in_numpy
from askance.compilation import compiled
from askance.gw.derived import intrinsic
from askance.gw.likelihood.dense import DenseLikelihood
from askance.gw.likelihood.examples import EXAMPLES, Examples, candidates, modes_at
from askance.gw.matched_filter import MatchedFilter
from askance.gw.waveform import axes
from askance.inference.prior_arrays import PriorArrays
from askance.inference.priors import Priors

_WALKERS, _SWEEPS = 128, 24
_MOST_DRAWS, _FORBIDDEN = 200 * _WALKERS, -1e6


class Pilot(NamedTuple):
    """Draws (T,) from the prior times the likelihood to this `power`, the best one first.

    `profile` is the highest squared ratio that any template had at each of `times`.
    """

    points: dict[str, np.ndarray]
    arrivals: np.ndarray  # (T, D), seconds from the trigger
    snr: np.ndarray  # (T, D)
    power: float
    times: np.ndarray
    profile: np.ndarray
    has_all_modes: bool = False

    @property
    def loudness(self) -> float:
        """The network's signal-to-noise ratio."""
        return float(np.linalg.norm(self.snr[0]))

    @property
    def slack(self) -> float:
        """For the nodes: the louder a signal, the further these draws lie beyond its posterior."""
        return float(np.clip(np.sqrt(0.3 / self.power), 1, 2.5))


def search(dense: DenseLikelihood, priors: Priors, height: float = 100.0) -> Pilot:
    """The likelihood's logarithm is scaled down to about `height`, which widens the draws.

    The seed is fixed, so the likelihood is the same whatever the fit's seed.
    """
    random, signal = np.random.default_rng(0), dense.signal
    earliest, latest = np.array(priors.support("geocent_time")) - signal.trigger_time
    matched = MatchedFilter(dense, (earliest, latest))
    vertices = np.asarray(signal.network.vertices)
    apart = np.linalg.norm(vertices[:, None] - vertices, axis=-1)
    reach = np.ceil(apart / (matched.times[1] - matched.times[0])).astype(int) + 1
    names = signal.waveform.parameters
    own = priors.only(names, intrinsic(dict.fromkeys(names, 1.0)))
    profile = np.zeros(len(matched.times))

    def points_at(unit: np.ndarray) -> dict[str, np.ndarray]:
        columns = np.asarray(_quantiles(own.arrays, unit)).T if own.sampled else ()
        drawn = dict(zip(own.sampled, columns, strict=True))
        return {name: drawn.get(name, np.full(len(unit), own.fixed.get(name))) for name in names}

    def score(unit: np.ndarray) -> np.ndarray:
        points = points_at(unit)
        is_allowed = np.broadcast_to(own.allows(points | intrinsic(points)), len(unit))
        squares = _coincident(matched(points), reach, 0) * is_allowed[:, None]
        np.maximum(profile, squares.max(axis=0), out=profile)
        return np.where(is_allowed, squares.max(axis=1) / 2, _FORBIDDEN)

    unit = random.random((_first_draws(priors, float(dense.frequency[0])), len(own.sampled)))
    if "chirp_mass" in own.sampled:
        # Light binaries are the hardest to hit, so they get more than their share.
        unit[::2, list(own.sampled).index("chirp_mass")] **= 4
    scores = np.concatenate([score(piece) for piece in np.split(unit, len(unit) // _WALKERS)])
    unit, scores, power = _settle(score, unit, scores, height, random)

    points = points_at(unit[np.argsort(-scores, kind="stable")])
    squares = matched(points)
    rows = _draw_times(squares, reach, power, random)
    jitter = random.uniform(-0.5, 0.5, rows.shape) * (matched.times[1] - matched.times[0])
    snr = np.sqrt(np.take_along_axis(squares, rows[..., None], axis=2)[..., 0].astype(float))
    return Pilot(points, matched.times[rows] + jitter, snr, power, matched.times, profile)


def examples_from(pilot: Pilot, dense: DenseLikelihood) -> Examples:
    """The pilot's draws, as loud as the data allow and at inclinations that bring out all modes."""
    rows = np.linspace(0, len(pilot.snr) - 1, EXAMPLES).astype(int)
    points = {name: values[rows] for name, values in pilot.points.items()}
    arrivals = pilot.arrivals[rows]
    points["geocent_time"] = dense.signal.trigger_time + arrivals.mean(axis=1)
    bins, weights = candidates(dense)
    norms = np.sqrt(np.abs(modes_at(dense, points, bins)[0][:, 0]) ** 2 @ weights.T)
    angles = {"theta_jn": np.resize([0.6, 1.0, 1.3], len(rows))}
    plus, cross = in_numpy(dense.signal.waveform.polarization, angles)
    sizes = np.hypot(np.abs(plus), np.abs(cross))
    gains = ((pilot.snr[rows] + 1) / np.maximum(norms, 1e-30))[..., None] * sizes[:, None]
    return Examples(points, arrivals, gains / sizes[:, None, :1])


@compiled
def _quantiles(priors: PriorArrays, unit: Array) -> Array:
    return jnp.vectorize(priors.quantile, signature="(d)->(d)")(unit)


def _first_draws(priors: Priors, lowest_frequency: float) -> int:
    """More for a prior that spans more cycles where the detectors listen."""
    if "chirp_mass" not in priors.sampled:
        return 8 * _WALKERS
    orbital = np.pi * max(50.0, lowest_frequency) * axes.SOLAR_MASS
    lightest, heaviest = axes.newtonian_clock(orbital * np.array(priors.support("chirp_mass")), 1)
    wanted = 512 + 30 * (lightest - heaviest) + 10 * lightest
    return min(_MOST_DRAWS, _WALKERS * int(wanted // _WALKERS))


def _coincident(squares: np.ndarray, reach: np.ndarray, first: int) -> np.ndarray:
    """The network's best squared ratio (T, times) for each time in detector `first`."""
    sizes = 2 * reach[first] + 1
    sizes[first] = 1
    return np.sum([maximum_filter1d(squares[:, k], size) for k, size in enumerate(sizes)], axis=0)


def _settle(
    score: Callable[[np.ndarray], np.ndarray],
    unit: np.ndarray,
    scores: np.ndarray,
    height: float,
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Cool a population of the best draws, moving it by differential evolution."""
    power = 0.0
    for sweep in range(4 * _SWEEPS):
        final = float(np.clip(height / max(scores.max(), 1.0), 0.0002 * height, 0.4))
        if sweep >= _SWEEPS and power >= final:
            break
        rise = max(final - power, 0.0)
        kept_out = np.where(scores > _FORBIDDEN, 0, _FORBIDDEN)
        least = min(_WALKERS / 4, np.sum(kept_out == kept_out.max()) / 2)
        while np.sum((weights := softmax(rise * scores + kept_out)) ** 2) > 1 / least:
            rise *= 0.8
        if rise > 0:
            power = final if rise == final - power else power + rise
            spokes = (random.random() + np.arange(_WALKERS)) / _WALKERS
            kept = np.searchsorted(np.cumsum(weights), spokes).clip(max=len(unit) - 1)
            unit, scores = unit[kept], scores[kept]
        steps = random.permutation(unit) - random.permutation(unit)
        steps += 0.02 * unit.std(axis=0) * random.standard_normal(unit.shape)
        moved = unit + steps * 20 ** -random.random((_WALKERS, 1))
        is_inside = np.all((moved > 0) & (moved < 1), axis=1)
        tried = score(np.where(is_inside[:, None], moved, unit))
        accepted = is_inside & (power * (scores - tried) < random.exponential(size=_WALKERS))
        unit, scores = np.where(accepted[:, None], moved, unit), np.where(accepted, tried, scores)
    return unit, scores, power


def _draw_times(
    squares: np.ndarray, reach: np.ndarray, power: float, random: np.random.Generator
) -> np.ndarray:
    """Indices (T, D) of times. The first draw, which is the reference, takes the best ones."""
    noise = 2 / power * random.gumbel(size=squares.shape)
    noise[0] = 0
    first = int(squares.max(axis=2).mean(axis=0).argmax())
    anchor = np.argmax(_coincident(squares, reach, first) + noise[:, first], axis=1)
    distance = np.abs(np.arange(squares.shape[2]) - anchor[:, None, None])
    rows = np.where(distance <= reach[first][:, None], squares + noise, -np.inf).argmax(axis=2)
    rows[:, first] = anchor
    return rows
