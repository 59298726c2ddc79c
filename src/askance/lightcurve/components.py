"""Models whose fluxes add."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array

from askance.errors import InputError, located
from askance.gaussian import Prediction
from askance.inference.evaluation import evaluate
from askance.inference.findings import Finding
from askance.inference.overrides import agrees
from askance.inference.parameters import Ranges
from askance.lightcurve import observer
from askance.lightcurve.bands import Band
from askance.lightcurve.model import BoundModel, LightCurveModel, Reach, Rows
from askance.lightcurve.photometry import LOG_FLUX_PER_MAGNITUDE
from askance.lightcurve.simulations.library import VIEWING_ANGLE

T = TypeVar("T")
_NEGLIGIBLE = 5.0  # magnitudes below the brightest component


class ComponentSum(LightCurveModel):
    """A component's own parameters carry its name; the observer's are shared.

    So is the viewing angle, by the components that are not given their own. A user's function
    also sees every parameter that carries no name.
    """

    def __init__(self, components: Mapping[str, LightCurveModel]) -> None:
        if not components:
            raise InputError("name at least one component, as in `blue: kasen2017`.")
        for name in components:
            if not (isinstance(name, str) and name.isidentifier()):
                raise InputError(
                    f"the component name {name!r} must be letters, digits and underscores."
                )
        self.components = dict(components)
        self.is_physical = any(model.is_physical for model in components.values())
        self.states_error = any(model.states_error for model in components.values())
        self.is_from_grid = any(model.is_from_grid for model in components.values())
        self.name = " + ".join(f"{model.name} ({name})" for name, model in components.items())

    def domain(self, rows: Rows, offered: Sequence[str]) -> Ranges:
        domain: dict[str, tuple[float, float]] = {}
        for name, model in self.components.items():
            visible = _seen_by(name, {key: key for key in offered})
            with located(name):
                own = model.domain(rows, list(visible))
            for key, (low, high) in own.items():
                is_own = key not in visible or (key in model.defaults() and key != VIEWING_ANGLE)
                full = _full_name(name, key) if is_own else visible[key]
                known = domain.get(full, (low, high))
                domain[full] = max(low, known[0]), min(high, known[1])
        return domain

    def defaults(self) -> dict[str, float | tuple[float, float]]:
        defaults: dict[str, float | tuple[float, float]] = {}
        for name, model in self.components.items():
            for key, default in model.defaults().items():
                full = _full_name(name, key)
                defaults[full] = _common_default(defaults.get(full, default), default)
        return defaults

    def constants(self) -> dict[str, float | None]:
        """Each component's under its name, and without one those that hold for the whole sum.

        A bare name is left out where components differ on it, or one has it as a parameter.
        """
        constants: dict[str, float | None] = {}
        values: dict[str, list[float]] = {}
        for name, model in self.components.items():
            for key, value in model.constants().items():
                constants[f"{name}.{key}"] = value
                values.setdefault(key, []).extend(() if value is None else (value,))
        taken = {key for model in self.components.values() for key in model.defaults()}
        for key, found in values.items():
            if key not in taken and all(agrees(x, found[0]) for x in found):
                constants[key] = found[0] if found else None
        return constants

    def describe(self) -> dict[str, Any]:
        return {"components": {name: model.describe() for name, model in self.components.items()}}

    def log_spaced(self) -> dict[str, float]:
        return {
            full: offset
            for name, model in self.components.items()
            for key, offset in model.log_spaced().items()
            for full in (f"{name}.{key}", _full_name(name, key))
        }

    def notes(self) -> list[Finding]:
        return list(dict.fromkeys(x for model in self.components.values() for x in model.notes()))

    def check_band(self, band: str | Band) -> None:
        for model in self.components.values():
            model.check_band(band)

    def reach(self, rows: Rows, parameters: Mapping[str, float]) -> Reach:
        return self._reach(rows, parameters, np.True_)

    def reach_of_light(self, rows: Rows, parameters: Mapping[str, float], bound: Any) -> Reach:
        point = {name: np.asarray(x) for name, x in parameters.items()}
        magnitudes = np.array([part.mean for part in evaluate(bound.each, point, hastily=True)])
        return self._reach(rows, parameters, magnitudes < magnitudes.min(axis=0) + _NEGLIGIBLE)

    def _reach(self, rows: Rows, parameters: Mapping[str, float], matters: Any) -> Reach:
        each = self.components.items()
        reaches = [model.reach(rows, _seen_by(name, parameters)) for name, model in each]
        shines, simulated = np.swapaxes(reaches, 0, 1)
        is_lit = shines.any(axis=0)
        return Reach(is_lit, is_lit & ~(shines & ~simulated & matters).any(axis=0))

    def bind(self, rows: Rows, ranges: Ranges) -> "BoundSum":
        parts = (
            model.bind(rows, _seen_by(name, ranges)) for name, model in self.components.items()
        )
        return BoundSum(tuple(self.components), tuple(parts))


class BoundSum(eqx.Module):
    names: tuple[str, ...] = eqx.field(static=True)
    parts: tuple[BoundModel, ...]

    def each(self, parameters: Mapping[str, Array]) -> list[Prediction]:
        pairs = zip(self.names, self.parts, strict=True)
        return [part(_seen_by(name, parameters)) for name, part in pairs]

    def __call__(self, parameters: Mapping[str, Array]) -> Prediction:
        """Each component's error counts in proportion to its share of the flux."""
        parts = self.each(parameters)
        fluxes = [jnp.exp(LOG_FLUX_PER_MAGNITUDE * part.mean) for part in parts]
        total = sum(fluxes[1:], fluxes[0])
        shares = [part.scaled_error(flux / total) for part, flux in zip(parts, fluxes, strict=True)]
        return Prediction(
            jnp.log(total) / LOG_FLUX_PER_MAGNITUDE,
            sum((share.variance for share in shares[1:]), shares[0].variance),
            jnp.hstack([share.factor for share in shares]),
        )


def _full_name(component: str, name: str) -> str:
    return name if name in observer.DOMAIN or name == VIEWING_ANGLE else f"{component}.{name}"


def _common_default(
    first: float | tuple[float, float], second: float | tuple[float, float]
) -> float | tuple[float, float]:
    """Of a shared parameter: the overlap of two ranges, and a range rather than a value."""
    if not isinstance(first, tuple):
        return second
    if not isinstance(second, tuple):
        return first
    return max(first[0], second[0]), min(first[1], second[1])


def _seen_by(component: str, values: Mapping[str, T]) -> dict[str, T]:
    prefix = f"{component}."
    shared = {name: x for name, x in values.items() if "." not in name}
    own = {name.removeprefix(prefix): x for name, x in values.items() if name.startswith(prefix)}
    return shared | {name: x for name, x in own.items() if name not in observer.DOMAIN}
