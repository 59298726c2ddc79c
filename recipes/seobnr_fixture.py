"""Write the few fresh SEOBNRv5HM waveforms that the tests hold the surrogate against.

python recipes/seobnr_fixture.py tests/fixtures/seobnr.npz
"""

import sys

import numpy as np
from scipy.interpolate import CubicSpline
from seobnr import evenly_sampled

TIMES = np.concatenate([np.arange(-4000, -100, 25), np.arange(-100, 100, 1.5)])

if __name__ == "__main__":
    low, high = [0.125, -0.8, -0.8], [1, 0.8, 0.8]
    binaries = np.random.default_rng(0).uniform(low, high, (12, 3))
    runs = [CubicSpline(*evenly_sampled(*binary, 0.01, 0.1))(TIMES) for binary in binaries]
    np.savez(sys.argv[1], binaries=binaries, time=TIMES, modes=np.array(runs, np.complex64))
