"""Normal distributions with structured covariances, and censored observations of them."""

from askance.gaussian.censoring import log_probability_positive
from askance.gaussian.covariance import Covariance, Dense, Diagonal, LowRankUpdate
from askance.gaussian.prediction import Prediction
from askance.gaussian.toeplitz import Toeplitz

__all__ = [
    "Covariance",
    "Dense",
    "Diagonal",
    "LowRankUpdate",
    "Prediction",
    "Toeplitz",
    "log_probability_positive",
]
