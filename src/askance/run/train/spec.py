"""The keys of a training spec. Nothing here needs JAX, so a mistyped file is answered at once."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, FiniteFloat

from askance.run.schema import Section

MOST_SIMULATIONS = 200_000
Paths = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
Ends = Annotated[list[FiniteFloat], Field(min_length=2, max_length=2)]


def _such_that(holds: Callable[..., bool]) -> AfterValidator:
    def checked(pair: list[float]) -> list[float]:
        if not holds(*pair):
            raise ValueError
        return pair

    return AfterValidator(checked)


Span = Annotated[Ends, _such_that(lambda low, high: 0 < low < high)]
Power = Annotated[Ends, _such_that(lambda power, error: error > 0)]


class Spec(Section):
    """What every kind shares."""

    name: str | None = Field(None, min_length=1, description="the model's name")
    cite: str | None = Field(None, description="whom users of the model should cite, as text")
    simulator: str | Callable | None = Field(None, description="`file.py:function`")
    parameters: dict[str, Any] = Field(
        {}, description="lines of `name: [low, high]`, or of `name: prior`"
    )
    count: int | None = Field(
        None, ge=1, le=MOST_SIMULATIONS, description=f"a number of runs, up to {MOST_SIMULATIONS}"
    )


class Transient(Spec):
    time_range: Span | None = Field(None, description="two rising times in days, as in [0.2, 14]")
    rise: Power = Field([2, 1.2], description="a power of time and its error, as in [2, 1.2]")
    decline: Power = Field([-3, 2], description="a power of time and its error, as in [-3, 2]")
    constants: dict[str, float | None] = Field(
        {}, description="pairs, as in {ksiN: 1}, with null for what has no effect"
    )

    def about(self) -> dict[str, Any]:
        """What a model of light curves states beside its name."""
        return self.model_dump(include={"time_range", "rise", "decline", "constants"})


class AfterglowSpec(Transient):
    kind: Literal["afterglow"]
    time_range: Span = Field(description="two rising times in days, as in [0.01, 2000]")
    frequency_range: Span = Field(description="two rising frequencies in Hz, as in [1e8, 3e19]")
    rise: Power = Field([0, 3], description="a power of time and its error, as in [0, 3]")
    decline: Power = Field([-1.2, 1.5], description="a power of time and its error, as in [-1, 1]")
