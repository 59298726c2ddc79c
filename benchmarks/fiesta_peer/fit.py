"""Fit an event with fiestaEM, and report the process's CPU time and its effective samples.

Fiesta's default sampler, flowmc, gives no evidence; blackjax-smc does. Plots and these
diagnostics are left out of the time. The output holds `names` (P,) and `samples`
(chains, draws, P), where SMC's particles count as one chain.
"""

import argparse
import contextlib
import json
import resource
import tempfile
import time
from pathlib import Path

import afterglow
import jax
import numpy as np
import problem
from fiesta.inference import Fiesta

EVENTS = {"at2017gfo": problem, "grb170817a": afterglow}


def setting(text):
    key, _, value = text.partition("=")
    return key, json.loads(value)


def chain_diagnostics(samples):
    # Imported late so that a flowmc fit is not charged for it.
    from blackjax.diagnostics import ess_bulk, rhat

    ess = np.asarray(ess_bulk(samples))
    return {
        "ess": float(ess.min()),
        "ess_median": float(np.median(ess)),
        "r_hat": float(rhat(samples).max()),
    }


def between_seed_ess(runs):
    """Independent draws per run that would scatter the means as much, pooled over parameters.

    The variance is that of all runs together, which flatters runs that disagree.
    """
    means = np.array([run.mean(axis=(0, 1)) for run in runs])
    variance = np.concatenate([run.reshape(-1, run.shape[-1]) for run in runs]).var(axis=0)
    return float(1 / np.mean(means.var(axis=0, ddof=1) / variance))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds photometry/")
    parser.add_argument("model", type=Path, help="folder written by train.py or train_jet.py")
    parser.add_argument("output", type=Path, help=".npz file for the samples")
    parser.add_argument("--event", choices=EVENTS, default="at2017gfo")
    parser.add_argument("--sampler", choices=["flowmc", "blackjax-smc"], default="flowmc")
    parser.add_argument(
        "--set",
        type=setting,
        action="append",
        default=[],
        help="a sampler setting, such as n_chains=10 or n_particles=256",
    )
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--compare", type=Path, nargs="+", default=[], help="other seeds' outputs")
    args = parser.parse_args()
    event = EVENTS[args.event]
    other_runs = [np.load(path)["samples"] for path in args.compare]

    # flowMC would keep a compilation cache and checkpoints in the working directory.
    jax.config.update("jax_enable_compilation_cache", False)
    likelihood = event.build_likelihood(args.data, args.model)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        fiesta = Fiesta(
            likelihood,
            event.build_prior(),
            outdir=folder,
            sampler=args.sampler,
            systematics_file=event.write_systematics(Path(folder)),
            seed=args.seed,
            **dict(args.set),
        )
    if args.sampler == "flowmc":
        fiesta.sampler.Sampler.checkpoint_interval = 0
    # Fiesta has already used the seed's own key, for its initial state.
    fiesta.sample(jax.random.fold_in(jax.random.PRNGKey(args.seed), 1000))
    names = fiesta.prior.naming
    flat = np.column_stack([fiesta.posterior_samples[name] for name in names]).astype(float)
    chains = fiesta.sampler.Sampler.n_chains if args.sampler == "flowmc" else 1
    samples = flat.reshape(chains, -1, len(names))
    np.savez(args.output, names=names, samples=samples)

    result = {
        "sampler": args.sampler,
        "settings": dict(args.set),
        "seed": args.seed,
        "cpu_seconds": time.process_time(),
        "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "n_samples": len(flat),
        "n_distinct": len(np.unique(flat, axis=0)),
    }
    if args.sampler == "flowmc":
        result |= {"log_evidence": None, **chain_diagnostics(samples)}
    else:
        # Particles share ancestors, so this is an upper bound.
        result |= {"log_evidence": fiesta.sampler.metadata["logZ"], "ess": result["n_distinct"]}
    result["ess_per_cpu_second"] = result["ess"] / result["cpu_seconds"]
    result["ess_between_seeds"] = between_seed_ess([samples, *other_runs]) if other_runs else None
    points = np.quantile(flat, [0.05, 0.5, 0.95], axis=0).T.round(3).tolist()
    result["quantiles"] = dict(zip(names, points, strict=True))
    print(json.dumps(result))


if __name__ == "__main__":
    main()
