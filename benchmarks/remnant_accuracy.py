"""Held-out errors of the remnant's mass and spin against the SXS catalogue.

Every fold repeats the whole fit, hyperparameters and calibration included. Near-duplicate
simulations are held out together. Outliers are named, and each figure is also given with them.
"""

import argparse
from pathlib import Path

import numpy as np

from askance.gw.waveform.training.remnant import OUTLIER, fit_simulations, read_catalogue

FOLDS = 10
PUBLISHED = (1.2e-4, 5.3e-5)


def held_out(simulations):
    """Errors (N, 2) and their predicted covariances (N, 2, 2), for the runs in the domain."""
    groups, inside = simulations.groups(), simulations.in_domain()
    fold = np.random.default_rng(1).permutation(groups.max() + 1)[groups] % FOLDS
    errors, covariances = np.zeros((len(fold), 2)), np.zeros((len(fold), 2, 2))
    for each in range(FOLDS):
        rows = inside & (fold == each)
        remnant = fit_simulations(simulations.take(fold != each))
        prediction = remnant(*simulations.binaries[rows].T)
        errors[rows] = simulations.remnants[rows] - prediction.mean
        covariances[rows] = prediction.covariance()
    return errors[inside], covariances[inside]


def phenom_x(binaries):
    try:
        import lalsimulation
    except ImportError:
        return None
    fits = lalsimulation.SimIMRPhenomXFinalMass2017, lalsimulation.SimIMRPhenomXFinalSpin2017
    rows = [(min(q / (1 + q) ** 2, 0.25), *spins) for q, *spins in binaries]
    return np.array([[fit(*row) for fit in fits] for row in rows])


def pair(values, style):
    return " / ".join(format(value, style) for value in values)


def rms(values):
    return np.sqrt(np.mean(values**2, axis=0))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="folder that holds data/nr/")
    simulations = read_catalogue(parser.parse_args().shared / "data/nr/sxs_bbh_v3.csv")
    errors, covariances = held_out(simulations)
    tested = simulations.take(simulations.in_domain())
    std = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    whitened = np.linalg.solve(np.linalg.cholesky(covariances), errors[..., None])[..., 0]
    pulls = errors / std
    distance = abs(pulls).max(axis=1)
    usual = distance < OUTLIER
    peer = phenom_x(tested.binaries)

    print(f"{len(simulations.names)} simulations, of which {len(errors)} are in the domain and")
    print(f"{len(set(tested.groups()))} of those distinct. {FOLDS} folds. Pairs are mass / spin.")
    print(f"A published surrogate's RMS: {pair(PUBLISHED, '.1e')}")
    print(f"Median error {pair(np.median(abs(errors), axis=0), '.1e')}, ", end="")
    print(f"median predicted deviation {pair(np.median(std, axis=0), '.1e')}\n")
    print("| Simulations | Count | RMS | 90% coverage | Whitened variance | IMRPhenomX's RMS |")
    print("|---|---|---|---|---|---|")
    ratio, chi_1, _ = tested.binaries.T
    for label, rows in {
        "All": np.ones(len(errors), bool),
        "Less the worst two": distance < np.sort(distance)[-2],
        "Less all outliers": usual,
        "... mass ratio above 1/2": usual & (ratio > 0.49),
        "... from 1/4 to 1/2": usual & (ratio > 0.245) & (ratio <= 0.49),
        "... below 1/4": usual & (ratio <= 0.245),
        "... chi_1 above 0.5": usual & (chi_1 > 0.5),
        "... chi_1 below -0.5": usual & (chi_1 < -0.5),
    }.items():
        cells = (
            pair(rms(errors[rows]), ".1e"),
            pair(np.mean(abs(pulls[rows]) < 1.645, axis=0), ".2f"),
            pair(rms(whitened[rows]) ** 2, ".2f"),
            "no lalsuite" if peer is None else pair(rms((tested.remnants - peer)[rows]), ".1e"),
        )
        print(f"| {label} | {rows.sum()} | {' | '.join(cells)} |")
    print(f"\nOutliers, beyond {OUTLIER:g} predicted deviations:")
    groups = tested.groups()
    for row in np.flatnonzero(~usual):
        others = (groups == groups[row]) & usual
        line = f"{tested.names[row]} at ({', '.join(f'{x:.2f}' for x in tested.binaries[row])})"
        line += f" is off by {pair(errors[row], '.1e')}"
        if others.any():
            line += f"; {others.sum()} repeats of it by {pair(rms(errors[others]), '.1e')}"
        print(line)


if __name__ == "__main__":
    main()
