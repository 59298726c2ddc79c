"""What the fast likelihoods share: the signal at a few frequencies, over a reference's phase.

That ratio is smooth in frequency, mode by mode, and so is a spline through N nodes. Every inner
product is then a sum over the nodes, with weights that are computed once.
"""

import abc
from typing import Any, NamedTuple

import numpy as np
from jax import Array

from askance.arrays import library_of, pytree, stored
from askance.gw.distortions.distortion import Distortion
from askance.gw.waveform.modes import Modes
from askance.gw.waveform.pairs import Pair, total, turn
from askance.gw.waveform.signal import Point, Signal

# As many points as keep their arrays in the processor's cache.
NODE_BATCH = 32


class Nodes(NamedTuple):
    """They were chosen for steps of phase (D, N - 1) and a loudness <h|h> up to these."""

    frequency: Any  # (N,)
    phase: Any  # (J, N), the reference's
    arrivals: Any  # (D,), the reference's
    delay_weights: Any  # (N,), from a change in the main mode's phase to the delay that it mimics
    steps: Any
    loudness: Any


class Overlaps(NamedTuple):
    """At a phase of 0 and 1 Mpc: (d|h_j), (J,), and (h_j|h_j'), (J, J), both complex."""

    with_data: Pair
    with_each_other: Pair

    def turned(self, by: Pair) -> tuple[Array, Array]:
        """<d|h> and <h|h>, with each mode multiplied `by` a number."""
        modes = range(len(by.real))
        others = total(self.with_each_other[:, j] * by[j] for j in modes)
        with_data, loudness = stored((by.conj().dot(self.with_data), by.dot(others)))
        return total(with_data[j] for j in modes), total(loudness[j] for j in modes)


class Seen(NamedTuple):
    """A signal at the nodes, before its phase and distance are chosen."""

    modes: Modes
    gains: Pair  # (D, J)
    lags: Array  # (D, N): the phase from arriving later than the reference
    delays: Pair  # (D, N): exp(i lags)
    carrier: Pair  # (J, N): what turns a content into the mode over the reference's phase
    values: Pair  # (J, N)


@pytree
class View:
    """The likelihood at points that differ only in phase, distance and systematics."""

    likelihood: "NodeLikelihood"
    seen: Seen
    overlaps: Overlaps
    work: Any

    def __call__(self, point: Point) -> Array:
        return self.likelihood.finish(self, point)

    def loudness(self, point: Point) -> Array:
        """<h|h>."""
        return self.likelihood.loudness_in(self, point)


@pytree
class NodeLikelihood(abc.ABC):
    """`bases` are the distortions' splines at the nodes.

    Whether the model's error `varies` or is frozen is an array, so both share their compiled code.
    It is None unless that error is correlated.
    """

    signal: Signal
    nodes: Nodes
    distortions: tuple[Distortion, ...]
    bases: tuple[Array, ...]
    varies: Array | bool | None

    def __call__(self, point: Point) -> Array:
        return self.view(point)(point)

    def emitted(self, point: Point) -> Modes:
        return self.signal.waveform.emitted(point, self.nodes.frequency)

    def mimicked_delay(self, emitted: Modes) -> Array:
        """How much later than the reference this waveform must peak, to look most like it."""
        drift = emitted.phase[0] - self.nodes.phase[0]
        xp = library_of(drift)
        if not self.signal.waveform.orders.any():
            # Its phase is in its content, and the nodes are close enough to unwrap that.
            drift = xp.unwrap(xp.angle((emitted.content[0] * turn(drift)).value))
        return xp.sum(self.nodes.delay_weights * drift)

    def view(self, point: Point, emitted: Modes | None = None) -> View:
        signal, nodes = self.signal, self.nodes
        modes = signal.faded(emitted or self.emitted(point), point)
        carrier = modes._replace(phase=modes.phase - nodes.phase).carrier
        lags = (
            -2 * np.pi * (signal.arrivals(point) - nodes.arrivals)[:, None] * nodes.frequency[None]
        )
        values = stored(carrier * modes.content)
        seen = Seen(modes, signal.gains(point), lags, stored(turn(lags)), carrier, values)
        return View(self, seen, *self.overlaps(seen))

    def loudness(self, point: Point) -> Array:
        """<h|h>."""
        return self.view(point).loudness(point)

    def loudness_in(self, view: View, point: Point) -> Array:
        return view.overlaps.turned(self.signal.orientation(point))[1]

    def attempt(self, point: Point) -> tuple[Array, Array]:
        """The value, and whether the point is like those that the nodes were chosen for."""
        view = self.view(point)
        drift = view.seen.modes.phase[0] - self.nodes.phase[0]
        # The spline's squared error grows as this power of a step; the intervals share it evenly.
        steps = library_of(drift).diff(drift[None] + view.seen.lags)
        is_near = ((steps / self.nodes.steps) ** 12).mean() <= 1
        loudness = view.overlaps.turned(self.signal.orientation(point))[1]
        return view(point), is_near & (loudness <= self.nodes.loudness)

    def error_columns(self, seen: Seen, turned: Pair) -> Pair:
        """(K, J, N), like `seen.values` turned."""
        error = self.signal.waveform.error(seen.modes)
        return stored(error * stored(seen.carrier * turned[:, None])[None])

    @abc.abstractmethod
    def overlaps(self, seen: Seen) -> tuple[Overlaps, Any]:
        """And whatever else `finish` needs."""

    @abc.abstractmethod
    def finish(self, view: View, point: Point) -> Array:
        """The logarithm of the likelihood ratio."""
