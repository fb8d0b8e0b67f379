"""Keeps the variables through which spawned children join this process's recordings.

The first recording has the variables' plain names. Each further one has them with a suffix, such as
PYITTBIND_OUTPUT_2. The caller must hold the package's lock.
"""

from __future__ import annotations

import os

from pyittbind._attach import _binding
from pyittbind._auto import _options, _site

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes

OUTPUT, SEA = "PYITTBIND_OUTPUT", "INTEL_SEA_SAVE_TO"
# The place in the program where `record()` was called, if it was given no folder.
CALL_SITE = "PYITTBIND_CALL_SITE"
# A file that exists for as long as the `record()` that started the recording has not stopped it.
LIFELINE = "PYITTBIND_LIFELINE"
RING = "INTEL_SEA_RING"
_SUFFIXES = ["", *(f"_{number}" for number in range(2, 33))]
_PATHS = (OUTPUT, SEA, "INTEL_SEA_FILTER", "PYITTBIND_FTRACE_MARKER")

# The variables that Python needs of each recording that the environment started, by its suffix.
inherited: dict[str, dict[str, str]] = {}
# What the variables that we have set held before.
_replaced: dict[str, str | None] = {}
_has_added_site = False


def note_inherited() -> None:
    """Takes note of the recordings that the collector has started from the environment."""
    if inherited:
        return
    # The collector has made relative paths absolute, for children that start in another directory.
    # `os.environ` is a copy from before that.
    getenv = _binding.lib.load("", _binding.lib.LIBC, keep_gil=True).getenv
    for suffix in _SUFFIXES:
        if suffix and OUTPUT + suffix not in os.environ:
            continue
        variables = inherited[suffix] = {}
        for name in _PATHS:
            if value := getenv((name + suffix).encode()):
                variables[name] = os.environ[name + suffix] = os.fsdecode(value)
        for name in (CALL_SITE, LIFELINE, *_options.VARIABLES.values()):
            if text := os.environ.get(name + suffix):
                variables[name] = text


def moved(variables: dict[str, str], path: str) -> dict[str, str]:
    """The variables that change when a recording moves. It keeps to its formats."""
    formats = [name for name in (OUTPUT, SEA) if name in variables]
    return dict.fromkeys(formats or [SEA] * bool(path), path)


def move_inherited(path: str) -> None:
    suffix, variables = list(inherited.items())[-1]
    for name, value in moved(variables, path).items():
        variables[name] = os.environ[name + suffix] = value


def newest_inherited() -> dict[str, str]:
    return next(reversed(inherited.values()), {})


def leave_newest_inherited(collector: ctypes.CDLL) -> None:
    """Stops this process, and its later children, from adding to that recording."""
    move_inherited("")
    collector.pyittbind_collector_control(b"__sea_set_folder", b"")


def leave_if_stopped(collector: ctypes.CDLL) -> None:
    """A fork server passes on the recording under which it started, also once that is over."""
    lifeline = newest_inherited().get(LIFELINE)
    # Only the newest recording can be left, and that must not be one of this process's own.
    if lifeline and not _replaced and not os.path.exists(lifeline):
        leave_newest_inherited(collector)


def set_inherited_rings(seconds: str) -> None:
    for suffix, variables in inherited.items():
        if variables.get(OUTPUT) or variables.get(SEA):
            os.environ[RING + suffix] = seconds


def pass_on(recordings: list[dict[str, str]]) -> None:
    """Makes the environment name these recordings, beside those that others have put there."""
    free = (
        suffix
        for suffix in _SUFFIXES
        if OUTPUT not in inherited.get(suffix, ())
        and not _replaced.get(OUTPUT + suffix, os.environ.get(OUTPUT + suffix))
    )
    wanted = {
        name + suffix: value
        for variables, suffix in zip(recordings, free, strict=False)
        for name, value in variables.items()
    }
    for name in wanted:
        _replaced.setdefault(name, os.environ.get(name))
    os.environ.update(wanted)
    for name in _replaced.keys() - wanted.keys():
        if (value := _replaced.pop(name)) is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    _offer_site(any(map(_options.asks_for_python, recordings)))


def _offer_site(is_needed: bool) -> None:
    """A child that never imports the package needs our `sitecustomize` to do that for it."""
    global _has_added_site
    path = os.environ.get("PYTHONPATH", "")
    entries = path.split(os.pathsep)
    if is_needed and _site.FOLDER not in entries:
        os.environ["PYTHONPATH"], _has_added_site = _site.put_before(path), True
    elif _has_added_site and not is_needed:
        _has_added_site = False
        if others := [entry for entry in entries if entry != _site.FOLDER]:
            os.environ["PYTHONPATH"] = os.pathsep.join(others)
        else:
            del os.environ["PYTHONPATH"]
