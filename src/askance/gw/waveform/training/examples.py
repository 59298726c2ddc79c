"""From a run to what training keeps of it: its curves, and its modes where they are tested."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from askance.gw.waveform import axes
from askance.gw.waveform.model import BinaryModel
from askance.gw.waveform.training import joining
from askance.gw.waveform.training.base import Base, box_of
from askance.gw.waveform.training.joining import Joined
from askance.gw.waveform.training.sampling import PHASES, SHARES, along_orbit, in_frequency, in_time
from askance.gw.waveform.training.simulation import Run, Simulation, UnfitError

# Simulations aimed at the edge of a domain land on both sides of it.
EDGE = 0.005
SHORTEST, IN_PLANE_SPIN = 400.0, 0.01
# Even in the logarithm through the inspiral, and closer about the merger.
TEST_TIMES = np.concatenate(
    [-np.geomspace(1e6, 5000, 8), -np.geomspace(3000, 60, 16), np.linspace(-45, 75, 25)]
)


class Example(NamedTuple):
    """`curves` are, by table, the difference from the base if there is one.

    `truth` (7, T) is at TEST_TIMES, and NaN where the run says nothing. `seam` has, along each
    table's axis, where the base begins to hand over to the run and where it has, if it does.
    """

    name: str
    binary: np.ndarray
    curves: dict[str, np.ndarray]
    present: np.ndarray
    has_dynamics: bool
    truth: np.ndarray
    seam: dict[str, np.ndarray] | None

    @property
    def joint(self) -> float:
        return self.seam["time"][1] if self.seam else axes.TIMES[0]


def example_of(run: Run, model: BinaryModel, is_base: bool, eccentricity: float) -> Example:
    """`model` sets the conventions and the scale of frequency, even if it is not the base."""
    _check_binary(run, box_of(model), eccentricity)
    base = Base(model, run.binary)
    simulation, reference, ringdown = run.simulation, base.simulation(), base.ringdown()
    if not run.is_standard:
        simulation = joining.standardised(simulation, reference)
    if simulation.time[0] > -SHORTEST:
        raise UnfitError(
            f"it starts {-simulation.time[0]:.3g} M before the peak, and {SHORTEST:g} are needed"
        )
    joining.check_alike(simulation, reference)
    if (measured := joining.eccentricity(simulation, reference)) > eccentricity:
        raise UnfitError(f"its phase swings as an eccentricity of {measured:.2g} would make it")

    seam, has_dynamics, ends = None, bool(len(simulation.dynamics)), axes.TIMES
    if _is_whole(simulation, ringdown) and simulation.present.all() and has_dynamics:
        curves = {
            "time": in_time(simulation),
            "frequency": in_frequency(simulation, ringdown, run.binary[0]),
            "dynamics": along_orbit(simulation),
        }
    elif is_base:
        kept = simulation.time > -2e5
        joined = joining.join(Simulation(*(x[kept] for x in simulation[:3])), reference)
        curves, seam = _joined_curves(joining.circular(joined, reference), base, ringdown)
        has_dynamics, ends = False, (joined.joint, joined.end)
    else:
        raise UnfitError(
            "with no base, a run needs all seven modes and the dynamics, from an orbital frequency "
            f"of {SHARES[0] * ringdown:.2g} / M to {axes.TIMES[1]:g} M after the peak"
        )
    if is_base:
        curves = {table: values - base.curves(table) for table, values in curves.items()}
    if not all(np.isfinite(values).all() for values in curves.values()):
        raise UnfitError("its orbit does not speed up steadily")
    is_known = np.outer(simulation.present, (ends[0] <= TEST_TIMES) & (ends[1] >= TEST_TIMES))
    truth = np.where(is_known, simulation.modes(TEST_TIMES.clip(*ends)).T, np.nan)
    return Example(run.name, run.binary, curves, simulation.present, has_dynamics, truth, seam)


def is_inside(binary: np.ndarray, box: np.ndarray, margin: float = EDGE) -> bool:
    room = margin * np.array([binary[0], 1, 1])
    return bool(((binary >= box[:, 0] - room) & (binary <= box[:, 1] + room)).all())


def _check_binary(run: Run, box: np.ndarray, eccentricity: float) -> None:
    if run.in_plane_spin > IN_PLANE_SPIN:
        raise UnfitError(
            f"it precesses, with a spin of {run.in_plane_spin:.2g} in the orbit's plane"
        )
    if run.eccentricity > eccentricity:
        raise UnfitError(f"its eccentricity is {run.eccentricity:.2g}")
    if not is_inside(run.binary, box):
        raise UnfitError(
            "its mass ratio and spins, {:.4g}, {:.4g} and {:.4g}, are outside the domain".format(
                *run.binary
            )
        )


def _is_whole(simulation: Simulation, ringdown: float) -> bool:
    time, phase = simulation.time, simulation.phase
    first = (phase[1] - phase[0]) / (time[1] - time[0])
    return first <= SHARES[0] * ringdown and time[-1] >= axes.TIMES[1]


def _joined_curves(
    joined: Joined, base: Base, ringdown: float
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """Well before the seam the base's own tables serve, moved in time and phase."""
    simulation, shift, offset = joined[:3]
    orbit, frequency = CubicSpline(simulation.time, simulation.phase), SHARES * ringdown
    early = min(joined.start, -3000) * np.array([4, 2])
    if (np.diff(orbit(-np.geomspace(-simulation.time[0], 500, 120), 1)) <= 0).any():
        raise UnfitError("its orbit does not speed up steadily")

    spectrum, (low, high) = base.curves("frequency"), orbit(early, 1)
    unit = axes.newtonian_clock(frequency, base.binary[0]) + 1
    spectrum[0, 0] += (offset + frequency * shift) / unit
    share = axes.rising((frequency - low) / (high - low), np)
    spectrum += share * (in_frequency(simulation, ringdown, base.binary[0]) - spectrum)

    dynamics, is_late = base.curves("dynamics"), orbit(early[1]) < PHASES
    dynamics[0, 0] = CubicSpline(PHASES, dynamics[0, 0])(PHASES - offset) - shift
    before = simulation.time < 10
    if (np.diff(simulation.phase[before]) <= 0).any():
        raise UnfitError("the phase of its (2,2) mode does not advance steadily")
    inverse = CubicSpline(simulation.phase[before], simulation.time[before])
    dynamics[0, 0, is_late] = inverse(PHASES[is_late])

    times = np.array([joined.start, joined.joint])
    seam = {"time": times, "frequency": orbit(times, 1) / ringdown, "dynamics": orbit(times)}
    return {"time": in_time(simulation), "frequency": spectrum, "dynamics": dynamics}, seam
