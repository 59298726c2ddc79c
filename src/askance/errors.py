"""The one exception for bad input, and help in wording it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the remedy."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists a few."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    names = list(by_lower_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a line or a key) before the message of any InputError inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
