"""GRB 170817A as a Gaussian jet with one sampled systematic error, in fiestaEM's terms."""

from fiesta.inference import EMLikelihood
from fiesta.inference.prior import ConstrainedPrior, LogUniform, Sine, Uniform
from fiesta.models import FluxSurrogate
from fiesta.utils import load_event_data

TRIGGER_TIME = 57982.52852
FIXED = {"luminosity_distance": 40.0, "redshift": 0.0098}
PRIORS = {
    "inclination_EM": (Sine, 0.0, 0.8),
    "thetaCore": (Uniform, 0.02, 0.3),
    "thetaWing": (Uniform, 0.3, 0.8),
    "log10_E0": (Uniform, 48.0, 56.0),
    "log10_n0": (Uniform, -6.0, 1.0),
    "p": (Uniform, 2.01, 2.9),
    "log10_epsilon_e": (Uniform, -4.0, 0.0),
    "log10_epsilon_B": (Uniform, -6.0, 0.0),
    # fiesta samples a systematic error only under this name.
    "em_syserr": (LogUniform, 0.01, 1.0),
}


def build_likelihood(data_folder, model_folder):
    data = load_event_data(data_folder / "photometry" / "fiesta_GRB170817A.dat")
    data = {str(band): rows for band, rows in data.items()}
    model = FluxSurrogate("gaussian_jet", list(data), str(model_folder))
    return EMLikelihood(model, data, TRIGGER_TIME, fixed_params=FIXED)


def build_prior():
    return ConstrainedPrior(
        [kind(xmin=low, xmax=high, naming=[name]) for name, (kind, low, high) in PRIORS.items()]
    )


def write_systematics(folder):
    """No file is needed: the one systematic error is among the priors."""
