"""Do 90% intervals hold the truth when the signal is numerical relativity?

LAL_DATA_PATH=FOLDER python benchmarks/nr_coverage.py [--views N] [--design] [--only NAME]

Each waveform is fitted with a budget made without it, its copies and its near neighbours in any
family. The posteriors are linearised about the truth, so the average over noise is exact.
`--design` runs the waveforms on which the budget's settings were chosen, in place of the others.
`nr_injection.inject` gives such data to a sampler. FOLDER: see recipes/nr_runs.py.
"""

import argparse
from collections import defaultdict
from dataclasses import replace

import jax
import numpy as np
from nr_injection import BAND, DETECTORS, inject
from scipy.special import ndtr, ndtri

import askance
from askance.compilation import compiled
from askance.gw.distortions.budget import measured_distortions
from askance.gw.problem import dense_likelihood
from askance.inference.model_error import ModelError

# isort: split
from nr_hybrid import hybrid, second_opinion
from nr_runs import binaries, nrsur7dq2, simulations
from waveform_budget import are_near, combine, early_differences, measurements

# Normal stand-ins for the default priors, with the same standard deviations. That of the distance
# is a share of it.
PRIORS = {
    "chirp_mass": 40.0,
    "mass_ratio": 0.25,
    "chi_1": 0.46,
    "chi_2": 0.46,
    "luminosity_distance": 0.5,
    "theta_jn": 0.68,
    "ra": 1.8,
    "dec": 0.68,
    "psi": 0.9,
    "phase": 1.8,
    "geocent_time": 0.06,
}
# Time and phase are conventions, and psi trades with phase. chi_eff is shown and not pooled.
POOLED = tuple(PRIORS)[:8]
SHOWN = (*POOLED, "chi_eff")
SNRS = 20, 100, 300


@compiled
def _linear(likelihood, point):
    """The derivatives of the mean (N, P), the errors' columns (N, K), and the residual (N,)."""
    plain, expected = (
        replace(likelihood, form="none", distortions=(), bases=()),
        likelihood.expect(point),
    )
    slopes = jax.jacfwd(lambda x: plain.expect(x).mean)(point)
    slopes = jax.numpy.stack([slopes[name] for name in PRIORS], axis=1)
    return slopes, expected.covariance.factor, likelihood.observed - expected.mean


def intervals(gram, truth):
    """For SHOWN: the chance that the 90% interval holds the truth, and the standard deviation.

    `gram` holds the inner products of the derivatives, the errors' columns and the residual.
    The prior's centre scatters about the truth as the prior says, so it cannot flatter.
    """
    count, size = len(PRIORS), len(gram) - 1
    widths = np.array([*PRIORS.values(), *np.ones(size - count)])
    widths[list(PRIORS).index("luminosity_distance")] *= truth["luminosity_distance"]
    fisher, pull = gram[:-1, :-1] * np.outer(widths, widths), gram[:-1, -1] * widths
    ratio, rows = truth["mass_ratio"], np.eye(size)[: len(SHOWN)]
    rows[-1] = 0
    rows[-1, 1:4] = (truth["chi_2"] - truth["chi_1"]) / (1 + ratio), 1, ratio
    rows[-1] /= 1 + ratio
    rows *= widths
    gain = np.linalg.solve(fisher + np.eye(size), rows.T).T
    variance = np.sum(gain * rows, axis=1)
    # The errors do not scatter: the residual is their one true value.
    scatter = np.sqrt(variance - np.sum(gain[:, count:] ** 2, axis=1))
    half, bias = ndtri(0.95) * np.sqrt(variance), gain @ pull
    held = ndtr((half - bias) / scatter) - ndtr((-half - bias) / scatter)
    # No central interval holds a truth on the prior's edge, and near it nothing is linear.
    if ratio > 0.95:
        held[SHOWN.index("mass_ratio")] = np.nan
    return held, np.sqrt(variance)


def trial(run, model, residuals, seed):
    """By signal-to-noise ratio: coverage with the budget, without, and the ratio of the widths."""
    segment, truth = inject(run, model, 1.0, seed, noise=False)
    distortions = measured_distortions(model.in_frequency, BAND, len(DETECTORS), truth, residuals)
    with jax.enable_x64():
        likelihood = dense_likelihood(segment, model, ModelError.of("correlated"))
        point = {name: np.asarray(x) for name, x in truth.items()}
        columns = np.column_stack(_linear(likelihood.with_distortions(distortions), point))
    gram, extra = columns.T @ columns, sum(2 * len(x.nodes) for x in distortions)
    plain = np.r_[: len(gram) - 1 - extra, -1]
    results = {}
    for snr in SNRS:
        held, width = intervals(snr**2 * gram, truth)
        held_plain, width_plain = intervals(snr**2 * gram[np.ix_(plain, plain)], truth)
        results[snr] = held, held_plain, width / width_plain
    return results


def report(results):
    print("| Truth | SNR | | Pooled | Masses and spins |", " | ".join(SHOWN), "|")
    print("|---" * (5 + len(SHOWN)) + "|")
    for (label, snr), rows in sorted(results.items()):
        table = np.array(rows)
        for index, name in enumerate(["budget", "none", "width ratio"]):
            x, summary = table[:, index], np.nanmedian if index == 2 else np.nanmean
            columns = x[:, : len(POOLED)], x[:, :4], *x.T
            cells = ["-" if np.isnan(c).all() else f"{summary(c):.2f}" for c in columns]
            print(f"| {label} ({len(rows)}) | {snr} | {name} |", " | ".join(cells), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--views", type=int, default=6)
    parser.add_argument("--design", action="store_true")
    parser.add_argument("--only", default="", help="the start of the waveforms' names")
    options = parser.parse_args()
    model = askance.load_model("aligned_bbh")
    measured, early = measurements(model), early_differences(model)
    runs = [*map(nrsur7dq2, binaries(30, 1 if options.design else 2, 1 / 2))]
    truths = [hybrid(run, model) for run in (runs if options.design else runs + simulations())]
    if not options.design:
        truths += [second_opinion(binary, model) for binary in binaries(30, 2, 1 / 8)]
    results = defaultdict(list)
    for index, truth in enumerate(truths):
        if not truth.name.startswith(options.only):
            continue
        others = [x for x in measured if not are_near(x.binary, truth.binary)]
        strangers = [x for x in others if x.family[:3] != truth.family[:3]]
        is_run = truth.family not in ("NRSur7dq2", "IMRPhenomXAS")
        budgets = [([truth.family, *["All runs"] * is_run], others)]
        if len(strangers) < len(others):
            budgets.append(([f"{truth.family}, its whole family left out"], strangers))
        for labels, kept in budgets:
            residuals = combine(kept, early)
            for view in range(options.views):
                for snr, row in trial(truth, model, residuals, 1000 * index + view).items():
                    for label in labels:
                        results[label, snr].append(row)
    report(results)


if __name__ == "__main__":
    main()
