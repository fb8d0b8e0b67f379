"""Makes users' text safe to print."""


def printable(text: str) -> str:
    """`text` with control characters, which a terminal would obey, written as escapes."""
    if text.isprintable():
        return text
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)
