"""The errors that users are meant to read."""

import errno
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from reid_core.terminal import printable

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS)
EXIT_BAD_INPUT = 65
EXIT_UNAVAILABLE = 69
EXIT_INTERRUPTED = 130


class BadInput(Exception):
    """Data, params or files that cannot work. The message names the cause and the fix."""


class Unavailable(Exception):
    """A service that failed or did not answer. Unlike bad input, it is worth another try."""


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """Yield an error, then the one that it was raised from or during, and so on."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


@contextmanager
def disk_errors_explained(place: object = "the result", advice: str = "") -> Iterator[None]:
    """Turn a full or read-only disk into a message, also where a library has wrapped the error."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        for cause in causes(error):
            if isinstance(cause, OSError) and cause.errno in NO_ROOM:
                raise Unavailable(
                    f"The disk has no room for {cause.filename or place} ({cause.strerror}). "
                    f"Free some space, and run this again. {advice}".strip()
                ) from error
            if isinstance(cause, OSError) and cause.errno in NOT_ALLOWED:
                raise BadInput(
                    f"Cannot use {cause.filename or place} ({cause.strerror}). "
                    "Change its permissions, or work in another folder."
                ) from error
        raise


@contextmanager
def exit_on_known_errors() -> Iterator[None]:
    """Turn Ctrl-C, or an error that users are meant to read, into an exit with no traceback."""
    try:
        with disk_errors_explained():
            yield
    except KeyboardInterrupt:
        raise SystemExit(EXIT_INTERRUPTED) from None
    except (BadInput, Unavailable) as error:
        print(printable(f"Error: {error}"), file=sys.stderr)
        raise SystemExit(
            EXIT_BAD_INPUT if isinstance(error, BadInput) else EXIT_UNAVAILABLE
        ) from None


def bullets(items: Sequence[str], most: int = 20) -> str:
    """Return one indented line for each item, to end a message with."""
    shown = [*items[:most], f"and {len(items) - most} more"] if len(items) > most else items
    return "".join(f"\n  {item}" for item in shown)


def refuse_any(problems: Iterable[str], place: object) -> None:
    """Raise one error that lists the problems of a file or a source, if it has any."""
    if found := list(problems):
        raise BadInput(f"Correct these in {place}:{bullets(found)}")
