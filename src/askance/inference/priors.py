"""The priors of a whole fit: sampled parameters, fixed ones and constraints."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from types import ModuleType

from jax import Array
from jax.typing import ArrayLike

from askance.errors import InputError, located, suggest
from askance.inference.distributions import Constraint, Prior
from askance.inference.expressions import Formula, quoted
from askance.inference.prior_arrays import PriorArrays
from askance.inference.prior_text import parse_prior

Entries = Mapping[str, Prior | Constraint | float | str]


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

    @cached_property
    def arrays(self) -> PriorArrays:
        """The same priors as a pytree. The five methods below are its own, and described there."""
        return PriorArrays(self.sampled, self.fixed, self._constraints)

    def from_unit(self, u: ArrayLike) -> dict[str, Array]:
        values = self.arrays.from_unit(u)
        return {name: values[name] for name in self._entries}

    def quantile(self, u: ArrayLike) -> Array:
        return self.arrays.quantile(u)

    def log_density(self, values: Mapping[str, ArrayLike]) -> Array:
        return self.arrays.log_density(values)

    def allows(self, values: Mapping[str, ArrayLike]) -> Array:
        return self.arrays.allows(values)

    def constrained_values(self, values: Mapping[str, ArrayLike], library: ModuleType) -> list:
        return self.arrays.constrained_values(values, library)

    def check_constraints(self, known: Iterable[str]) -> None:
        """Refuse a constraint that uses a name which is neither in `known` nor has a prior."""
        self.arrays.formulas([*self._entries, *known])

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

    # As a static field, equal priors share their compiled code.
    def __eq__(self, other: object) -> bool:
        return isinstance(other, Priors) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    @cached_property
    def _identity(self) -> tuple[tuple[str, str], ...]:
        return tuple(self.describe().items())

    def __repr__(self) -> str:
        return f"Priors({self.describe()})"
