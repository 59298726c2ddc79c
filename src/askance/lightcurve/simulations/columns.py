"""From the columns of a file to the parameters of a model."""

import keyword
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np

from askance.errors import InputError, located, suggest
from askance.inference.expressions import Formula
from askance.lightcurve.observer import DOMAIN
from askance.lightcurve.simulations.grid import MOST_PARAMETERS, Grid, Options
from askance.lightcurve.simulations.library import VIEWING_ANGLE

_USUAL = {"cos_theta": (VIEWING_ANGLE, "arccos(cos_theta)")}
_ANGLES = {
    *(VIEWING_ANGLE, "cos_theta", "KNtheta", "thetaObs", "theta_obs", "theta_v"),
    *("inclination", "viewing_angle"),
}


class Parameter(NamedTuple):
    values: np.ndarray
    columns: frozenset[str]  # those that it is computed from
    formula: str


def parameters_of(grid: Grid, options: Options) -> dict[str, Parameter]:
    """Those of the spec, and then every column that the spec makes no use of."""
    if len(grid.columns) > MOST_PARAMETERS:
        raise InputError(
            f"has {len(grid.columns)} parameters, over the limit of {MOST_PARAMETERS}."
        )
    found = {}
    for name, formula in options.parameters.items():
        with located(f"parameters.{name}"):
            if isinstance(formula, str):
                found[name] = _computed(formula, grid)
            elif formula is not None:
                raise InputError(
                    "give a formula of the files' columns, as in log10(mej), or null to ignore a "
                    f"column. The columns are {', '.join(grid.columns)}."
                )
    used = {column for parameter in found.values() for column in parameter.columns}
    for column, values in grid.columns.items():
        if column in used:
            continue
        name, formula = {**_USUAL, **grid.usual}.get(column, (column, column))
        if name in found:
            raise InputError(
                f"the column {column} would be a second {name}. Give it another name under "
                f"`parameters`, or ignore it with `parameters: {{{column}: null}}`."
            )
        is_plain = formula == column
        found[name] = (
            Parameter(values, frozenset([column]), column) if is_plain else _computed(formula, grid)
        )
    check_names(found)
    for name, (values, columns, formula) in found.items():
        is_number = np.isfinite([grid.columns[column] for column in columns]).all(axis=0)
        if (bad := is_number & ~np.isfinite(values)).any():
            raise InputError(
                f"{name} = {formula} is not a number for {grid.labels[bad][0]}. "
                "Give another formula under `parameters`."
            )
    if VIEWING_ANGLE in found:
        check_angle(found[VIEWING_ANGLE].values)
    return found


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name in DOMAIN:
            raise InputError(
                f"{name} belongs to the observer, and every fit adds it. Simulate in the source's "
                "frame, or give the parameter another name under `parameters`."
            )
        if not (name.isidentifier() and name.isascii()) or keyword.iskeyword(name):
            raise InputError(
                f"{name!r} cannot name a parameter. Under `parameters`, give it a name of letters, "
                "digits and underscores."
            )


def check_angle(values: np.ndarray) -> None:
    if (bad := np.abs(values) > np.pi + 1e-3).any():
        raise InputError(
            f"{VIEWING_ANGLE} must be in radians, but reaches {values[bad].max():g}. A column in "
            f"degrees needs `parameters: {{{VIEWING_ANGLE}: radians(COLUMN)}}`."
        )


def viewing_angle(parameters: Mapping[str, Parameter], chosen: str | None) -> str | None:
    """`chosen` may be a parameter or the column that it comes from."""
    known = {chosen} if chosen else _ANGLES
    angles = [name for name, x in parameters.items() if name in known or x.columns <= known]
    if chosen and not angles:
        raise InputError(
            f"viewing_angle: no parameter is {chosen!r}. {suggest(chosen, parameters)}"
        )
    return angles[0] if angles else None


def _computed(formula: str, grid: Grid) -> Parameter:
    parsed = Formula(formula, grid.columns)
    with np.errstate(all="ignore"):
        return Parameter(parsed(grid.columns, np), parsed.names, formula.strip())
