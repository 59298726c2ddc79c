"""Train a fiestaEM FluxSurrogate on the Kasen 2017 grid with fiesta's own trainer.

The defaults are those fiesta's authors use for their own SEDONA grid of about this size
(Brethauer2025_MLP) and in their SEDONA converter. Of five settings tried, the validation
simulations favoured `--floor -5 --components 50 --layers 64 128 64 --learning-rate 2e-3
--epochs 30000`.
"""

import argparse
import json
import time
from pathlib import Path

import h5py
import numpy as np
from astropy import constants, units
from fiesta.train import MLP, DataLoader, FluxSurrogateTrainer, NeuralnetConfig, write_training_data

NAMES = ["log10_mej", "log10_vej", "log10_Xlan"]
AXES = ["mej", "vej", "log10_xlan"]
TIME_RANGE = (0.2, 14.0)
FREQUENCY_RANGE = (1e14, 2e15)
AB_ZERO_MJY = 3.631e6


def grid_value(text):
    axis, _, value = text.partition("=")
    if axis not in AXES:
        raise argparse.ArgumentTypeError(f"write AXIS=VALUE, with AXIS one of {', '.join(AXES)}")
    return axis, float(value)


def read_grid(path, leave_out, floor):
    """Parameters (n, 3), log10 mJy at 10 pc (n, frequency, time), days and rising Hz."""
    with h5py.File(path) as file:
        grid, luminosity = file["parameters"][:], file["L_nu"][:].astype(float)
        times, wavelengths = file["times"][:], file["wavelengths"][:]
    keep = np.ones(len(grid), dtype=bool)
    for axis, value in leave_out:
        match = np.isclose(grid[:, AXES.index(axis)], value)
        if not match.any():
            raise SystemExit(f"No simulation has {axis}={value}.")
        keep &= ~match
    parameters = np.column_stack([np.log10(grid[:, :2]), grid[:, 2]])
    flux = luminosity * 1e26 / (4 * np.pi * (10 * units.pc.to("cm")) ** 2)
    log_flux = np.log10(np.maximum(flux, AB_ZERO_MJY * 10 ** (-0.4 * floor)))
    frequencies = constants.c.to_value("AA/s") / wavelengths[::-1]
    return parameters[keep], log_flux[keep, :, ::-1].transpose(0, 2, 1), times, frequencies


def write_training_file(path, parameters, log_flux, times, frequencies, seed):
    """Fiesta stops on a validation tenth. Its test tenth is trained on, since we test elsewhere."""
    order = np.random.default_rng(seed).permutation(len(parameters))
    validation, training = np.split(order, [len(order) // 10])
    ranges = {
        name: (float(column.min()), float(column.max()), "uniform")
        for name, column in zip(NAMES, parameters.T, strict=True)
    }
    groups = [
        a[rows] for rows in (training, validation, validation) for a in (parameters, log_flux)
    ]
    write_training_data(str(path), *groups, times, frequencies, NAMES, ranges)
    return len(training), len(validation)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="folder that holds grids/")
    parser.add_argument("model", type=Path, help="folder to write the surrogate to")
    parser.add_argument("--leave-out", type=grid_value, action="append", default=[])
    parser.add_argument("--floor", type=float, default=0.0, help="faintest absolute AB magnitude")
    parser.add_argument("--components", type=int, default=30)
    parser.add_argument("--layers", type=int, nargs="+", default=[32, 32])
    parser.add_argument("--learning-rate", type=float, default=2e-4)
    parser.add_argument("--epochs", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0, help="picks the validation simulations")
    args = parser.parse_args()

    grid = read_grid(args.data / "grids" / "kasen2017_grid.h5", args.leave_out, args.floor)
    args.model.mkdir(parents=True, exist_ok=True)
    training_file = args.model / "training.h5"
    n_training, n_validation = write_training_file(training_file, *grid, args.seed)
    loader = DataLoader(str(training_file), *TIME_RANGE, *FREQUENCY_RANGE)
    config = NeuralnetConfig(
        input_size=len(NAMES),
        output_size=args.components,
        hidden_layer_sizes=args.layers,
        learning_rate=args.learning_rate,
        nb_epochs=args.epochs,
    )
    trainer = FluxSurrogateTrainer("kasen2017", loader, str(args.model), MLP(config))
    trainer.fit()
    trainer.save()
    training_file.unlink()

    result = {
        "leave_out": args.leave_out,
        "floor": args.floor,
        "components": args.components,
        "layers": args.layers,
        "learning_rate": args.learning_rate,
        "epochs": args.epochs,
        "n_training": n_training,
        "n_validation": n_validation,
        "n_frequencies": loader.n_nus,
        "n_times": loader.n_times,
        "cpu_seconds": time.process_time(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
