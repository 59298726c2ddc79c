"""The seconds that a fiestaEM surrogate of the Kasen grid takes for a point, at its best batch."""

import argparse
import json
from pathlib import Path

import jax
import numpy as np
from fiesta.models import FluxSurrogate
from likelihood import rate

BOX = {"log10_mej": (-3, -1), "log10_vej": (-1.5, -0.55), "log10_Xlan": (-9, -1)}
PLACE = {"luminosity_distance": 80.0, "redshift": 0.018}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="folder written by train.py")
    parser.add_argument("bands", nargs="+")
    args = parser.parse_args()

    model, random = (
        FluxSurrogate("kasen2017", args.bands, str(args.model)),
        np.random.default_rng(0),
    )
    predict = jax.jit(jax.vmap(lambda x: jax.numpy.stack([*model.predict(x | PLACE)[1].values()])))
    rates = [
        rate(predict, {name: random.uniform(*ends, size) for name, ends in BOX.items()}, size, 0.6)
        for size in (1, 4, 64)
    ]
    print(json.dumps({"peer": 1 / max(rates)}))


if __name__ == "__main__":
    main()
