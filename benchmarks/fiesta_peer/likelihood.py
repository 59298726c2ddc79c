"""Time fiestaEM's likelihood of an event in points a second, compilation excluded.

Seconds are CPU time, or on a GPU wall time.
"""

import argparse
import json
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from fiesta.inference.systematic import setup_systematic_from_file, setup_systematics_basic
from fit import EVENTS


def rate(function, points, size, seconds):
    """The best of three stretches, so that a busy machine does not count against fiesta."""
    if not np.isfinite(function(points)).all():
        raise SystemExit("The values are not finite inside the prior.")
    rates, clock = [], time.process_time if jax.default_backend() == "cpu" else time.perf_counter
    for _ in range(3):
        start, calls = clock(), 0
        while (spent := clock() - start) < seconds / 3:
            function(points).block_until_ready()
            calls += 1
        rates.append(calls * size / spent)
    return max(rates)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds photometry/")
    parser.add_argument("model", type=Path, help="folder written by train.py or train_jet.py")
    parser.add_argument("--event", choices=EVENTS, default="at2017gfo")
    parser.add_argument("--batches", type=int, nargs="+", default=[1, 2, 4, 16, 64, 256])
    parser.add_argument("--seconds", type=float, default=3.0, help="CPU time for each rate")
    args = parser.parse_args()

    event = EVENTS[args.event]
    likelihood, prior = event.build_likelihood(args.data, args.model), event.build_prior()
    with tempfile.TemporaryDirectory() as folder:
        if systematics := event.write_systematics(Path(folder)):
            likelihood, prior = setup_systematic_from_file(likelihood, prior, systematics)
        else:
            likelihood, prior = setup_systematics_basic(likelihood, prior)
    points = prior.sample(jax.random.key(0), max(args.batches))
    point = {name: values[0] for name, values in points.items()}
    single, batched = jax.jit(likelihood.evaluate), jax.jit(jax.vmap(likelihood.evaluate))
    rates = {
        size: rate(batched, {k: v[:size] for k, v in points.items()}, size, args.seconds)
        for size in args.batches
    }
    best = max(rates, key=rates.get)
    result = {
        "single_per_second": rate(single, point, 1, args.seconds),
        "batched_per_second": rates[best],
        "best_batch": best,
        "per_second_by_batch": rates,
        "dtype": str(single(point).dtype),
        "n_parameters": prior.n_dim,
        "n_detections": sum(len(times) for times in likelihood.times_det.values()),
        "n_limits": sum(len(times) for times in likelihood.times_nondet.values()),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
