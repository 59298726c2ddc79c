"""Measure the default systematics for strain, src/askance/gw/builtin/waveform_budget.json.

LAL_DATA_PATH=FOLDER python recipes/waveform_budget.py

FOLDER holds NRSur7dq2.h5: see nr_runs.py.
"""

import json
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from nr_hybrid import Hybrid, hybrid, ringdown_frequency
from nr_runs import binaries, nrsur7dq2, phenom_xas, simulations

import askance
from askance.gw.distortions import budget
from askance.gw.distortions.budget import Group, Residuals
from askance.gw.waveform.axes import MODES, ORDERS
from askance.gw.waveform.model import BinaryModel

# Of the (2,2) ringdown frequency: 20 Hz at 10 solar masses is above the lowest.
_LOWEST, _CELLS = 0.008, 64
# Below this share, where most runs have not begun, a second waveform family speaks for them.
_EARLY = 0.15
_RANK = 14
# A group with less of the (2,2) mode's energy than this is all but absent, and has no ratio.
_FAINT = 3e-4


class Measured(NamedTuple):
    """One run's residuals, by group, as a factor of rank 1; None where it has none."""

    family: str
    binary: dict[str, float]
    groups: list[Residuals | None]


def edges(group: Group) -> np.ndarray:
    """Up to where the ringdown of the group's loudest mode has died away."""
    return np.geomspace(_LOWEST, 0.63 * group.modes[0][0], _CELLS + 1)


def centres(group: Group) -> np.ndarray:
    return np.sqrt(edges(group)[1:] * edges(group)[:-1])


def measure(run: Hybrid) -> Measured:
    shares, groups = run.frequency / run.ringdown, []
    dominant, higher = budget.growth(run.binary)
    late = shares > 0.3
    energy = np.sum(abs(run.frequency * run.model)[:, late] ** 2, axis=1)
    heard = (shares < edges(budget.GROUPS[0])[-1]) & (abs(run.model[0]) > 0)
    lag = np.angle(run.truth[0, heard] / run.model[0, heard])
    # The budget adds the orbit's share to the higher modes once it knows the band.
    inherited = [m / 2 * np.interp(2 * shares / m, shares[heard], lag) for m in ORDERS[1:]]
    truth = run.truth * np.exp(-1j * np.array([0 * shares, *inherited]))
    for group in budget.GROUPS:
        rows = [j for j in map(MODES.index, group.modes) if j in run.rows]
        if energy[rows].sum() < _FAINT * energy[0]:
            groups.append(None)
            continue
        # The one factor that brings these modes closest to the run's, over all directions.
        power = np.sum(abs(run.model[rows]) ** 2, axis=0)
        cross = np.sum(np.conj(run.model[rows]) * truth[rows], axis=0)
        power, cross = (np.histogram(shares, edges(group), weights=x)[0] for x in (power, cross))
        kept = power > 0
        ratio, scale = cross[kept] / power[kept], dominant if 0 in rows else higher
        curves = np.log(power[kept] / np.histogram(shares, edges(group))[0][kept])
        curves = curves, (abs(ratio) - 1) / scale, np.angle(ratio) / scale
        log_shares = np.log(centres(group))
        log_power, *errors = (np.interp(log_shares, log_shares[kept], x) for x in curves)
        groups.append(
            Residuals(centres(group), log_power - np.log(energy[rows].sum()), np.array([errors]))
        )
    return Measured(run.family, run.binary, groups)


def early_differences(model: BinaryModel, count: int = 128) -> np.ndarray:
    """IMRPhenomXAS against the model before the runs begin, as a factor (count, 2, G)."""
    shares, rows = centres(budget.GROUPS[0]), []
    seam = (shares > _EARLY / 1.5) & (shares < _EARLY * 1.5)
    for binary in binaries(count, 0, 1 / 8):
        fine = np.geomspace(shares[0], shares[-1], 8 * (len(shares) - 1) + 1)
        frequency = fine * ringdown_frequency(model, binary)
        # The model fades out at its lowest frequency, which no fit reaches.
        kept = frequency > 9e-4
        served = np.conj(model.modes(binary, frequency=frequency[kept])[2, 2].mean)
        ratio = phenom_xas(binary, frequency[kept]) / served
        amplitude, phase = (
            np.interp(shares, fine[kept], x) for x in (abs(ratio) - 1, np.unwrap(np.angle(ratio)))
        )
        phase -= np.polyval(np.polyfit(shares[seam], phase[seam], 1), shares)
        rows.append(np.array([amplitude, phase]) * (shares < _EARLY) / budget.growth(binary)[0])
    return np.array(rows) / np.sqrt(count)


def are_near(a: dict[str, float], b: dict[str, float]) -> bool:
    spins = (abs(a[name] - b[name]) for name in ("chi_1", "chi_2"))
    return abs(np.log(a["mass_ratio"] / b["mass_ratio"])) < 0.2 and max(spins) < 0.25


def combine(runs: Sequence[Measured], early: np.ndarray) -> list[Residuals]:
    """Second moments about zero, since a bias that all runs share is the worst part."""
    groups = []
    for index in range(len(budget.GROUPS)):
        having = [run for run in runs if run.groups[index]]
        # Copies and near neighbours within a family count as one.
        crowds = [
            sum(a.family[:3] == b.family[:3] and are_near(a.binary, b.binary) for b in having)
            for a in having
        ]
        weights = 1 / np.array(crowds) / np.sum(1 / np.array(crowds))
        shares, powers, errors = map(np.array, zip(*(x.groups[index] for x in having), strict=True))
        factor = errors[:, 0] * np.sqrt(weights)[:, None, None]
        if index == 0:
            factor = np.concatenate([factor, early])
        # Scaled first, so that the large errors at the ends do not crowd out the small ones.
        scale = np.sqrt(np.sum(factor**2, axis=0))
        scale += 0.1 * np.median(scale)
        _, sizes, shapes = np.linalg.svd((factor / scale).reshape(len(factor), -1), False)
        factor = (sizes[:, None] * shapes)[:_RANK].reshape(-1, *scale.shape) * scale
        groups.append(Residuals(shares[0], weights @ powers, factor))
    return groups


def measurements(model: BinaryModel) -> list[Measured]:
    runs = [*simulations(), *map(nrsur7dq2, binaries(40, 0, 1 / 2))]
    return [measure(hybrid(run, model)) for run in runs]


def main() -> None:
    model = askance.load_model("aligned_bbh")
    runs = measurements(model)
    families = [run.family for run in runs]
    table = {
        "made_by": "recipes/waveform_budget.py",
        "runs": {name: families.count(name) for name in dict.fromkeys(families)},
        "groups": {
            group.name: {key: x.round(5).tolist() for key, x in own._asdict().items()}
            for group, own in zip(
                budget.GROUPS, combine(runs, early_differences(model)), strict=True
            )
        },
    }
    budget.TABLE.write_text(json.dumps(table, separators=(",", ":")) + "\n")
    print(table["runs"])


if __name__ == "__main__":
    main()
