"""Absolute AB magnitudes at redshift 0 from a trained fiestaEM surrogate.

The input holds `parameters` (n, P) in the order of its training, `time` (T,) in days and `bands`
(B,). The output holds `magnitudes` (n, B, T).
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from fiesta.models import FluxSurrogate


def predict(folder, parameters, days, bands):
    model = FluxSurrogate(folder.name, bands, str(folder))
    if missing := set(bands) - set(model.filters):
        raise SystemExit(f"Bands outside the surrogate's frequencies: {sorted(missing)}.")
    if days.min() < model.times[0] or days.max() > model.times[-1]:
        raise SystemExit(f"Times must lie in {model.times[0]:g} to {model.times[-1]:g} days.")
    magnitudes = np.empty((len(parameters), len(bands), len(days)))
    for row, point in zip(magnitudes, parameters, strict=True):
        times, curves = model.predict_abs_mag(model.add_name(point))
        # Linear in magnitude, as fiesta's likelihood interpolates.
        row[:] = [np.interp(days, times, curves[band]) for band in bands]
    return magnitudes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="folder written by train.py or train_jet.py")
    parser.add_argument("input", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    with np.load(args.input) as query:
        bands = query["bands"].astype(str).tolist()
        magnitudes = predict(args.model, query["parameters"], query["time"], bands)
    np.savez(args.output, magnitudes=magnitudes)
    print(json.dumps({"shape": magnitudes.shape, "cpu_seconds": time.process_time()}))


if __name__ == "__main__":
    main()
