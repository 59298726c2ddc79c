"""The priors of a whole fit: sampled parameters, fixed ones and constraints."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from types import ModuleType
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from askance.errors import InputError, located, suggest
from askance.inference.distributions import Constraint, Prior
from askance.inference.expressions import Formula, quoted
from askance.inference.prior_text import parse_prior

Entries = Mapping[str, Prior | Constraint | float | str]


class _Family(NamedTuple):
    """Priors that share their formulas, with their coefficients stacked along the first axis."""

    formulas: type[Prior]
    names: list[str]
    positions: np.ndarray
    coefficients: list[np.ndarray]


class Priors:
    """Independent priors by name, with constraints that cut their product. Immutable."""

    def __init__(self, entries: Entries) -> None:
        self._entries: dict[str, Prior | float] = {}
        self._constraints: dict[str, Constraint] = {}
        for key, value in entries.items():
            if not isinstance(key, str) or not key.strip():
                raise InputError(f"a prior needs a parameter's name, not {quoted(key)}.")
            with located(key):
                entry = parse_prior(value)
            if isinstance(entry, Constraint):
                self._constraints[key] = entry
            else:
                self._entries[key] = entry
        self._families = _group_by_family(self.sampled)

    @property
    def sampled(self) -> dict[str, Prior]:
        return {name: x for name, x in self._entries.items() if isinstance(x, Prior)}

    @property
    def fixed(self) -> dict[str, float]:
        return {name: x for name, x in self._entries.items() if not isinstance(x, Prior)}

    @property
    def constraints(self) -> dict[str, Constraint]:
        return dict(self._constraints)

    def with_defaults(self, defaults: Entries) -> "Priors":
        """These priors, followed by those of `defaults` for parameters that have none.

        A constraint on such a parameter stays in force, which merging two dicts would undo.
        """
        merged = Priors(defaults)
        added = {name: x for name, x in merged._entries.items() if name not in self._entries}
        merged._entries = self._entries | added
        merged._constraints |= self._constraints
        merged._families = _group_by_family(merged.sampled)
        return merged

    def without(self, names: Iterable[str]) -> "Priors":
        """These priors less those of `names`, with every constraint."""
        unwanted = set(names)
        rest = Priors({name: x for name, x in self._entries.items() if name not in unwanted})
        rest._constraints = self.constraints
        return rest

    def only(self, names: Iterable[str], derived: Iterable[str]) -> "Priors":
        """The priors of `names`, with the constraints that need only those and `derived`."""
        wanted = list(names)
        rest = Priors({name: x for name, x in self._entries.items() if name in wanted})
        for key, constraint in self._constraints.items():
            with suppress(InputError):
                Formula(key, [*wanted, *derived])
                rest._constraints[key] = constraint
        return rest

    def from_unit(self, u: ArrayLike) -> dict[str, Array]:
        """Sampled and fixed values at the point `u`, of shape (len(sampled),), of the unit cube."""
        values = {name: jnp.asarray(value, float) for name, value in self.fixed.items()}
        for family, quantiles in zip(self._families, self._quantiles_by_family(u), strict=True):
            values.update(zip(family.names, jnp.unstack(quantiles), strict=True))
        return {name: values[name] for name in self._entries}

    def quantile(self, u: ArrayLike) -> Array:
        """The sampled values of `from_unit` as one array, in the order of `sampled`.

        Return this from a compiled function: XLA compiles a kernel for each separate output.
        """
        quantiles = jnp.concatenate([jnp.zeros(0), *self._quantiles_by_family(u)])
        positions = [position for family in self._families for position in family.positions]
        return quantiles[np.argsort(positions)]

    def log_density(self, values: Mapping[str, ArrayLike]) -> Array:
        """The joint log density of the sampled parameters, before constraints, elementwise."""
        total = jnp.zeros(())
        for formulas, names, _, coefficients in self._families:
            x = jnp.stack(jnp.broadcast_arrays(*(jnp.asarray(values[n], float) for n in names)))
            total += jax.vmap(formulas.log_density_from)(x, *coefficients).sum(axis=0)
        return total

    def allows(self, values: Mapping[str, ArrayLike]) -> Array:
        """Whether every constraint holds, elementwise. `values` may include derived parameters."""
        allowed = jnp.asarray(True)
        pairs = zip(self.constrained_values(values, jnp), self._constraints.values(), strict=True)
        for value, constraint in pairs:
            allowed &= (value > constraint.minimum) & (value < constraint.maximum)
        return allowed

    def constrained_values(self, values: Mapping[str, ArrayLike], library: ModuleType) -> list:
        """What each constraint limits, computed with numpy or jax.numpy."""
        values = {**self.fixed, **values}
        return [formula(values, library) for formula, _ in self._formulas(values)]

    def check_constraints(self, known: Iterable[str]) -> None:
        """Refuse a constraint that uses a name which is neither in `known` nor has a prior."""
        self._formulas([*self._entries, *known])

    def support(self, name: str) -> tuple[float, float]:
        """The least and greatest value that a sampled or fixed parameter can take."""
        if name not in self._entries:
            raise InputError(f"{name!r} has no prior. {suggest(name, self._entries)}")
        entry = self._entries[name]
        return (entry.minimum, entry.maximum) if isinstance(entry, Prior) else (entry, entry)

    def describe(self) -> dict[str, str]:
        """Every entry as text, such that `Priors(priors.describe())` means the same."""
        described = {name: str(entry) for name, entry in self._entries.items()}
        for key, constraint in self._constraints.items():
            while key in described:  # a parameter with both a prior and a constraint
                key = f"({key})"
            described[key] = str(constraint)
        return described

    # Equal priors share their compiled code.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Priors) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def _identity(self) -> tuple[tuple[str, str], ...]:
        return tuple(self.describe().items())

    def __repr__(self) -> str:
        return f"Priors({self.describe()})"

    def _quantiles_by_family(self, u: ArrayLike) -> list[Array]:
        u = jnp.asarray(u, float)
        if u.shape != (len(self.sampled),):
            raise ValueError(f"u has shape {u.shape}, not ({len(self.sampled)},).")
        return [
            jax.vmap(formulas.quantile_from)(u[positions], *coefficients)
            for formulas, _, positions, coefficients in self._families
        ]

    def _formulas(self, known: Iterable[str]) -> list[tuple[Formula, Constraint]]:
        formulas = []
        for key, constraint in self._constraints.items():
            with located(f"constraint {quoted(key)}"):
                formulas.append((Formula(key, known), constraint))
        return formulas


def _group_by_family(sampled: Mapping[str, Prior]) -> list[_Family]:
    members = defaultdict(list)
    for position, (name, prior) in enumerate(sampled.items()):
        formulas, coefficients = prior.family()
        members[formulas, tuple(map(np.shape, coefficients))].append(
            (name, position, *coefficients)
        )
    families = []
    for (formulas, _), rows in members.items():
        names, positions, *columns = zip(*rows, strict=True)
        stacked = [np.array(column) for column in columns]
        families.append(_Family(formulas, list(names), np.array(positions), stacked))
    return families
