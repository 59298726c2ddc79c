"""SEOBNRv5HM through pyseobnr 0.3.7, sampled sparsely, so that ten million M take 0.1 s.

pyseobnr returns evenly spaced samples only. So it is asked for very few, and its own functions
then give the modes at the times that a surrogate needs.
"""

import lal
import numpy as np
from pyseobnr.eob.utils.utils import estimate_time_max_amplitude
from pyseobnr.eob.waveform.compute_hlms import apply_nqc_corrections, compute_IMR_modes
from pyseobnr.eob.waveform.waveform import compute_hlms
from pyseobnr.generate_waveform import generate_modes_opt
from scipy.interpolate import CubicSpline

MODES = [(2, 2), (2, 1), (3, 3), (3, 2), (4, 4), (4, 3), (5, 5)]
ORDERS = np.array([m for _, m in MODES])
_SECONDS = 50 * lal.MTSUN_SI  # per M, at pyseobnr's default mass
_STEP = 0.25
_FIRST_FREQUENCY = 0.00055


def evenly_sampled(mass_ratio, chi_1, chi_2, orbital_frequency, step, **settings):
    """Times and modes (T, 7) as pyseobnr gives them, with LAL's sign: the truth for tests."""
    settings |= {"return_modes": MODES, "dt": step * _SECONDS, "lmax_nyquist": 1}
    time, modes = generate_modes_opt(
        1 / mass_ratio, chi_1, chi_2, orbital_frequency, settings=settings
    )
    return time, -np.column_stack([modes[f"{ell},{m}"] for ell, m in MODES])


def simulate(parameters):
    """The fields of a `Simulation`.

    The merger's timing depends on where the integrator's steps fall, by up to 0.3 M. So the last
    3,000 M come from a default run that starts at `handover_frequency`: vary that, and the
    held-out error includes this noise. The post-adiabatic solver gives the rest.
    """
    point = [parameters[name] for name in ("mass_ratio", "chi_1", "chi_2")]
    long = _Run(*point, _FIRST_FREQUENCY, postadiabatic=True)
    short = _Run(*point, parameters["handover_frequency"])
    overlap = np.linspace(-5000, -1000, 50)
    design = np.column_stack([long.orbit(overlap, 1), np.ones(len(overlap))])
    (delay, turn), *_ = np.linalg.lstsq(design, short.orbit(overlap) - long.orbit(overlap))

    late, merger = short.merger()
    early = np.geomspace(long.time[0] + 1, late[0] - 2 * _STEP, 700)
    first, second = early[early < -3000] + delay, early[early >= -3000]
    orbit = np.concatenate([long.orbit(first) + turn, short.orbit(second)])
    content = np.vstack([long.content(first), short.content(second)])

    # The surrogate's orbital phase is that of (2,2), which is |h| exp(-2i phase) in LAL.
    # pyseobnr's modes in geometric units have the opposite sign.
    lag = -np.unwrap(np.angle(-content[:, 0])) / 2
    content *= np.exp(1j * np.outer(lag, ORDERS))
    early_phase, late_phase = orbit + lag, -np.unwrap(np.angle(-merger[:, 0])) / 2
    late_phase += np.pi * np.round((early_phase[-1] - late_phase[0]) / np.pi)
    content = np.vstack([content, merger * np.exp(1j * np.outer(late_phase, ORDERS))])

    peak = peak_time(late, np.linalg.norm(merger, axis=1), offset=1e4 * point[0] % 0.1)
    second = np.append(second, np.linspace(second[-1], 0, 30)[1:])
    frequency, energy, momentum = np.vstack([long.state(first), short.state(second)])[::3].T
    ratio = _radial_frequency_ratio(short.model, frequency)
    return {
        "time": np.concatenate([early, late]) - peak,
        "phase": np.concatenate([early_phase, late_phase]) - CubicSpline(late, late_phase)(peak),
        "content": -content.astype(np.complex64),
        "dynamics_time": np.concatenate([first - delay, second])[::3] - peak,
        "dynamics": np.column_stack([frequency ** (2 / 3), energy, momentum, ratio]),
    }


def peak_time(time, amplitude, offset):
    """As pyseobnr finds it from its default samples, 0.1 M apart, if they start at `offset`."""
    # The amplitude has a kink at the attachment, and often peaks right beside it.
    before, after = (CubicSpline(time[side], amplitude[side]) for side in (time <= 0, time >= 0))
    samples = offset + np.arange(-20, 30, 0.1)
    values = np.where(samples < 0, before(samples), after(samples))
    return estimate_time_max_amplitude(samples, values, 0.1)


class _Run:
    """One integration of the orbit, as functions of the time from the ringdown's attachment."""

    def __init__(self, mass_ratio, chi_1, chi_2, first_frequency, **settings):
        settings |= {
            "return_modes": MODES,
            "dt": 0.01 / first_frequency**2 * _SECONDS,
            "lmax_nyquist": 1,
            "convention_t0_set_to_0_at_coprecessing_amplitude22_peak": True,
        }
        *_, model = generate_modes_opt(
            1 / mass_ratio, chi_1, chi_2, first_frequency, debug=True, settings=settings
        )
        time, radius, phase, radial_momentum, momentum, energy, frequency, _ = model.dynamics.T
        modes = compute_hlms(model.dynamics[:, 1:], model.eob_pars)
        modes = {mode: np.asarray(modes[mode], complex) for mode in MODES}
        apply_nqc_corrections(modes, model.nqc_coeffs, (radius, radial_momentum, frequency))
        content = np.column_stack(list(modes.values())) * np.exp(1j * np.outer(phase, ORDERS))
        state = np.column_stack([frequency, energy * model.nu - 1, momentum * model.nu])
        self.model, self.time = model, time - model.t_attach
        self.orbit = CubicSpline(self.time, phase - phase[-1])
        self.content, self.state = CubicSpline(self.time, content), CubicSpline(self.time, state)

    def merger(self):
        """Times and modes from 50 M before the attachment."""

        def inspiral(time):
            modes = self.content(time) * np.exp(-1j * np.outer(self.orbit(time), ORDERS))
            return dict(zip(MODES, modes.T, strict=True))

        model, end = self.model, self.time[self.time > -100]
        time = np.arange(-50, 250, _STEP)
        before = time[time <= 0]
        binary = model.m_1, model.m_2, model.chi_1, model.chi_2
        _, modes = compute_IMR_modes(
            before, inspiral(before), end, inspiral(end), *binary, 0.0, np.inf, 1
        )
        return time, np.column_stack([modes[mode][: len(time)] for mode in MODES])


def _radial_frequency_ratio(model, frequency):
    """(radial / orbital frequency)^2 of circular orbits, which is 0 at the last stable one."""
    rest = model.chi_1, model.chi_2, model.m_1, model.m_2
    table = []
    for radius in 1 / np.linspace(1 / 200, 1 / 1.8, 64):
        position, momenta = np.array([radius, 0.0]), np.array([0.0, radius**0.5 + 0.7])
        for _ in range(12):
            second = np.asarray(model.H.hessian(position, momenta, *rest))
            first = model.H.grad(position, momenta, *rest)
            momenta[1] -= (change := first[0] / second[0, 3])
            if abs(change) < 1e-10:
                break
        squared = model.H.csi(position, momenta, *rest) ** 2 * second[0, 0] * second[2, 2]
        table.append((first[3] ** (2 / 3), squared / first[3] ** 2))
        if table[-1][1] < -0.06 or table[-1][0] > 0.4:
            break
    ratio = CubicSpline(*np.array(table).T)
    # Past the last stable orbit any smooth continuation will do, since it is never served.
    # With high spins there is none.
    x, last = frequency ** (2 / 3), min([*ratio.roots(extrapolate=False), table[-1][0]])
    beyond = np.maximum(x - last, 0)
    return ratio(x - beyond) + beyond * ratio(last, 1) + beyond**2 * ratio(last, 2) / 2
