"""Makes users' text safe to print, and prints one-line messages."""

import os
import sys


def printable(text: str) -> str:
    """`text` with control characters, which a terminal would obey, written as escapes."""
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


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
