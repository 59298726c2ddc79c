"""Whether every binary of a prior fits within the model and the segment."""

import math
from typing import Any, NamedTuple

import numpy as np

from askance.arrays import in_numpy
from askance.errors import InputError
from askance.gw.data.detectors import EARTH_RADIUS
from askance.gw.data.segment import Segment
from askance.gw.waveform import axes
from askance.gw.waveform.axes import SOLAR_MASS
from askance.gw.waveform.catalogue import built_in
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.modes import FrequencyTable
from askance.gw.waveform.signal import Point
from askance.inference.priors import Priors

HEAVIEST = 1000.0  # chirp mass
_RINGDOWN = 100  # M


class Limit(NamedTuple):
    """The least chirp mass that can be fitted, and what goes wrong below it."""

    chirp_mass: float
    cause: str


def fade_in(segment: Segment) -> tuple[float, float]:
    """When modes begin to fade in, in seconds from the trigger, and how long that takes."""
    return segment.start + EARTH_RADIUS, max(segment.roll_off, min(0.2, -segment.start / 8))


def simulated_limit(priors: Priors, model: BinaryModel, lowest_frequency: float) -> Limit:
    total = axes.LOWEST_ORBITAL_FREQUENCY / (np.pi * lowest_frequency * SOLAR_MASS)
    return Limit(
        _rounded_up(total * axes.symmetric_mass_ratio(priors.support("mass_ratio")[1]) ** 0.6),
        f"{model.name} does not reach back to {lowest_frequency:g} Hz, and nothing is "
        "extrapolated. A `frequency_range` that starts higher would do",
    )


def segment_limit(priors: Priors, model: BinaryModel | None, segment: Segment) -> Limit:
    """A user's waveform, for which `model` is None, is taken to last as long as the built-in."""
    timer = model or built_in("aligned_bbh")
    room = priors.support("geocent_time")[0] - segment.trigger_time - sum(fade_in(segment))
    masses = np.geomspace(HEAVIEST / 4000, HEAVIEST, 128)
    low, high = np.clip(priors.support("mass_ratio"), *timer.domain["mass_ratio"])
    binaries: dict[str, Any] = {"mass_ratio": np.geomspace(low, high, 3)}
    # Aligned spins make the inspiral longest.
    for name in ("chi_1", "chi_2"):
        binaries[name] = priors.support(name)[1] if model else timer.domain[name][1]
    entries = in_numpy(_entries, binaries, timer.in_frequency, masses, segment.frequency[0])
    lasts = np.maximum(np.minimum.accumulate(-entries.min(axis=0)), 1e-9)
    return Limit(
        _rounded_up(np.exp(np.interp(-np.log(max(room, 1e-9)), -np.log(lasts), np.log(masses)))),
        f"the (2,2) mode from {segment.frequency[0]:g} Hz is longer than the {-segment.start:g} s "
        "before the trigger, less the taper. A longer `duration` or a higher `frequency_range` "
        "would hold it",
    )


def _entries(binary: Point, table: FrequencyTable, chirp_masses: Any, frequency: float) -> Any:
    """When (2,2) passes a frequency, in seconds from the peak."""
    masses = SOLAR_MASS * axes.total_mass({**binary, "chirp_mass": chirp_masses})
    return masses * table(binary, frequency * masses).time[0]


def _rounded_up(mass: float) -> float:
    return math.ceil(mass * 100) / 100


def check_ringdown(priors: Priors, end: float) -> None:
    """`end` is the GPS time at which the segment's closing taper begins."""
    ratio = max(priors.support("mass_ratio")[0], 1e-3)
    mass = axes.total_mass({"chirp_mass": priors.support("chirp_mass")[1], "mass_ratio": ratio})
    over = priors.support("geocent_time")[1] + EARTH_RADIUS + _RINGDOWN * SOLAR_MASS * mass - end
    if over > 0:
        raise InputError(
            f"strain.post_trigger: the latest and heaviest binary of the priors rings {over:.2g} s "
            "past the end of the data that are used. Make this longer, or narrow the priors."
        )
