"""The keys of a training spec. Nothing here needs JAX, so a mistyped file is answered at once."""

from collections.abc import Callable
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from askance.run.schema import Section

MOST_SIMULATIONS = 200_000
Paths = Annotated[list[str], BeforeValidator(lambda x: [x] if isinstance(x, str) else x)]
Ends = Annotated[list[float], Field(min_length=2, max_length=2)]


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
    time_range: Ends | None = Field(None, description="two times in days, as in [0.2, 14]")
    rise: Ends | None = Field(None, description="a power of time and its error, as in [2, 1.2]")
    decline: Ends | None = Field(None, description="a power of time and its error, as in [-3, 2]")


class AfterglowSpec(Transient):
    kind: Literal["afterglow"]
    frequency_range: Ends = Field(description="two frequencies in Hz, as in [1e8, 3e19]")
    constants: dict[str, float | None] = Field(
        {}, description="pairs, as in {ksiN: 1}, with null for what has no effect"
    )
