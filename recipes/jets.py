"""afterglowpy's jets, in mJy at 10 pc, at days and Hz in the source's frame."""

import math

import afterglowpy

TEN_PARSEC = 3.0856775814913673e19  # cm


def gaussian(parameters, time, frequency):
    wing = parameters["thetaWing"]
    # By default a wing narrower than the core gets under five cones, and at last none.
    cones = math.ceil(5 * max(parameters["thetaCore"] / wing, 1))
    shape = {"jetType": afterglowpy.jet.Gaussian, "thetaWing": wing, "latRes": cones}
    return _flux(parameters, time, frequency, shape)


def tophat(parameters, time, frequency):
    return _flux(parameters, time, frequency, {"jetType": afterglowpy.jet.TopHat})


def _flux(parameters, time, frequency, shape):
    return afterglowpy.fluxDensity(
        time * 86400,
        frequency,
        **shape,
        specType=afterglowpy.jet.SimpleSpec,
        thetaObs=parameters["inclination_EM"],
        thetaCore=parameters["thetaCore"],
        E0=10 ** parameters["log10_E0"],
        n0=10 ** parameters["log10_n0"],
        p=parameters["p"],
        epsilon_e=10 ** parameters["log10_epsilon_e"],
        epsilon_B=10 ** parameters["log10_epsilon_B"],
        xi_N=1.0,
        d_L=TEN_PARSEC,
        # Within 0.001 mag of the default of 1,000, and three times faster.
        tRes=200,
    )
