"""The built-in models, called from Python."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

import askance
from timings.probes.measuring import Points, batch_size, part, report, singly, singly_and_in_batches
from timings.probes.photometry import JET_BANDS, JET_BOX, PLACE, afterglowpy_time

_KILONOVA_BANDS = ["ps1::g", "ps1::r", "ps1::z", "2massj"]
_KILONOVA_BOX = {"log10_mej": (-3, -1), "log10_vej": (-1.5, -0.55), "log10_Xlan": (-9, -1)}
_BINARY_BOX = {"mass_ratio": (0.125, 1), "chi_1": (-0.8, 0.8), "chi_2": (-0.8, 0.8)}
_VIEW_BOX = {
    "chirp_mass": (20, 45),
    "luminosity_distance": (200, 900),
    "theta_jn": (0, 3),
    "phase": (0, 6),
}
_ROWS, _SAMPLES, _DURATION = 100, 4096, 4


def light_curves() -> None:
    report(bands=_KILONOVA_BANDS)
    top_hat = {name: ends for name, ends in JET_BOX.items() if name != "thetaWing"}
    for name, box in {
        "kasen2017": _KILONOVA_BOX,
        "gaussian_jet": JET_BOX,
        "tophat_jet": top_hat,
    }.items():
        is_jet, points = name != "kasen2017", _draws(box, 256)
        days = np.geomspace(*((1, 1000) if is_jet else (0.5, 12)), _ROWS)
        bands = np.resize(JET_BANDS if is_jet else _KILONOVA_BANDS, _ROWS)
        call = partial(_magnitudes, askance.load_model(name), days, bands)
        peer = partial(afterglowpy_time, name, points, PLACE, days, bands, 2)
        _time(f"`{name}`, `predict`", call, points, {"afterglowpy": peer} if is_jet else {})


def waveforms() -> None:
    model, binaries = askance.load_model("aligned_bbh"), _draws(_BINARY_BOX, 16)
    grids = {
        "time": np.linspace(-4000, 100, _SAMPLES),
        "frequency": np.geomspace(0.001, 0.2, _SAMPLES),
    }
    for name, grid in grids.items():
        _time(f"`modes({name}=)`", partial(_modes, model, {name: grid}), binaries, {})
    _time("`remnant`", lambda x: model.remnant(x).mean, _draws(_BINARY_BOX, 256), {})
    points, frequency = _draws(_BINARY_BOX | _VIEW_BOX, 16), np.arange(1, _SAMPLES + 1) / _DURATION

    def bilby_time() -> float:
        from timings.probes.bilby_peer import generator

        return singly(generator(_DURATION, 2 * frequency[-1]).frequency_domain_strain, points, 1)

    call = partial(model.polarizations, frequency=frequency[frequency >= 20])
    _time("`polarizations`", call, points, {"bilby, IMRPhenomXHM": bilby_time})


def _time(label: str, call: Callable, points: Points, peers: Mapping[str, Callable]) -> None:
    with part(label):
        figures = singly_and_in_batches(call, points)
        for name, peer in peers.items():
            with part(name):
                figures |= {"name": name, "peer": peer()}
        report(**{f"row {label}": figures})


def _draws(box: Mapping[str, tuple[float, float]], number: int) -> Points:
    random = np.random.default_rng(0)
    return {name: random.uniform(*ends, batch_size(number)) for name, ends in box.items()}


def _magnitudes(model: Any, days: np.ndarray, bands: np.ndarray, point: dict) -> tuple:
    prediction = model.predict(point | PLACE, days, bands)
    return prediction.mean, prediction.std


def _modes(model: Any, grid: dict, point: dict) -> list:
    return [mode.mean for mode in model.modes(point, **grid).values()]
