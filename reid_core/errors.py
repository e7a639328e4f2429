"""The errors that users are meant to read."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

EXIT_BAD_INPUT = 65
EXIT_UNAVAILABLE = 69
EXIT_INTERRUPTED = 130


class BadInput(Exception):
    """Data, params or files that cannot work. The message names the cause and the fix."""


class Unavailable(Exception):
    """A service that failed or did not answer. Unlike bad input, it is worth another try."""


@contextmanager
def exit_on_known_errors() -> Iterator[None]:
    try:
        yield
    except (BadInput, Unavailable) as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(
            EXIT_BAD_INPUT if isinstance(error, BadInput) else EXIT_UNAVAILABLE
        ) from None


def bullets(items: Sequence[str], most: int = 20) -> str:
    """One indented line for each item, to end a message with."""
    shown = [*items[:most], f"and {len(items) - most} more"] if len(items) > most else items
    return "".join(f"\n  {item}" for item in shown)
