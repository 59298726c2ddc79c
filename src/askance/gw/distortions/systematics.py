"""The systematic error of a waveform: fixed, one parameter, or nodes in frequency."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from askance.errors import InputError, located
from askance.gw.distortions.distortion import Distortion
from askance.gw.distortions.systematics_groups import SMOOTH, WAVEFORMS, mode_name
from askance.gw.distortions.systematics_nodes import ModeGroup
from askance.inference.findings import Finding
from askance.inference.priors import Priors
from askance.inference.systematics import (
    Share,
    add_parameters,
    choose,
    not_overridden,
    share_out,
    support,
)
from askance.inference.systematics_groups import GroupSetting, Size, read_groups

# exp(i p) = 1 + i p - p^2 / 2 + ...: for a normal p of size s, the term dropped has an rms of
# _SECOND_ORDER s^2, which at this limit is a quarter of the term kept.
LARGEST_PHASE = 0.3
_SECOND_ORDER = math.sqrt(3) / 2
LARGEST_AMPLITUDE = 1.0
MOST_COLUMNS = 200
# For one size: the nodes of (2,2), and of the other modes with m up to 2, of 3, and above.
_PLAIN_NODES = (5, 3, 4, 3)
# A waveform that does not name its modes is taken to reach m = 4.
_OWN_NODES, _OWN_ORDER = 8, 4

Modes = Sequence[tuple[int, int]] | None


@dataclass(frozen=True, eq=False)
class WaveformSystematics:
    """`priors` are for those of `parameters` that the run gave none. `unused` are set aside."""

    detectors: int
    frequency_range: tuple[float, float]
    description: str = ""
    groups: tuple[ModeGroup, ...] = ()
    parameters: tuple[str, ...] = ()
    priors: dict[str, Size] = field(default_factory=dict)
    unused: tuple[str, ...] = ()
    domain: dict[str, tuple[float, float]] = field(default_factory=dict)
    notes: list[Finding] = field(default_factory=list)
    is_default: bool = False

    def distortions(self, top: float) -> tuple[Distortion, ...]:
        """`top` is the frequency in Hz at which the (2,2) mode fades."""
        return tuple(
            group.distortion(group.nodes(self.frequency_range, top), self.detectors)
            for group in self.groups
        )

    def describe(self) -> dict[str, Any]:
        groups = {group.name: group.describe() for group in self.groups}
        return {"description": self.description, "groups": groups}


def read_systematics(
    setting: float | Mapping[str, Any] | None,
    priors: Priors,
    modes: Modes,
    components: int,
    detectors: int,
    frequency_range: Sequence[float],
) -> WaveformSystematics:
    """The systematics that a run asks for. With no `modes`, all components share one error."""
    choice = choose(setting, priors, WAVEFORMS)
    notes = [Finding("note", text) for text in choice.notes]
    band = float(frequency_range[0]), float(frequency_range[1])
    blank = WaveformSystematics(detectors, band, unused=choice.unused, notes=notes)
    if choice.groups is not None:
        return _with_nodes(blank, read_groups(choice.groups, WAVEFORMS), priors, modes, components)
    size: str | float
    if choice.free is not None:
        size, largest = choice.free, priors.support(choice.free)[1]
        how = f"fixed at {largest:g} by {size}" if size in priors.fixed else f"sampled as {size}"
        blank = replace(blank, parameters=(size,), domain={size: (0.0, LARGEST_PHASE)})
    elif choice.number is not None:
        size = largest = choice.number
        how = f"fixed at {size:g}"
    else:
        text = "The waveform's systematic error is the default."
        return replace(blank, description=text, is_default=True)
    _refuse_large(choice.free or "the systematic error", largest, "phase")
    return replace(
        blank,
        description=f"The waveform's systematic error, as a fraction of the amplitude and in "
        f"radians of phase, is {how}.",
        groups=_plain_groups(size, modes, components) if largest else (),
    )


def _plain_groups(size: str | float, modes: Modes, components: int) -> tuple[ModeGroup, ...]:
    if modes is None:
        sizes = (size,) * _OWN_NODES
        return (ModeGroup("collective", *_served((), None, components), sizes, sizes, SMOOTH),)
    # Modes of like m cover like frequencies, and one of each such set is much the loudest.
    kinds = {mode_name(x): 0 if tuple(x) == (2, 2) else np.clip(x[1] - 1, 1, 3) for x in modes}
    groups = []
    for kind, nodes in enumerate(_PLAIN_NODES):
        if names := tuple(name for name in kinds if kinds[name] == kind):
            served, sizes = _served(names, modes, components), (size,) * nodes
            groups.append(ModeGroup("_".join(names), *served, sizes, sizes, SMOOTH))
    return tuple(groups)


def _served(
    names: tuple[str, ...], modes: Modes, components: int
) -> tuple[tuple[str, ...], tuple[int, ...], int]:
    """The modes' names, their places among the components, and their highest m."""
    if modes is None:
        return (), tuple(range(components)), _OWN_ORDER
    places = tuple(j for j, mode in enumerate(modes) if mode_name(mode) in names)
    return names, places, max(modes[j][1] for j in places)


def _shares(settings: list[GroupSetting], modes: Modes, notes: list[str]) -> list[Share]:
    if modes is None:
        if settings[0].name != "collective":
            raise InputError(
                "a waveform function does not name its modes, so they cannot be grouped. "
                "Use `collective`, a number or a prior on sys_err."
            )
        return [Share(settings[0], "collective", ())]
    names = [mode_name(mode) for mode in modes]
    for group in settings:
        if absent := [name for name in group.members if name not in names]:
            raise InputError(
                f"{group.name}: modes: the model has no mode {absent[0]}. "
                f"Choose from: {', '.join(names)}."
            )
    return share_out(settings, names, WAVEFORMS, notes)


def _with_nodes(
    blank: WaveformSystematics,
    settings: list[GroupSetting],
    priors: Priors,
    modes: Modes,
    components: int,
) -> WaveformSystematics:
    notes: list[str] = []
    warnings: list[str] = []
    known: dict[str, Size] = {}
    unstated: dict[str, Size] = {}
    domain: dict[str, tuple[float, float]] = {}
    groups = []
    for setting, name, members in _shares(settings, modes, notes):
        sizes, ends = [], []
        with located(setting.name):
            for part in setting.sizes:
                add_parameters(known, setting.parameters(name, part))
                unstated |= not_overridden(setting.parameters(name, part), priors, notes)
            for part in WAVEFORMS.parts:
                nodes = setting.parameters(name, part if part in setting.sizes else "")
                ends.append(np.array([support(x, unstated, priors) for x in nodes]))
                # A size that the group fixes is a plain number, and no parameter of the fit.
                fixed = {x: size for x in nodes if isinstance(size := unstated.get(x), float)}
                sizes.append(tuple(fixed.get(x, x) for x in nodes))
                is_phase = part == "phase" or "" in setting.sizes
                for node, largest in zip(nodes, ends[-1][:, 1], strict=True):
                    _refuse_large(node, largest, "phase" if is_phase else part)
                limit = LARGEST_PHASE if is_phase else LARGEST_AMPLITUDE
                domain |= {x: (0.0, limit) for x in nodes if x not in fixed}
            if setting.positions is not None:
                _check_positions(setting.positions, blank.frequency_range)
        if not np.any(ends):
            notes.append(f"The systematics group {name} has a size of 0, and so no error.")
            continue
        if (ends[0][:, 1] < _SECOND_ORDER * ends[1][:, 1] ** 2).any():
            warnings.append(_uncovered(name, ends[1].max()))
        served, correlation = _served(members, modes, components), SMOOTH | setting.correlation
        groups.append(ModeGroup(name, *served, sizes[0], sizes[1], correlation, setting.positions))
    if (columns := sum(2 * len(group.phase) for group in groups)) > MOST_COLUMNS:
        raise InputError(
            f"the groups have {columns // 2} nodes in all, and a fit takes up to "
            f"{MOST_COLUMNS // 2}, since its cost grows with their square. Lower "
            "`frequency_nodes`, or put more modes in each group."
        )
    parts = (f"{len(x.phase)} for {', '.join(x.modes) or 'the whole signal'}" for x in groups)
    return replace(
        blank,
        description=f"The waveform's systematic error has nodes in frequency: "
        f"{'; '.join(parts) or 'none'}.",
        groups=tuple(groups),
        parameters=tuple(domain),
        priors={name: size for name, size in unstated.items() if name in domain},
        domain=domain,
        notes=[
            *blank.notes,
            *(Finding("note", text) for text in notes),
            *(Finding("warning", text) for text in warnings),
        ],
    )


def _refuse_large(name: str, largest: float, part: str) -> None:
    if part == "phase" and largest > LARGEST_PHASE:
        raise InputError(
            f"{name} reaches {largest:g}, but a phase error is integrated out to first order, "
            f"which holds up to {LARGEST_PHASE:g} rad. Keep it within that, as in "
            f"Uniform(0, {LARGEST_PHASE:g}). Sizes are fractions and radians, not percent or "
            "degrees; a group may give a larger `amplitude` beside its `phase`."
        )
    if largest > LARGEST_AMPLITUDE:
        raise InputError(
            f"{name} reaches {largest:g}, but an amplitude error is a fraction, up to "
            f"{LARGEST_AMPLITUDE:g}. Write 5% as 0.05."
        )


def _uncovered(name: str, phase: float) -> str:
    return (
        f"The phase error of {name}, up to {phase:g} rad, is taken to first order. That drops an "
        f"amplitude error of up to {_SECOND_ORDER * phase**2:.2g}, more than the group's own, so "
        "the intervals of a loud signal may be too narrow. Raise its `amplitude`."
    )


def _check_positions(nodes: np.ndarray, band: tuple[float, float]) -> None:
    if nodes[0] <= 0:
        raise InputError(f"frequency_range: start it above 0 Hz, not at {nodes[0]:g}.")
    if len(nodes) > 1 and (nodes[0] >= band[1] or nodes[-1] <= band[0]):
        raise InputError(
            f"frequency_range: {nodes[0]:g} to {nodes[-1]:g} Hz lies outside the data's band, "
            f"{band[0]:g} to {band[1]:g} Hz. Give it in Hz, as the detectors see it."
        )
