"""Finding a light-curve model by name."""

from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from askance.errors import InputError, located, suggest
from askance.hdf5_file import reading
from askance.inference.user_function import UserFunction
from askance.lightcurve.afterglow.model import AfterglowModel
from askance.lightcurve.afterglow.surrogate import AfterglowSurrogate
from askance.lightcurve.components import ComponentSum
from askance.lightcurve.function_model import FunctionModel
from askance.lightcurve.model import LightCurveModel
from askance.lightcurve.spectral.model import SpectralModel
from askance.lightcurve.spectral.spectra import SpectralSurrogate
from askance.lightcurve.surrogate_model import SurrogateModel
from askance.surrogate.storage import AFTERGLOW, check_about, kind_of

BUILT_IN = {path.stem: path for path in (Path(__file__).parent / "builtin").glob("*.h5")}
ModelLike = str | Path | LightCurveModel | Callable | Mapping[str, Any]


def load_model(model: ModelLike, folder: Path = Path()) -> LightCurveModel:
    """A built-in name, a surrogate file, `file.py:function`, a function, or named components.

    Paths are relative to `folder`.
    """
    if isinstance(model, Mapping):
        components = {}
        for name, component in model.items():
            with located(name):
                if isinstance(component, Mapping | ComponentSum):
                    raise InputError("a component cannot have components. List them side by side.")
                components[name] = load_model(component, folder)
        return ComponentSum(components)
    if isinstance(model, LightCurveModel):
        return model
    if function := UserFunction.of(model, folder):
        return FunctionModel(function)
    if (name := str(model)) in BUILT_IN:
        return _built_in(name)
    if (folder / name).is_file():
        return _read(folder / name)
    raise InputError(
        f"{name!r} is not a built-in model, a surrogate file or `file.py:function`. "
        + suggest(name, BUILT_IN)
    )


@cache
def _built_in(name: str) -> SurrogateModel:
    return _read(BUILT_IN[name])


def _read(path: Path) -> SurrogateModel:
    with reading(path, "a surrogate"):
        if kind_of(path) == AFTERGLOW:
            model: SurrogateModel = AfterglowModel(AfterglowSurrogate.read(path), path)
        else:
            model = SpectralModel(SpectralSurrogate.read(path), path)
        pairs = [model.about[key] for key in ("time_range", "rise", "decline")]
        check_about(model.about, [*pairs, *model.parameter_domain.values()])
        model.spectral_range(), model.notes(), model.constants().items()  # these fail if damaged
        return model
