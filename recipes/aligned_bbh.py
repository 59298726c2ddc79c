"""Train the built-in aligned_bbh:  python recipes/aligned_bbh.py LIBRARY SXS_CATALOGUE.csv [OUT.h5]

LIBRARY is the folder that seobnr_library.py fills.
"""

import sys
from pathlib import Path

import numpy as np

from askance.gw.waveform.remnant_training import fit_remnant
from askance.gw.waveform.waveform_training import Simulation, train_waveforms
from askance.surrogate.storage import WAVEFORMS, write_arrays

ABOUT = {
    "name": "aligned_bbh",
    "cite": "SEOBNRv5HM: Pompili et al. 2023, Phys. Rev. D 108, 124035; pyseobnr: Mihaylov et al. "
    "2025, SoftwareX 30, 102080; the SXS catalogue: Scheel et al. 2025, arXiv:2505.13378",
    "domain": {"mass_ratio": [0.125, 1.0], "chi_1": [-0.8, 0.8], "chi_2": [-0.8, 0.8]},
}
BUILT_IN = Path(__file__).parents[1] / "src/askance/gw/builtin/aligned_bbh.h5"


def read_library(folder: Path) -> tuple[np.ndarray, list[Simulation]]:
    batches = [dict(np.load(path)) for path in sorted(folder.glob("*.npz"))]
    simulations = [
        Simulation(*fields)
        for batch in batches
        for fields in zip(*(batch[name] for name in Simulation._fields), strict=True)
    ]
    return np.concatenate([batch["parameters"] for batch in batches]), simulations


def main(library: Path, catalogue: Path, out: Path = BUILT_IN) -> None:
    parameters, simulations = read_library(library)
    arrays = train_waveforms(parameters, simulations, ABOUT["domain"])
    arrays |= {f"remnant/{name}": x for name, x in fit_remnant(catalogue).arrays().items()}
    write_arrays(out, WAVEFORMS, arrays, ABOUT | {"simulations": len(simulations)})
    print(f"{out}: {len(simulations)} simulations, {out.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
