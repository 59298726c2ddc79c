"""Run the simulations for aligned_bbh:  python recipes/seobnr_library.py FOLDER COUNT

Needs pyseobnr but not askance. Run it again to resume, or twice at once to use two cores.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.stats import qmc
from seobnr import simulate

BATCH = 64


def design(count):
    """Mass ratio, spins and handover frequency. The faces of the box get more than their share."""
    unit = 2 * qmc.Sobol(4, seed=1).random_base2(int(np.ceil(np.log2(count)))) - 1
    ratio, chi_1, chi_2 = (0.35 * unit + 0.65 * np.sin(np.pi / 2 * unit)).T[:3]
    handover = 0.0075 + 0.0015 * unit[:, 3]
    return np.column_stack([8 ** ((ratio - 1) / 2), 0.8 * chi_1, 0.8 * chi_2, handover])[:count]


def main(folder, count):
    folder.mkdir(parents=True, exist_ok=True)
    for index, points in enumerate(design(count).reshape(-1, BATCH, 4)):
        path = folder / f"{index:04}.npz"
        draft = path.with_suffix(".draft")
        if path.exists() or draft.exists():
            continue
        try:
            with draft.open("xb") as file:
                runs = [simulate(*point) for point in points]
                fields = {name: np.stack([run[name] for run in runs]) for name in runs[0]}
                np.savez(file, parameters=points[:, :3], **fields)
            draft.rename(path)
        finally:
            draft.unlink(missing_ok=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]) // BATCH * BATCH)
