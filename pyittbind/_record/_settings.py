"""A recording's options, and the environment variables that carry them to the collector."""

import os
from collections.abc import Iterable, Mapping
from typing import TypedDict

from pyittbind import _lib
from pyittbind._auto import _options

PathLike = str | os.PathLike[str]


class RecordOptions(TypedDict, total=False):
    """The keywords of `record()`, each also an option of `pyittbind run`."""

    sea: PathLike | None
    ring: float | None
    ring_size: int | str | None
    max_size: int | str | None
    autocut: int | None
    filter_file: PathLike | None
    include: str | Iterable[str] | None
    exclude: str | Iterable[str] | None
    paused: bool
    features: str | Iterable[str] | None
    verbose: bool
    ftrace_marker: PathLike | None
    forward: str | None
    nvtx: bool
    auto: bool
    functions: bool | str | Iterable[str] | None
    functions_min: float | str | None
    sample: float | None
    torch: bool
    torch_profiler: tuple[int, int] | None
    watch: str | Iterable[str] | None


VARIABLES = {
    "output": "PYITTBIND_OUTPUT",
    "sea": "INTEL_SEA_SAVE_TO",
    "ring": "INTEL_SEA_RING",
    "ring_size": "PYITTBIND_RING_SIZE",
    "max_size": "PYITTBIND_MAX_SIZE",
    "autocut": "INTEL_SEA_AUTOCUT",
    "filter_file": "INTEL_SEA_FILTER",
    "include": "PYITTBIND_INCLUDE",
    "exclude": "PYITTBIND_EXCLUDE",
    "paused": "PYITTBIND_PAUSED",
    "features": "INTEL_SEA_FEATURES",
    "verbose": "INTEL_SEA_VERBOSE",
    "ftrace_marker": "PYITTBIND_FTRACE_MARKER",
    "forward": "PYITTBIND_FORWARD",
    "nvtx": "PYITTBIND_NVTX",
    **_options.VARIABLES,
}
_PATH_OPTIONS = ("output", "sea", "filter_file", "ftrace_marker")


def variables(options: Mapping[str, object]) -> dict[str, str]:
    """The variables for `options`. Raises ValueError for a value that is not valid."""
    unknown = options.keys() - VARIABLES.keys()
    if unknown:
        raise TypeError(f"unknown option {min(unknown)!r}")
    # This is the only switch that is on by default, so it needs a variable only when it is off.
    nvtx = options.get("nvtx")
    if nvtx is not None and not isinstance(nvtx, bool):
        raise TypeError(f"nvtx must be True or False, not {nvtx!r}")
    options = {**options, "nvtx": "0" if nvtx is False else None}
    return {
        VARIABLES[option]: checked(option, value)
        for option, value in options.items()
        if value is not None and value is not False
    }


def checked(option: str, value: object) -> str:
    """`value` as its variable spells it, after the parser that will read it has accepted it."""
    text = _spelled(option, value)
    if "\0" in text:
        raise ValueError(f"{option} must not contain NUL")
    if option in _options.VARIABLES:
        _options.parsed(option, text)
        return text
    expected = _lib.collector().pyittbind_collector_check(
        VARIABLES[option].encode(), os.fsencode(text)
    )
    if expected:
        raise ValueError(f"{option} must be {expected.decode()}, not {text!r}")
    return text


def _spelled(option: str, value: object) -> str:
    if option in _PATH_OPTIONS:
        if not isinstance(value, str | os.PathLike):
            raise TypeError(f"{option} must be a path, not {type(value).__name__}")
        # Absolute, since the program may change its directory before it records.
        return os.path.join(os.getcwd(), value)
    if value is True:
        return "1"
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(str, value) if option == "torch_profiler" else value)
    return str(value)
