"""Finds Intel's static part and the collector, and has the shim's table filled from them."""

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

Route = Literal["built", "ittapi", "direct"]


class StaticPart(NamedTuple):
    route: Route
    path: str | None


class Outcome(NamedTuple):
    """What came of an attempt to attach. Without a collector, `reason` says why."""

    named: str | None
    static_part: StaticPart
    collector: str | None = None
    own: ctypes.CDLL | None = None
    reason: str | None = None


_DIRECT = StaticPart("direct", None)


def find_static_part() -> StaticPart:
    """The first of the three routes that is open."""
    chosen = os.environ.get("PYITTBIND_STATIC_PART")
    if chosen == "none":
        return _DIRECT
    built = _paths.built("lib", "libpyittbind-ittnotify.so")
    if chosen != "ittapi" and (chosen or os.path.exists(built)):
        return StaticPart("built", chosen or built)
    # Opened as a plain library: importing the package is slow, and frees handles at exit.
    package = importlib.util.find_spec("ittapi")
    folders = package.submodule_search_locations if package else None
    native = importlib.machinery.PathFinder.find_spec("ittapi.native", folders) if folders else None
    return StaticPart("ittapi", native.origin) if native and native.origin else _DIRECT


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
    """Binds the installed collector directly, which works at any time in a process's life."""
    path = _paths.collector()
    outcome = Outcome(None, _DIRECT, path, _bind_directly(path))
    if instead_of:
        warn(f"recording with pyittbind's own collector in place of {instead_of.named}")
    return outcome


def _bind_named(named: str, static_part: StaticPart) -> Outcome:
    shim = _lib.shim()
    # Checked first: a static part fails silently on a bad collector, and may corrupt memory.
    library = _open(shim, named, "that file")
    # Given groups, a static part also looks up each function of a collector without a handshake.
    by_symbol = os.environ.get("INTEL_ITTNOTIFY_GROUPS") and _has(shim, library, "__itt_task_begin")
    if not (by_symbol or _has(shim, library, "__itt_api_init")):
        raise Error("that library is not a collector: it has no __itt_api_init")

    try:
        collector = _shake_hands(shim, static_part)
    except Error:
        if not _has(shim, library, "pyittbind_collector_table"):
            raise
        return Outcome(named, _DIRECT, named, _bind_directly(named))
    # A static part that someone else started may lead to another collector than the one named.
    is_own = _has(shim, _open(shim, collector, collector), "pyittbind_collector_table")
    return Outcome(named, static_part, collector, _bind_directly(collector) if is_own else None)


def _shake_hands(shim: ctypes.CDLL, static_part: StaticPart) -> str:
    if static_part.path is None:
        raise Error("there is no static part to load it; install ittapi, or build with Intel's SDK")
    library = _open(shim, static_part.path, f"the static part {static_part.path}")
    collector = shim.pyittbind_bind_static_part(library)
    if not collector:
        raise Error(
            f"it gave the static part {static_part.path} no entry points; "
            "set the variable before Python starts"
        )
    if static_part.route == "ittapi":
        atexit.register(_keep_ittapi_alive)
    return os.fsdecode(collector)


def _bind_directly(path: str) -> ctypes.CDLL:
    collector = _lib.collector(path)
    table, active = collector.pyittbind_collector_table(), collector.pyittbind_collector_active()
    _lib.shim().pyittbind_bind_directly(table, active)
    return collector


def _keep_ittapi_alive() -> None:
    """Tearing down Intel's module would free the handles that late annotations still use."""
    if "ittapi.native" in sys.modules:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(sys.modules["ittapi.native"]))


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
