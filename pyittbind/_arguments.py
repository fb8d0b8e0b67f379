"""Checks of arguments. They run with or without a collector, so mistakes show either way."""

from __future__ import annotations

from _operator import index  # The module `operator` would take far longer to import.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Mapping
    from typing import Any, TypeVar

    Choice = TypeVar("Choice")

U64_MAX = 2**64 - 1
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "": 1}
_UNITS |= {"m": 60, "min": 60, "h": 3600}

# Replaces a compiler's symbolic values by plain ones, once _auto/_compiling.py has set it.
concrete: Callable[[Any], Any] = lambda value: value  # noqa: E731


def wrong_type(what: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{what} must be {expected}, not {type(value).__name__}")


def text(value: object, what: str) -> str:
    """`value` as an exact str, since a subclass may hash or print differently from its text."""
    if type(value) is str:
        return value
    if isinstance(value, str):
        return str.__str__(value)
    raise wrong_type(what, "a str", value)


def encode(value: str) -> bytes:
    """UTF-8, with Python's escapes for what a C string cannot hold: NUL and lone surrogates."""
    return value.encode("utf-8", "backslashreplace").replace(b"\0", b"\\x00")


def unsigned(value: Any, what: str) -> int:
    """`value` as an unsigned 64-bit integer."""
    try:
        whole = value if type(value) is int else index(concrete(value))
    except TypeError:
        raise wrong_type(what, "an integer", value) from None
    if not 0 <= whole <= U64_MAX:
        raise ValueError(f"{what} must be from 0 to 2**64 - 1")
    return whole


def seconds(text: str) -> float:
    """Reads a time as people type it. A number without a unit is seconds."""
    import re

    pattern = r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-zµμ]*)\s*"
    parts = re.fullmatch(pattern, text.lower(), re.ASCII)
    if not parts or parts[2] not in _UNITS or float(parts[1]) > 1e18:
        raise ValueError(f"{text!r} is not a time such as 1.5s, 20ms or 100us")
    return float(parts[1]) * _UNITS[parts[2]]


def choice(value: object, choices: Mapping[str, Choice], what: str) -> Choice:
    name = text(value, what)
    if name not in choices:
        raise ValueError(f"{what} must be one of {', '.join(choices)}, not {name!r}")
    return choices[name]
