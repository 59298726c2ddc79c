"""AT2017gfo as two Kasen components with four systematics nodes, in fiestaEM's terms."""

import numpy as np
import yaml
from fiesta.inference import EMLikelihood
from fiesta.inference.prior import ConstrainedPrior, Uniform
from fiesta.models import CombinedModel, FluxSurrogate
from fiesta.utils import load_event_data

TRIGGER_TIME = 57982.52852
TIME_RANGE = (0.3, 10.0)
REDSHIFT = 0.0098
PRIORS = {
    "blue.log10_mej": (-3.0, -1.0),
    "blue.log10_vej": (-1.52, -0.53),
    "blue.log10_Xlan": (-9.0, -3.0),
    "red.log10_mej": (-3.0, -1.0),
    "red.log10_vej": (-1.52, -0.53),
    "red.log10_Xlan": (-3.0, -1.0),
    "luminosity_distance": (38.0, 44.0),
}
SYSTEMATICS = {
    "collective": {
        "time_nodes": 4,
        "time_range": "linear 0.3 10",
        "prior": "Uniform",
        "params": {"xmin": 0.1, "xmax": 2.0},
    }
}


def component(name, model_folder, bands):
    surrogate = FluxSurrogate(name, bands, str(model_folder))
    # Components that share a parameter's name would share its value.
    surrogate.parameter_names = [f"{name}.{key}" for key in surrogate.parameter_names]
    return surrogate


def build_likelihood(data_folder, model_folder):
    data = load_event_data(data_folder / "photometry" / "fiesta_AT2017gfo.dat")
    data = {str(band): rows for band, rows in data.items()}
    components = [component(name, model_folder, list(data)) for name in ("blue", "red")]
    # The surrogate's own nodes add no interpolation error. Past the last, fiesta returns inf.
    times = np.asarray(components[0].times[:-1]) * (1 + REDSHIFT)
    model = CombinedModel(components, times)
    return EMLikelihood(model, data, TRIGGER_TIME, *TIME_RANGE, fixed_params={"redshift": REDSHIFT})


def build_prior():
    return ConstrainedPrior([Uniform(*bounds, naming=[name]) for name, bounds in PRIORS.items()])


def write_systematics(folder):
    path = folder / "systematics.yaml"
    path.write_text(yaml.safe_dump(SYSTEMATICS))
    return str(path)
