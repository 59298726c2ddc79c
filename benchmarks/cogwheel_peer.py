"""Fit GW150914 with cogwheel 1.6, and report the process's CPU time and its effective samples.

Run it with a Python that has cogwheel-pe and nautilus-sampler. The model is IMRPhenomXAS: the
(2,2) mode, with no model error. The likelihood is marginalised over the extrinsic parameters, and
cogwheel draws them back for every sample. The last line printed is JSON.

cogwheel's first run after installing builds a table of distance integrals and keeps it, so run
with --quick once before a timing.
"""

import os

# Idle threads spin, which would be charged to cogwheel. This must precede the imports.
os.environ.update({f"{x}_NUM_THREADS": "1" for x in ("OMP", "OPENBLAS", "MKL", "NUMBA")})

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
from cogwheel import data, gw_utils, sampling, utils
from cogwheel.posterior import Posterior

TRIGGER = 1126259462.41
SAMPLER = {"n_live": 1000, "n_eff": 2000}
QUICK = {"n_live": 50, "n_eff": 50, "n_networks": 1, "n_like_max": 1500}


def build_posterior(shared):
    # cogwheel adds a tapered 2 s at each end of these 4 s, and takes its spectrum from 4 s pieces.
    event = data.EventData.from_timeseries(
        [str(shared / f"data/strain/{x}-{x}1_LOSC_4_V2-1126259446-32.hdf5") for x in "HL"],
        "GW150914",
        "HL",
        TRIGGER,
        t_before=3.0,
        t_after=1.0,
        wht_filter_duration=4.0,
        fmin=20.0,
        fmax=1024.0,
        format="hdf5.gwosc",
    )
    return Posterior.from_event(
        event,
        mchirp_guess=30.0,
        approximant="IMRPhenomXAS",
        prior_class="IntrinsicAlignedSpinLVCPrior",
        prior_kwargs={"q_min": 0.125},
        ref_wf_finder_kwargs={"mchirp_range": (20.0, 45.0)},
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="folder that holds data/strain/")
    parser.add_argument("out", type=Path, help="folder for cogwheel-samples.npz")
    parser.add_argument("--quick", action="store_true", help="only check that the script works")
    parser.add_argument("--live", type=int, help="live points, if not 1,000")
    parser.add_argument("--seed", type=int, default=0, help="nautilus's; cogwheel draws its own")
    args = parser.parse_args()
    args.out.mkdir(parents=True, exist_ok=True)

    posterior = build_posterior(args.shared)
    settings = (QUICK if args.quick else SAMPLER) | {"seed": args.seed, "verbose": False}
    settings["n_live"] = args.live or settings["n_live"]
    sampler = sampling.Nautilus(posterior, run_kwargs=settings)
    setup_seconds = time.process_time()
    # The public `run` does the same under cProfile and with checkpoints, which slow it down.
    sampler._run()
    samples = sampler.load_samples()

    m_1, m_2, weights = (samples[name].to_numpy() for name in ("m1", "m2", utils.WEIGHTS_NAME))
    columns = {
        "chirp_mass": gw_utils.m1m2_to_mchirp(m_1, m_2),
        "chi_eff": gw_utils.chieff(m_1, m_2, samples.s1z.to_numpy(), samples.s2z.to_numpy()),
        "luminosity_distance": samples.d_luminosity.to_numpy(),
    }
    np.savez(args.out / "cogwheel-samples.npz", weights=weights, **columns)
    quantiles = {
        name: np.quantile(x, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf")
        for name, x in columns.items()
    }
    result = {
        "quick": args.quick,
        "settings": settings,
        "cpu_seconds": time.process_time(),
        "setup_cpu_seconds": setup_seconds,
        "likelihood_calls": int(sampler.sampler.n_like),
        "ess": float(weights.sum() ** 2 / (weights**2).sum()),
        "peak_memory_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20,
        "quantiles": {name: x.round(3).tolist() for name, x in quantiles.items()},
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
