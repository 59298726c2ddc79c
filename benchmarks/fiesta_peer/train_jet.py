"""Train a fiestaEM FluxSurrogate of a Gaussian jet with fiesta's own trainer.

What sets the cost of a likelihood follows fiesta's authors: the layers and the 50 components of
their afgpy_gaussian_MLP, on the 256 frequencies and 200 times of their afterglowpy Gaussian runs.
(Their later top-hat runs have a larger grid, and their CVAE is a larger network.) They train on
80,000 runs for 240,000 epochs; this is far shorter, and only has to give a sensible posterior.

The input holds `names` (P,), `parameters` (n, P), `hertz` (F,), `days` (T,) and `log_flux`
(n, F, T), as log10 mJy at 10 pc. The first tenth of the runs validate.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from afterglow import PRIORS
from fiesta.train import MLP, DataLoader, FluxSurrogateTrainer, NeuralnetConfig, write_training_data

COMPONENTS, LAYERS, LEARNING_RATE = 50, [256, 512, 256], 5e-3


def write_training_file(path, runs):
    names, parameters, log_flux = runs["names"].tolist(), runs["parameters"], runs["log_flux"]
    split = len(parameters) // 10
    parts = slice(split, None), slice(split), slice(1)
    groups = [array[rows] for rows in parts for array in (parameters, log_flux)]
    ranges = {name: (*PRIORS[name][1:], "uniform") for name in names}
    write_training_data(str(path), *groups, runs["days"], runs["hertz"], names, ranges)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", type=Path, help=".npz file of the training set")
    parser.add_argument("model", type=Path, help="folder to write the surrogate to")
    parser.add_argument("--epochs", type=int, default=2500)
    args = parser.parse_args()

    args.model.mkdir(parents=True, exist_ok=True)
    training_file = args.model / "training.h5"
    with np.load(args.runs) as runs:
        write_training_file(training_file, runs)
        ends = *runs["days"][[0, -1]], *runs["hertz"][[0, -1]]
    loader = DataLoader(str(training_file), *ends)
    config = NeuralnetConfig(
        input_size=len(loader.parameter_names),
        output_size=COMPONENTS,
        hidden_layer_sizes=LAYERS,
        learning_rate=LEARNING_RATE,
        nb_epochs=args.epochs,
        # A falling rate makes the most of few epochs.
        use_cosine_schedule=True,
    )
    trainer = FluxSurrogateTrainer("gaussian_jet", loader, str(args.model), MLP(config))
    trainer.fit()
    trainer.save()
    training_file.unlink()

    result = {
        "epochs": args.epochs,
        "n_training": loader.n_training,
        "n_frequencies": loader.n_nus,
        "n_times": loader.n_times,
        "cpu_seconds": time.process_time(),
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
