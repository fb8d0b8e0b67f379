"""Makes users' text safe to print."""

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
