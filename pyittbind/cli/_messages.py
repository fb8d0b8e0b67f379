"""Prints one-line messages on stderr."""

import os
import sys

from pyittbind._text import printable


def say(message: str) -> None:
    """Prints one line. Control characters, which a path may hold, are shown as escapes."""
    if sys.stderr:
        print(f"pyittbind: {printable(message)}", file=sys.stderr, flush=True)


def cause(error: Exception) -> str:
    """Describes an expected failure in words, without Python's "[Errno 2]"."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if isinstance(error.filename, str | bytes | os.PathLike):
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return error.strerror
