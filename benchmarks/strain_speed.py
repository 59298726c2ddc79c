"""GW150914 beside bilby and cogwheel. Run it on one core of a quiet machine:

    taskset -c 0 python benchmarks/strain_speed.py SHARED [COGWHEEL_PYTHON]

SHARED holds runs/gw150914.yaml. COGWHEEL_PYTHON is a Python that has cogwheel-pe and nautilus.
"""

import itertools
import json
import logging
import sys
import tempfile
from pathlib import Path

import bilby
import jax
import numpy as np
from timing import cpu_seconds, run_process

import askance

POINTS = 2048


def bilby_likelihoods(segment, fiducial):
    """On the same data, with IMRPhenomXHM: the plain one, and relative binning."""
    bilby.core.utils.logger.setLevel(logging.ERROR)
    sites, frequency = bilby.gw.detector.InterferometerList(segment.detectors), segment.frequency
    rate, first = 2 * frequency[-1], round(frequency[0] * segment.duration)
    for site, data, psd in zip(sites, segment.data, segment.psd, strict=True):
        site.minimum_frequency, site.maximum_frequency = frequency[[0, -1]]
        site.power_spectral_density = bilby.gw.detector.PowerSpectralDensity(
            frequency_array=frequency, psd_array=psd
        )
        shifted = np.pad(data * np.exp(2j * np.pi * frequency * segment.start), (first, 0))
        start = segment.trigger_time + segment.start
        site.set_strain_data_from_frequency_domain_strain(shifted, rate, segment.duration, start)

    def generator(source):
        arguments = {"reference_frequency": 20.0, "minimum_frequency": 20.0}
        return bilby.gw.WaveformGenerator(
            segment.duration,
            rate,
            frequency_domain_source_model=source,
            waveform_arguments=arguments | {"waveform_approximant": "IMRPhenomXHM"},
        )

    sources, likelihoods = bilby.gw.source, bilby.gw.likelihood
    return {
        "bilby": likelihoods.GravitationalWaveTransient(
            sites, generator(sources.lal_binary_black_hole)
        ),
        "bilby, relative binning": likelihoods.RelativeBinningGravitationalWaveTransient(
            sites,
            generator(sources.lal_binary_black_hole_relative_binning),
            fiducial_parameters=dict(fiducial),
        ),
    }


def likelihoods(run, result):
    problem = askance.load_run(run)
    points = {name: result.samples[name][:POINTS] for name in problem.priors.sampled}
    each = [{name: float(x[i]) for name, x in points.items()} for i in range(POINTS)]
    singly = itertools.cycle(each)
    ours = cpu_seconds(lambda: problem.log_likelihood(points), least=3) / POINTS
    print(f"askance, in batches          {ours * 1e6:7.1f} us a point")
    for name, peer in bilby_likelihoods(problem.terms[0].segment, each[0]).items():
        theirs = cpu_seconds(lambda peer=peer: peer.log_likelihood_ratio(next(singly)), least=3)
        print(f"{name:28} {theirs * 1e6:7.1f} us, {theirs / ours:.1f} times as long")
    one = cpu_seconds(lambda: problem.log_likelihood(next(singly)), least=2)
    dense = cpu_seconds(lambda: problem.log_likelihood(next(singly), exact=True), least=2)
    with jax.enable_x64():
        gradient = askance.jit(jax.grad(problem.log_likelihood))
        slope = cpu_seconds(lambda: gradient(next(singly)), least=2)
    for name, seconds in {"one point": one, "one gradient": slope, "dense": dense}.items():
        print(f"askance, {name:19} {seconds * 1e6:7.1f} us")
    some = {name: x[:500] for name, x in points.items()}
    error = np.abs(problem.log_likelihood(some) - problem.log_likelihood(some, exact=True)).max()
    print(f"The fast path is within {error:.3f} of the dense one at 500 samples.")


def main(shared, cogwheel=None):
    run, folder = Path(shared) / "runs/gw150914.yaml", Path(tempfile.mkdtemp())
    fit = run_process(sys.executable, "-m", "askance", "fit", run, "--out", folder / "askance")
    result = askance.load_result(folder / "askance")
    print(
        f"askance fit: {fit.cpu_seconds:.0f} CPU s, {fit.peak_gigabytes:.2f} GB, "
        f"{min(result.ess.values()):.0f} effective samples, report included"
    )
    likelihoods(run, result)
    # 1,000 live points is its default. Fewer is the least that it needs for 2,000 samples.
    for live in (1000, 300) if cogwheel else ():
        script = Path(__file__).with_name("cogwheel_peer.py")
        peer = run_process(cogwheel, script, shared, folder / f"cogwheel{live}", "--live", live)
        print(
            f"cogwheel, {live} live points: {peer.cpu_seconds:.0f} CPU s, "
            f"{peer.cpu_seconds / fit.cpu_seconds:.1f} times as long;",
            json.loads(peer.output.splitlines()[-1]),
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
