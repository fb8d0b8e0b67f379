"""The options of a recording that Python itself acts on, and the variables that carry them."""

from __future__ import annotations

from pyittbind import _arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping
    from typing import Any

VARIABLES = {
    "auto": "PYITTBIND_AUTO",
    "functions": "PYITTBIND_FUNCTIONS",
    "functions_min": "PYITTBIND_FUNCTIONS_MIN",
    "sample": "PYITTBIND_SAMPLE",
    "torch": "PYITTBIND_TORCH",
    "torch_profiler": "PYITTBIND_TORCH_PROFILER",
    "watch": "PYITTBIND_WATCH",
}
WATCHERS = ("gc", "gil", "asyncio", "resources")
AUTO_RATE = 100
_LOWEST_RATE, _HIGHEST_RATE = 1, 10_000
_YES, _NO = ("1", "true", "yes", "on"), ("0", "false", "no", "off")


def asks_for_python(variables: Mapping[str, str]) -> bool:
    return any(map(variables.get, VARIABLES.values()))


def parsed(option: str, text: str) -> Any:
    """What a variable's text means. Raises ValueError, with a message that starts with `option`."""
    parse, expected = _PARSERS[option]
    try:
        return parse(text.strip())
    except ValueError:
        raise ValueError(f"{option} must be {expected}, not {text!r}") from None


def words(text: str) -> tuple[str, ...]:
    return tuple(text.replace(",", " ").split())


def _switch(text: str) -> bool:
    return (*_YES, *_NO).index(text.lower()) < len(_YES)


def _patterns(text: str) -> tuple[str, ...] | None:
    """No patterns stand for the program's own code, and None for no functions at all."""
    if text.lower() in _YES + _NO:
        return () if _switch(text) else None
    if not words(text) or "/" in text:
        raise ValueError
    return words(text)


def _rate(text: str) -> float:
    rate = float(text.lower().removesuffix("hz"))
    if rate and not _LOWEST_RATE <= rate <= _HIGHEST_RATE:
        raise ValueError
    return rate


def _watchers(text: str) -> frozenset[str]:
    names = frozenset(words(text.lower()))
    if not names.issubset(WATCHERS):
        raise ValueError
    return names


def _steps(text: str) -> tuple[int, int]:
    # `record()` joins its pair with a comma.
    first, last = map(int, text.replace(",", ":").split(":"))
    if not 0 <= first <= last:
        raise ValueError
    return first, last


_PARSERS = {
    "auto": (_switch, "1 or 0"),
    "functions": (_patterns, "names of modules or patterns for them, such as 'app,pandas.io.*'"),
    "functions_min": (_arguments.seconds, "a time such as 50us or 1ms"),
    "sample": (_rate, f"a rate from {_LOWEST_RATE} to {_HIGHEST_RATE:,} a second, or 0 for none"),
    "torch": (_switch, "1 or 0"),
    "torch_profiler": (_steps, "the first and the last step, counted from 0, such as 10:12"),
    "watch": (_watchers, "any of gc, gil, asyncio and resources"),
}
