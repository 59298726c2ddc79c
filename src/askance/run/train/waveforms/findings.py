"""What a user of a newly trained waveform should know."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from askance.gw.waveform.axes import MODES
from askance.gw.waveform.training.sampling import TIMES
from askance.gw.waveform.training.tables import FEWEST_WITH_A_MODE, Training
from askance.inference.findings import Finding, count
from askance.surrogate.curve_training import Arrays, hats, lattice

# Beyond this error in the phase of (2,2), in radians, the first order in it is a poor guide.
_LINEAR = 0.3


def listed(reasons: Mapping[str, str], most: int = 40) -> str:
    rows = [f"{name}: {reason}." for name, reason in reasons.items()]
    return " ".join(rows[:most]) + (f" And {len(rows) - most} more." if rows[most:] else "")


def left_out(reasons: Mapping[str, str], what: str) -> list[Finding]:
    text = f"Left out {what}: {count(len(reasons), 'simulation')}. {listed(reasons)}"
    return [Finding("warning", text)] * bool(reasons)


def on_the_base(training: Training) -> list[Finding]:
    name, examples, findings = training.model.name, training.examples, []
    if seams := [x.seam for x in examples if x.seam]:
        joints = [-seam["time"][1] for seam in seams]
        text = (
            f"The simulations alone give the last {min(joints):,.0f} to {max(joints):,.0f} M "
            f"before the peak. The inspiral before that, the end of the ringdown, and x, E, J "
            f"and k are {name}'s, with its own error. How far the simulator would differ there "
            "is not measured, and only a fit's systematics cover it."
        )
        findings.append(Finding("warning", text))
    if not training.learned.all():
        modes = ", ".join(
            "({},{})".format(*MODES[row]) for row in np.flatnonzero(~training.learned)
        )
        text = (
            f"Fewer than {FEWEST_WITH_A_MODE} simulations have {modes}. There the model rests on "
            f"{name}, on the simulations' orbital phase and with its own error. That error does "
            "not cover how far the simulator would differ."
        )
        findings.append(Finding("warning", text))
    return findings


def on_the_gaps(points: np.ndarray) -> list[Finding]:
    """Held-out errors say nothing of places that are lonelier than any simulation is."""
    tree = KDTree(points)
    reach = 1.5 * np.quantile(tree.query(points, 2)[0][:, 1], 0.9)
    share = np.mean(tree.query(lattice(12, 3) * 11 / 12)[0] > reach)
    text = (
        f"{share:.0%} of the domain is further from any simulation than the simulations are from "
        "each other. The error stated there is extrapolated, and is not tested. Add simulations "
        "there, or narrow `parameters`."
    )
    return [Finding("warning", text)] * bool(share > 0.1)


def on_the_clock(arrays: Arrays) -> list[Finding]:
    log_scales = arrays["time/log_scales"][..., 0, :].astype(float)
    scale = np.exp(np.median(log_scales, axis=(0, 1, 2))) @ hats(len(TIMES), log_scales.shape[-1])
    error = 2 * scale * np.linalg.norm(arrays["time/errors"][0, :, 0], axis=-1)
    if not (loose := TIMES[(error > _LINEAR) & (TIMES < 0)]).size:
        return []
    text = (
        f"More than {-loose[-1]:,.0f} M before the peak, the phase of (2,2) is typically "
        f"uncertain by over {_LINEAR} radians. Fits carry that error only to first order, so do "
        "not trust those of longer signals. Add simulations, or use a base."
    )
    return [Finding("warning", text)]
