"""Ways to treat a waveform's error, side by side, in linearised fits of a campaign's own data.

python benchmarks/linear_coverage.py benchmarks/campaigns/strain_40.yaml [--trials N] [--seed N]

The mean is linearised about the truth, and each prior is replaced by a normal one of the same
width whose centre is drawn about the truth. The error is taken at the truth, or for `frozen` at
the best fit without it. So its slope, the priors' edges and second modes play no part.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from scipy.special import ndtr, ndtri

from askance.compilation import compiled
from askance.gaussian import Prediction
from askance.gw.problem import dense_likelihood
from askance.gw.waveform.catalogue import load_binary_model
from askance.inference.coverage import Coverage
from askance.inference.coverage_tally import Outcome, Placing
from askance.inference.fisher import Normal
from askance.inference.model_error import ModelError
from askance.precision import in_float64
from askance.run.schema import read_run_file
from askance.run.trials.experiment import experiment_of

LEADING = 12


@compiled
def _linear(dense, point, names):
    """The mean (N,), its derivatives (N, P), and the error's spectrum (N,) over the noise's."""
    plain, free = replace(dense, form="none"), {name: point[name] for name in names}
    slopes = jax.jacfwd(lambda x: plain.expect(point | x).mean)(free)
    excess = jnp.tile(dense.excess_noise(point).ravel(), 2)
    return plain.expect(point).mean, jnp.stack([slopes[name] for name in names], axis=1), excess


@compiled
def _factor(dense, point):
    return dense.expect(point).covariance.factor


def trial(experiment, model, seed, index):
    """An Outcome for each setting."""
    true, series = experiment.simulate(seed, index)
    segment, priors = experiment.observatory.conditioned(series), experiment.nature.priors.sampled
    dense = dense_likelihood(segment, model, ModelError())
    point = {name: np.asarray(x) for name, x in true.point.items()}
    mean, slopes, excess = map(np.asarray, _linear(dense, point, tuple(priors)))
    truth, zero = np.array([point[name] for name in priors]), np.zeros(len(mean))
    ends = np.array([x.quantile(np.array([0, 0.05, 0.95, 1])) for x in priors.values()]).T
    widths, half = ends[2] - ends[1], ndtri(0.95)
    scaled, residual = slopes * widths / (2 * half), np.asarray(dense.observed) - mean
    centre = np.random.default_rng((seed, index)).standard_normal(len(priors))

    def posterior(factor, variance=zero):
        weighted = Normal(dense.noise, Prediction(mean, variance, factor)).solve(scaled).T
        covariance = np.linalg.inv(weighted @ scaled + np.eye(len(priors)))
        shift, std = covariance @ (weighted @ residual + centre), np.diag(covariance) ** 0.5
        return np.array([shift, std]) * widths / (2 * half)

    factor = np.asarray(_factor(dense, point))
    plain = posterior(factor[:, :0])
    best = dict(zip(priors, map(np.asarray, (truth + plain[0]).clip(*ends[[0, 3]])), strict=True))
    content = dense_likelihood(segment, model, ModelError(channels=["content"]))
    leading = factor @ np.linalg.eigh(factor.T @ factor)[1][:, -LEADING:]
    posteriors = {
        "correlated": posterior(factor),
        f"{LEADING} directions": posterior(leading),
        "frozen": posterior(np.asarray(_factor(dense, point | best))),
        "content only": posterior(np.asarray(_factor(content, point))),
        "diagonal": posterior(factor[:, :0], excess),
        "none": plain,
    }

    def outcome(shift, std):
        median = truth + shift
        columns = (
            truth,
            ndtr(-shift / std),
            median - half * std,
            median,
            median + half * std,
            widths,
        )
        return Outcome("converged", "", dict(zip(priors, map(Placing, *columns), strict=True)))

    return {label: outcome(*x) for label, x in posteriors.items()}


@in_float64
def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--trials", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    run, folder = read_run_file(options.run), options.run.parent.absolute()
    experiment, model = experiment_of(run, folder), load_binary_model(run.model, folder)
    trials = [trial(experiment, model, options.seed, index) for index in range(options.trials)]
    summary = Coverage({label: [x[label] for x in trials] for label in trials[0]}, {}).summary()
    print("| Setting | Coverage | Worst parameter | P-P p-value | Width | Score |")
    print("|---" * 6 + "|")
    for label, figures in summary["settings"].items():
        worst = min((x["coverage_90"], name) for name, x in figures["parameters"].items())
        print(
            "| {} | {coverage_90:.3f} ± {coverage_90_error:.3f} | {:.2f} ({}) | {pp_p_value:.2g} | "
            "{relative_width:.2f} | {relative_score:.2f} |".format(
                label, *worst, **figures["pooled"]
            )
        )


if __name__ == "__main__":
    main()
