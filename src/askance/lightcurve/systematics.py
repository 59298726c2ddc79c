"""The systematic error of a light-curve model: fixed, one parameter, or nodes in time."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.errors import InputError, located
from askance.inference.distributions import Prior
from askance.inference.priors import Priors
from askance.inference.systematics import add_parameters, choose, not_overridden, share_out, support
from askance.inference.systematics_groups import GroupSetting, Size, is_nmma, read_groups
from askance.lightcurve.bands import Band, as_band, canonical_band_name
from askance.lightcurve.systematics_groups import LIGHT_CURVES
from askance.lightcurve.systematics_nmma import read_nmma_groups

DEFAULT_SIGMA = 0.3
_LENGTH_OVER_SPAN, _LEAST_LENGTH = 0.4, 0.1
FREE_SIGMA_NAMES = LIGHT_CURVES.free_names


@dataclass(frozen=True, eq=False)
class NodeGroup:
    """Bands that share one error, which is `parameters[i]` at `times[i]` days."""

    name: str
    bands: tuple[str, ...]
    times: np.ndarray
    parameters: tuple[str, ...]


class CorrelatedGroup(NamedTuple):
    """Errors are correlated within each block of bands. `parameters`: time, wavelength, white."""

    name: str
    blocks: list[tuple[str, ...]]
    parameters: tuple[str, ...]


class Sigma(eqx.Module):
    """The standard deviation of each row: `weights` (names, N) on the named parameters, or on 1."""

    names: tuple[str, ...] = eqx.field(static=True)
    weights: np.ndarray

    def __call__(self, parameters: Mapping[str, ArrayLike]) -> Array:
        return jnp.array([parameters[name] for name in self.names] or [1], float) @ self.weights


@dataclass(frozen=True, eq=False)
class Systematics:
    """The systematic error in magnitudes, bound to rows at `time` in `band`."""

    time: np.ndarray = field(repr=False)
    band: tuple[str, ...] = field(repr=False)
    description: str
    largest: float  # that the priors allow
    fixed_sigma: float | None = None
    parameters: tuple[str, ...] = ()
    priors: dict[str, Prior | float] = field(default_factory=dict)
    groups: tuple[NodeGroup, ...] = ()
    correlated: tuple[CorrelatedGroup, ...] = ()
    notes: tuple[str, ...] = ()
    sigma: Sigma = field(init=False, repr=False)

    def __post_init__(self) -> None:
        if self.time.shape != (len(self.band),):
            raise InputError(
                f"{len(self.band)} bands do not match times of shape {self.time.shape}."
            )
        if self.groups:
            weights = _node_weights(self.groups, self.time, self.band)
        else:
            weights = np.full((1, len(self.band)), 1.0 if self.parameters else self.fixed_sigma)
        names = tuple(name for group in self.groups for name in group.parameters)
        object.__setattr__(self, "sigma", Sigma(names or self.parameters, weights))

    def at(self, time: np.ndarray, band: Sequence[str]) -> "Systematics":
        """The same nodes and parameters on other rows."""
        return replace(self, time=np.array(time, float), band=tuple(map(str, band)))


def bind_systematics(
    setting: float | Mapping[str, Any] | None,
    priors: Priors,
    time: np.ndarray,
    band: Sequence[str],
    time_range: tuple[float, float] | None,
    curves: Sequence[str | Band] | None = None,
) -> Systematics:
    """The systematics that a run asks for. Nodes win over `sys_err`, which wins over a number.

    `curves` are the rows' bands, where their names do not say what they are.
    """
    time, band = np.array(time, float), tuple(map(str, band))
    choice = choose(setting, priors, LIGHT_CURVES)
    if choice.groups is not None:
        notes = list(choice.notes)
        return _bind_nodes(choice.groups, priors, time, band, curves or band, time_range, notes)
    everywhere = "The systematic error, the same at all times and in all bands, is"
    if (name := choice.free) is None:
        sigma = DEFAULT_SIGMA if choice.number is None else choice.number
        origin = " (the default)" if setting is None else ""
        return Systematics(
            time, band, f"{everywhere} fixed at {sigma:g} mag{origin}.", sigma, sigma
        )
    if name in priors.fixed:
        description = f"{everywhere} fixed at {priors.fixed[name]:g} mag by {name}."
    else:
        description = f"{everywhere} sampled as {name}."
    largest = priors.support(name)[1]
    return Systematics(time, band, description, largest, parameters=(name,), notes=choice.notes)


def _bind_nodes(
    setting: Mapping[str, Any],
    priors: Priors,
    time: np.ndarray,
    band: tuple[str, ...],
    curves: Sequence[str | Band],
    time_range: tuple[float, float] | None,
    notes: list[str],
) -> Systematics:
    if not band:
        raise InputError("there are no data for the systematics to apply to.")
    groups: list[NodeGroup] = []
    node_priors: dict[str, Size] = {}
    correlated: dict[str, CorrelatedGroup] = {}
    settings: dict[str, Size] = {}
    if is_nmma(setting):
        stated = read_nmma_groups(setting, notes)
    else:
        stated = read_groups(setting, LIGHT_CURVES)
    for group, name, bands in share_out(stated, band, LIGHT_CURVES, notes, canonical_band_name):
        with located(group.name):
            times = _times(group, time, time_range)
            add_parameters(node_priors, group.parameters(name))
        groups.append(NodeGroup(name, bands, times, tuple(group.parameters(name))))
        if group.correlation:
            new = CorrelatedGroup(group.name, [], tuple(group.correlation))
            correlated.setdefault(group.name, new).blocks.append(bands)
            settings |= group.correlation
    for each in correlated.values():
        rows = np.flatnonzero(np.isin(band, np.concatenate(each.blocks)) & (time > 0))
        with located(f"{each.name}: correlation"):
            wavelengths = [as_band(curves[row]).effective_wavelength for row in rows]
        for name, places in zip(each.parameters, (time[rows], wavelengths), strict=False):
            if isinstance(size := settings[name], float) and math.isnan(size):
                settings[name] = _usual_length(places)
    settings = node_priors | settings
    defaults = not_overridden(settings, priors, notes)
    informed = _node_weights(groups, time, band).sum(axis=1) > 0
    if idle := [name for name, used in zip(node_priors, informed, strict=True) if not used]:
        notes.append(f"No data inform {', '.join(idle)}: the result there repeats the prior.")
    return Systematics(
        time,
        band,
        _describe(groups) + _describe_correlation(list(correlated), len(groups)),
        max(support(name, defaults, priors)[1] for name in node_priors),
        parameters=tuple(settings),
        priors=defaults,
        groups=tuple(groups),
        correlated=tuple(correlated.values()),
        notes=tuple(notes),
    )


def _usual_length(places: Any) -> float:
    """In dex. A sampled one grows until the error seems to be a trend that the data have fixed."""
    low, high = np.quantile(np.log10(places), [0.05, 0.95]) if len(places) else (0, 0)
    return round(max(_LENGTH_OVER_SPAN * float(high - low), _LEAST_LENGTH), 2)


def _node_weights(groups: Sequence[NodeGroup], time: np.ndarray, band: Sequence[str]) -> np.ndarray:
    """The matrix (nodes, rows) that interpolates linearly in time, and holds beyond the ends."""
    group_of = {canonical_band_name(name): group for group in groups for name in group.bands}
    default = groups[0] if groups[0].name == "collective" else None
    owners = {name: group_of.get(canonical_band_name(name), default) for name in set(band)}
    if unserved := sorted(name for name, owner in owners.items() if owner is None):
        raise InputError(f"no group of the systematics has {', '.join(unserved)}.")
    weights = []
    for group in groups:
        is_member = np.array([owners[name] is group for name in band])
        for one_node in np.eye(len(group.times)):
            weights.append(np.interp(time, group.times, one_node) * is_member)
    return np.array(weights)


def _times(
    group: GroupSetting, time: np.ndarray, time_range: tuple[float, float] | None
) -> np.ndarray:
    if group.positions is not None:
        return group.positions
    ends = np.array([time.min(), time.max()])
    if time_range is not None:
        ends = np.where(np.isfinite(time_range), time_range, ends)
    times = np.linspace(ends[0], ends[1], group.nodes)
    if not (np.diff(times) > 0).all():
        raise InputError("the data span no time. Give a time_range, or set time_nodes to 1.")
    return times


def _describe(groups: Sequence[NodeGroup]) -> str:
    def nodes(group: NodeGroup) -> str:
        if len(group.times) == 1:
            return "one value at all times"
        return f"{len(group.times)} nodes from {group.times[0]:g} to {group.times[-1]:g} days"

    if groups[0].name == "collective":
        return f"The systematic error, shared by all bands, has {nodes(groups[0])}."
    if all(g.bands == (g.name,) and np.array_equal(g.times, groups[0].times) for g in groups):
        return f"Each band has its own systematic error, with {nodes(groups[0])}."
    parts = (f"{nodes(group)} for {', '.join(group.bands)}" for group in groups)
    return f"The systematic error has {'; '.join(parts)}."


def _describe_correlation(names: Sequence[str], groups: int) -> str:
    where = f" within {', '.join(names)}" if groups > 1 and names != ["individual"] else ""
    return f" It is correlated between nearby points{where}." if names else ""
