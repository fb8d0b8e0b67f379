"""Prints one-line messages on stderr."""

import os

from pyittbind._text import say as say


def cause(error: Exception) -> str:
    """Describes an expected failure in words, without Python's "[Errno 2]"."""
    if not isinstance(error, OSError) or not error.strerror:
        return str(error)
    if isinstance(error.filename, str | bytes | os.PathLike):
        return f"{os.fsdecode(error.filename)}: {error.strerror}"
    return error.strerror
