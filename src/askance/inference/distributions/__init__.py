"""One-dimensional priors, with the names and arguments that bilby gives them."""

from askance.inference.distributions.base import Constraint, Prior
from askance.inference.distributions.distances import UniformComovingVolume, UniformSourceFrame
from askance.inference.distributions.elementary import (
    Cosine,
    Exponential,
    LogUniform,
    PowerLaw,
    Sine,
    Uniform,
)
from askance.inference.distributions.masses import (
    UniformInComponentsChirpMass,
    UniformInComponentsMassRatio,
)
from askance.inference.distributions.normal import (
    Gaussian,
    HalfGaussian,
    LogNormal,
    TruncatedGaussian,
)
from askance.inference.distributions.piecewise import Interped, Triangular
from askance.inference.distributions.spins import AlignedSpin

Normal = Gaussian
TruncatedNormal = TruncatedGaussian
HalfNormal = HalfGaussian

__all__ = [
    "AlignedSpin",
    "Constraint",
    "Cosine",
    "Exponential",
    "Gaussian",
    "HalfGaussian",
    "HalfNormal",
    "Interped",
    "LogNormal",
    "LogUniform",
    "Normal",
    "PowerLaw",
    "Prior",
    "Sine",
    "Triangular",
    "TruncatedGaussian",
    "TruncatedNormal",
    "Uniform",
    "UniformComovingVolume",
    "UniformInComponentsChirpMass",
    "UniformInComponentsMassRatio",
    "UniformSourceFrame",
]
