"""Time, memory and accuracy of `askance train`, from 30 to 100,000 simulations.

    python benchmarks/training_scale.py FOLDER COUNT... [--network | --process]

The simulator is a blackbody with five parameters, at 60 times and 100 wavelengths. Its runs are
made first and not timed. The options force one regression, to show where the other takes over.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np

BOX = {"mass": [-3, -1], "speed": [-1.3, -0.5], "opacity": [-0.5, 1.5], "fading": [1, 1.5]}
BOX["coolest"] = [1500, 4000]
FORCED = {"--network": 0, "--process": 10**6}


def blackbody(parameters, time, wavelength):
    mass, speed, opacity = (10 ** parameters[name] for name in ("mass", "speed", "opacity"))
    days = time[:, None]
    diffusion = 8.2 * np.sqrt(mass * opacity / speed)
    luminosity = (
        1.5e43 * mass * days ** -parameters["fading"] * -np.expm1(-((days / diffusion) ** 2))
    )
    photosphere = luminosity / (7.13e-4 * (speed * 2.59e15 * days) ** 2)
    x = 1.439e8 / wavelength / (photosphere**2 + parameters["coolest"] ** 8) ** 0.125
    return -2.5 * np.log10(0.154 * luminosity * x**4 / np.expm1(x) * wavelength / 3e18 / 4.345e20)


def work(step, folder, count, option):
    import askance
    from askance.lightcurve.spectral import training
    from askance.parallel import Pool
    from askance.run.train.light_curves.sources import library_of
    from askance.run.train.light_curves.spec import LightCurveSpec
    from askance.run.train.simulator import Job

    spec = {"simulator": f"{Path(__file__).resolve()}:blackbody", "count": count, "parameters": BOX}
    spec |= {"time_range": [0.2, 20], "wavelength_range": [2000, 30000]}
    if step == "simulate":
        library_of(LightCurveSpec(**spec), Job(Path(), folder / "model.runs", Pool(0), str))
    else:
        training.MOST_KEPT_ROWS = FORCED.get(option, training.MOST_KEPT_ROWS)
        askance.train(spec, folder / "model.h5", workers=0, overwrite=True)


def usage_of(*arguments):
    """In a process of its own, so that its memory is its own."""
    if not (child := os.fork()):
        work(*arguments)
        os._exit(0)
    _, status, usage = os.wait4(child, 0)
    return usage if not status else sys.exit("Training failed.")


def main(folder, counts, option):
    print("| Simulations | Regression | CPU s | GB | MB | Median, mag | In band | Whitened |")
    print("|---|---|---|---|---|---|---|---|")
    for count in counts:
        usage_of("simulate", folder, count, option)
        usage = usage_of("train", folder, count, option)
        summary = json.loads((folder / "model.summary.json").read_text())
        x, method = summary["accuracy"], summary["method"][6:].partition(",")[0]
        print(
            f"| {count:,} | {method} | {usage.ru_utime + usage.ru_stime:.0f} "
            f"| {usage.ru_maxrss / 1e6:.1f} | {(folder / 'model.h5').stat().st_size / 1e6:.1f} "
            f"| {x['median']:.4f} | {x['in_band']:.3f} | {x['whitened_variance']:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    counts = [int(x) for x in sys.argv[2:] if x not in FORCED]
    main(Path(sys.argv[1]), counts, sys.argv[-1])
