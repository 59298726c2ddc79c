"""The mismatch of aligned_bbh against numerical relativity, at the best time and orbital phase.

LAL_DATA_PATH=FOLDER python benchmarks/nr_mismatch.py

Modes are summed as in an average over directions, and each counts only at frequencies that the run
itself gives. Advanced LIGO's spectrum is taken at the lightest mass whose (2,2) fills the band from
20 Hz, or at 50 solar masses if that is more. FOLDER: see recipes/nr_runs.py.
"""

from collections import defaultdict

import numpy as np
from nr_injection import BAND, lightest
from scipy.optimize import minimize

import askance
from askance.gw.data.design import design_spectrum
from askance.gw.waveform.axes import ORDERS, SOLAR_MASS

# isort: split
from nr_hybrid import hybrid
from nr_runs import binaries, nrsur7dq2, simulations


def mismatch(run, rows, weight):
    orders = ORDERS[rows, None]
    weight = weight * (2 * run.frequency / orders > run.start * run.ringdown)
    truth, model = run.truth[rows], run.model[rows]
    norm = np.sqrt(np.sum(weight * abs(truth) ** 2) * np.sum(weight * abs(model) ** 2))
    cross, shares = weight * truth * np.conj(model) / norm, run.frequency / run.ringdown

    def lost(shift):
        turned = cross * np.exp(1j * (shift[0] * shares + shift[1] * orders))
        return 1 - turned.real.sum(), [np.sum(turned.imag * x) for x in (shares, orders)]

    # The hybrid is already aligned on (2,2), so the best shift is small.
    return minimize(lost, [0.0, 0.0], jac=True, tol=1e-9).fun


def main():
    model, table = askance.load_model("aligned_bbh"), defaultdict(list)
    for run in [*simulations(), *map(nrsur7dq2, binaries(30, 2, 1 / 2))]:
        joined = hybrid(run, model)
        hertz = joined.frequency / (lightest(joined) * SOLAR_MASS)
        ligo = (hertz > BAND[0]) * (hertz < BAND[1]) / design_spectrum("H1").at(hertz.clip(*BAND))
        choices = [(rows, weight) for weight in (1.0, ligo) for rows in ([0], list(joined.rows))]
        table[run.family].append([mismatch(joined, *choice) for choice in choices])
    print("Median and worst")
    print("| Truth | Flat, (2,2) | Flat, all | LIGO, (2,2) | LIGO, all |\n" + "|---" * 5 + "|")
    for family, rows in table.items():
        cells = [f"{np.median(x):.1e}, {x.max():.1e}" for x in np.transpose(rows)]
        print(f"| {family} ({len(rows)}) |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
