"""Finds Intel's static part and the collector, and has the shim's table filled from them.

The static part is the code that Intel has every ITT client link in. It loads the collector that
INTEL_LIBITTNOTIFY64 names, which then fills in its function pointers: that is the handshake.
"""

import atexit
import contextlib
import ctypes
import importlib.machinery
import importlib.util
import os
import sys
from typing import Literal, NamedTuple

from pyittbind import _lib, _paths
from pyittbind._errors import Error

Route = Literal["built", "ittapi", "pyitt", "direct"]
# The packages whose extension module `native` has a static part.
_WHEELS: tuple[Route, ...] = ("ittapi", "pyitt")


class StaticPart(NamedTuple):
    route: Route
    path: str | None


class Outcome(NamedTuple):
    """What came of an attempt to attach. Without a collector, `reason` says why."""

    named: str | None  # The value of INTEL_LIBITTNOTIFY64 that was tried.
    static_part: StaticPart
    collector: str | None = None  # The attached collector's path.
    own: ctypes.CDLL | None = None  # The attached collector, if it is a copy of ours.
    reason: str | None = None


_DIRECT = StaticPart("direct", None)


def find_static_part() -> StaticPart:
    """The static part that was built with the package, else that of a wheel, else none."""
    chosen = os.environ.get("PYITTBIND_STATIC_PART")
    if chosen == "none":
        return _DIRECT
    built = _paths.built("lib", "libpyittbind-ittnotify.so")
    if chosen not in _WHEELS and (chosen or os.path.exists(built)):
        return StaticPart("built", chosen or built)
    return find_in_wheels(chosen) or _DIRECT


def find_in_wheels(only: str | None = None) -> StaticPart | None:
    # The extension module is opened as a plain library, since importing its package is slow, and
    # makes it free handles at exit.
    for name in _WHEELS:
        package = None if only and only != name else importlib.util.find_spec(name)
        if package and (folders := package.submodule_search_locations):
            native = importlib.machinery.PathFinder.find_spec(f"{name}.native", folders)
            if native and native.origin:
                return StaticPart(name, native.origin)
    return None


def how_to_get_static_part() -> str:
    wheel = "pyitt" if "t" in sys.abiflags else "ittapi"
    return f"pip install {wheel} if this Python has that wheel, or build with Intel's SDK"


def bind_named(named: str) -> Outcome:
    """Binds the collector that INTEL_LIBITTNOTIFY64 names, or warns and says why not."""
    static_part = find_static_part()
    try:
        return _bind_named(named, static_part)
    except (Error, OSError) as error:
        reason = f"INTEL_LIBITTNOTIFY64 names {named}, but {error}"
        warn(f"{reason}; annotations are off")
        return Outcome(named, static_part, reason=reason)


def bind_own(*, instead_of: Outcome | None) -> Outcome:
    """Binds the installed collector. That needs no static part, so it works at any time."""
    outcome = _bind_directly(None, _DIRECT, _paths.collector())
    if instead_of:
        warn(f"recording with pyittbind's own collector in place of {instead_of.named}")
    return outcome


def _bind_named(named: str, static_part: StaticPart) -> Outcome:
    shim = _lib.shim()
    # The file is checked first: given a bad collector, a static part fails without a word, and may
    # corrupt memory.
    library = _open(shim, named, "that file")
    usable = shim.pyittbind_usable_collector(library)
    if usable and usable != library:
        # Ours, but of a release that cannot work with this one. The shim has given the warning.
        return _bind_directly(named, _DIRECT, _paths.collector())
    # With INTEL_ITTNOTIFY_GROUPS set, a static part also accepts a collector that has no handshake,
    # and looks up each of its functions by name.
    by_symbol = os.environ.get("INTEL_ITTNOTIFY_GROUPS") and _has(shim, library, "__itt_task_begin")
    if not (by_symbol or _has(shim, library, "__itt_api_init")):
        raise Error("that library is not a collector: it has no __itt_api_init")

    try:
        collector = _shake_hands(shim, static_part)
    except Error:
        if not usable:
            raise
        return _bind_directly(named, _DIRECT, named)
    # If other code started the static part earlier, it may lead to another collector than `named`.
    library = _open(shim, collector, collector)
    usable = shim.pyittbind_usable_collector(library)
    if not usable:
        return Outcome(named, static_part, collector)
    return _bind_directly(
        named, static_part, collector if usable == library else _paths.collector()
    )


def _shake_hands(shim: ctypes.CDLL, static_part: StaticPart) -> str:
    if static_part.path is None:
        raise Error(f"there is no static part to load it; {how_to_get_static_part()}")
    library = _open(shim, static_part.path, f"the static part {static_part.path}")
    collector = shim.pyittbind_bind_static_part(library)
    if not collector:
        raise Error(
            f"it gave the static part {static_part.path} no entry points; "
            "set the variable before Python starts"
        )
    if static_part.route in _WHEELS:
        atexit.register(_keep_alive, f"{static_part.route}.native")
    return os.fsdecode(collector)


def _bind_directly(named: str | None, static_part: StaticPart, path: str) -> Outcome:
    """Fills the shim's table from the copy of our collector at `path`."""
    shim, collector = _lib.shim(), _lib.load(path, _lib.COLLECTOR)
    shim.pyittbind_bind_directly(_open(shim, path, path))
    return Outcome(named, static_part, path, collector)


def _keep_alive(module: str) -> None:
    """Stops Python from tearing down a wheel's module, which would free handles that are in use."""
    if module in sys.modules:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(sys.modules[module]))


def _open(shim: ctypes.CDLL, path: str, what: str) -> int:
    error = ctypes.c_char_p()
    library: int | None = shim.pyittbind_open(os.fsencode(path), error)
    if library:
        return library
    message = os.fsdecode(error.value or b"")
    if not os.path.exists(path):
        raise Error(f"{what} is missing")
    raise Error(f"{what} is not a collector or library that can be loaded ({message})")


def _has(shim: ctypes.CDLL, library: int, symbol: str) -> bool:
    return bool(shim.pyittbind_symbol(library, symbol.encode()))


def warn(message: str, collector: ctypes.CDLL | None = None) -> None:
    """Writes to stderr, and into the traces that our `collector` is writing."""
    if collector:
        collector.pyittbind_collector_note(os.fsencode(message))
    # Not `warnings.warn`, which a program's filters can turn into an exception.
    with contextlib.suppress(OSError):
        os.write(2, os.fsencode(f"pyittbind: {message}\n"))
