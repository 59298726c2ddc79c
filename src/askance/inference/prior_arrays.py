"""Priors as compiled code takes them.

Their numbers are leaves, so that a fit with other bounds or fixed values reuses the code.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from types import ModuleType
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.errors import located
from askance.inference.distributions import Constraint, Prior
from askance.inference.expressions import Formula, quoted


class _Family(eqx.Module):
    """Priors that share their formulas, with their coefficients stacked along the first axis."""

    formulas: type[Prior] = eqx.field(static=True)
    positions: tuple[int, ...] = eqx.field(static=True)
    coefficients: tuple[np.ndarray, ...]


class PriorArrays(eqx.Module):
    sampled: tuple[str, ...] = eqx.field(static=True)
    fixed_names: tuple[str, ...] = eqx.field(static=True)
    constraints: tuple[tuple[str, Constraint], ...] = eqx.field(static=True)
    families: tuple[_Family, ...]
    fixed_values: np.ndarray

    def __init__(
        self,
        sampled: Mapping[str, Prior],
        fixed: Mapping[str, float],
        constraints: Mapping[str, Constraint],
    ) -> None:
        self.sampled, self.families = tuple(sampled), _group_by_family(sampled.values())
        self.fixed_names, self.fixed_values = tuple(fixed), np.array([*fixed.values()], float)
        self.constraints = tuple(constraints.items())

    @property
    def fixed(self) -> dict[str, Any]:
        return dict(zip(self.fixed_names, self.fixed_values, strict=True))

    def from_unit(self, u: ArrayLike) -> dict[str, Array]:
        """Sampled and fixed values at the point `u`, of shape (len(sampled),), of the unit cube."""
        point = dict(zip(self.sampled, jnp.unstack(self.quantile(u)), strict=True))
        return point | {name: jnp.asarray(value, float) for name, value in self.fixed.items()}

    def quantile(self, u: ArrayLike) -> Array:
        """The sampled values of `from_unit` as one array, in the order of `sampled`.

        Return this from a compiled function: XLA compiles a kernel for each separate output.
        """
        u = jnp.asarray(u, float)
        if u.shape != (len(self.sampled),):
            raise ValueError(f"u has shape {u.shape}, not ({len(self.sampled)},).")
        quantiles = [
            jax.vmap(x.formulas.quantile_from)(u[np.array(x.positions)], *x.coefficients)
            for x in self.families
        ]
        positions = [position for family in self.families for position in family.positions]
        return jnp.concatenate([jnp.zeros(0), *quantiles])[np.argsort(positions)]

    def log_density(self, values: Mapping[str, ArrayLike]) -> Array:
        """The joint log density of the sampled parameters, before constraints, elementwise."""
        total = jnp.zeros(())
        for family in self.families:
            own = (jnp.asarray(values[self.sampled[i]], float) for i in family.positions)
            x = jnp.stack(jnp.broadcast_arrays(*own))
            total += jax.vmap(family.formulas.log_density_from)(x, *family.coefficients).sum(axis=0)
        return total

    def allows(self, values: Mapping[str, ArrayLike]) -> Array:
        """Whether every constraint holds, elementwise. `values` may include derived parameters."""
        allowed = jnp.asarray(True)
        pairs = zip(self.constrained_values(values, jnp), self.constraints, strict=True)
        for value, (_, constraint) in pairs:
            allowed &= (value > constraint.minimum) & (value < constraint.maximum)
        return allowed

    def constrained_values(self, values: Mapping[str, ArrayLike], library: ModuleType) -> list:
        """What each constraint limits, computed with numpy or jax.numpy."""
        values = {**self.fixed, **values}
        return [formula(values, library) for formula in self.formulas(values)]

    def formulas(self, known: Iterable[str]) -> list[Formula]:
        """The constraints' formulas. One that uses a name which is not `known` is refused."""
        formulas = []
        for key, _ in self.constraints:
            with located(f"constraint {quoted(key)}"):
                formulas.append(Formula(key, known))
        return formulas


def _group_by_family(priors: Iterable[Prior]) -> tuple[_Family, ...]:
    members = defaultdict(list)
    for position, prior in enumerate(priors):
        formulas, coefficients = prior.family()
        members[formulas, tuple(map(np.shape, coefficients))].append((position, *coefficients))
    families = []
    for (formulas, _), rows in members.items():
        positions, *columns = zip(*rows, strict=True)
        families.append(_Family(formulas, positions, tuple(map(np.array, columns))))
    return tuple(families)
