"""The exceptions that a user meets, and help in wording them."""

import difflib
import errno
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the cause and the remedy."""


class ReportError(RuntimeError):
    """The work is done and saved, and only its report could not be drawn."""


def suggest(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists a few."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    if nearest:
        return f"Did you mean {by_lower_case[nearest[0]]!r}?"
    names = list(by_lower_case.values())
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."


def printable(text: str, kept: str = "") -> str:
    """With control characters spelt out, so that a file's text cannot drive the terminal.

    Line breaks and tabs become spaces, unless they are among those `kept`.
    """
    if text.isprintable():
        return text
    return "".join(
        x if x.isprintable() or x in kept else " " if x.isspace() else ascii(x)[1:-1] for x in text
    )


@contextmanager
def drawing(saved: object) -> Iterator[None]:
    """For making the report on results that are safe in `saved`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise ReportError(
            f"the results are saved in {saved}, but the report could not be drawn "
            f"({type(error).__name__}: {error})."
        ) from error


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put `place` (a file, a line or a key) before the message of any InputError inside."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except OSError as error:
        # Merely asking whether a file exists can raise these.
        if error.errno not in (errno.ENAMETOOLONG, errno.EACCES) or not error.filename:
            raise
        raise InputError(f"{place}: {str(error.filename)[:300]}: {error.strerror}.") from None
