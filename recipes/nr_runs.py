"""Waveforms that stand for nature: numerical-relativity runs, and NRSur7dq2.

NR_RUNS names the folder of the runs and their index.json.
NRSur7dq2 needs lalsuite, and LAL_DATA_PATH naming the folder of NRSur7dq2.h5, which is in the
source package on PyPI.
"""

import json
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.stats import qmc

from askance.gw.waveform.axes import MODES, SOLAR_MASS

# The amplitude that extraction at a finite radius leaves too high in the Georgia Tech runs.
_EXCESS = 1.018
_LARGEST_SPIN, _LOWEST_RATIO = 0.8, 1 / 8


class Run(NamedTuple):
    """`modes` are r h / M at `time`, in M from the peak, by their row in MODES."""

    name: str
    family: str
    binary: dict[str, float]
    time: np.ndarray
    modes: dict[int, np.ndarray]


def simulations(folder: Path | None = None) -> list[Run]:
    """The runs in the model's domain that hold a merger and some orbits before it."""
    runs, folder = [], folder or Path(os.environ["NR_RUNS"])
    for entry in json.loads((folder / "index.json").read_text()):
        name, spins = entry["id"], (entry["chi1z"], entry["chi2z"])
        if entry["t_start"] > -250 or 1 / entry["q"] < _LOWEST_RATIO:
            continue
        # The model refuses a run that is a little past its edge, and moving it there is an error.
        if max(map(abs, spins)) > _LARGEST_SPIN + 1e-3:
            continue
        with np.load(folder / f"{name}.npz") as file:
            suffix = "_inf" if "h22_inf" in file else ""
            # The few finite-radius runs with no correction are ten times worse than the others.
            if name.startswith("GT") and not suffix:
                continue
            keys = {row: f"h{ell}{m}{suffix}" for row, (ell, m) in enumerate(MODES)}
            scale = _EXCESS if suffix else 1.0
            modes = {j: file[key].astype(complex) / scale for j, key in keys.items() if key in file}
            time = file["t"].astype(float)
        family = "Georgia Tech" if suffix else "SXS" if len(modes) > 1 else "SXS, (2,2) only"
        chi_1, chi_2 = np.clip(spins, -_LARGEST_SPIN, _LARGEST_SPIN).tolist()
        binary = {"mass_ratio": min(1.0, 1 / entry["q"]), "chi_1": chi_1, "chi_2": chi_2}
        runs.append(Run(name, family, binary, time, modes))
    return runs


def binaries(count: int, seed: int, lowest_ratio: float) -> list[dict[str, float]]:
    """Spread evenly in the spins and the mass ratio's logarithm."""
    return [
        {"mass_ratio": lowest_ratio**a, "chi_1": 1.6 * b - 0.8, "chi_2": 1.6 * c - 0.8}
        for a, b, c in qmc.Halton(3, seed=seed).random(count).tolist()
    ]


def nrsur7dq2(binary: dict[str, float]) -> Run:
    import lal
    import lalsimulation

    total, ratio = 60.0, binary["mass_ratio"]
    masses = (x * total * lal.MSUN_SI / (1 + ratio) for x in (1, ratio))
    spins = 0, 0, binary["chi_1"], 0, 0, binary["chi_2"]
    series = lalsimulation.SimInspiralChooseTDModes(
        *(0.0, 0.5 * total * SOLAR_MASS, *masses, *spins, 0.0, 0.0, total * lal.MRSUN_SI),
        *(None, 4, lalsimulation.NRSur7dq2),
    )
    modes = {
        row: np.array(lalsimulation.SphHarmTimeSeriesGetMode(series, ell, m).data.data)
        for row, (ell, m) in enumerate(MODES)
        if ell <= 4
    }
    power = sum(abs(mode) ** 2 for mode in modes.values())
    time = 0.5 * np.arange(len(power))
    turns = CubicSpline(time, power).derivative().roots(extrapolate=False)
    peak = turns[np.argmin(abs(turns - time[np.argmax(power)]))]
    name = "NRSur7dq2 " + " ".join(f"{x:.3f}" for x in binary.values())
    return Run(name, "NRSur7dq2", binary, time - peak, modes)


def phenom_xas(binary: dict[str, float], frequency: np.ndarray) -> np.ndarray:
    """IMRPhenomXAS's (2,2) mode as in FrequencyTable, but for its time and phase."""
    import lal
    import lalsimulation

    total, ratio = 60.0, binary["mass_ratio"]
    masses = (x * total * lal.MSUN_SI / (1 + ratio) for x in (1, ratio))
    hertz = lal.CreateREAL8Sequence(len(frequency))
    hertz.data = frequency / (total * SOLAR_MASS)
    plus, _ = lalsimulation.SimInspiralChooseFDWaveformSequence(
        *(0.0, *masses, 0, 0, binary["chi_1"], 0, 0, binary["chi_2"], 20.0),
        *(total * lal.MRSUN_SI, 0.0, None, lalsimulation.IMRPhenomXAS, hertz),
    )
    return plus.data.data / (total * SOLAR_MASS * np.sqrt(5 / (16 * np.pi)))
