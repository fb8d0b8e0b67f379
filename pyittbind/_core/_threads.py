"""OS threads: their names, leaving one out, and telling them from greenlets."""

from __future__ import annotations

import _thread
import atexit
import os
import sys

from pyittbind import _arguments
from pyittbind._attach import _binding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def is_patched(function: object) -> bool:
    """Whether gevent or eventlet has replaced this built-in function with one for greenlets."""
    return "greenlet" in sys.modules and type(function) is not type(len)


def _copy_thread_module() -> Any:
    from importlib.machinery import BuiltinImporter, ModuleSpec

    module = BuiltinImporter.create_module(ModuleSpec("_thread", None))
    if module is not None:
        BuiltinImporter.exec_module(module)
    return module


# `_thread` as CPython made it, whether the program patches it before or after this import.
if TYPE_CHECKING:
    unpatched = _thread
elif is_patched(_thread.get_ident):
    unpatched = _copy_thread_module()
else:
    unpatched = type(sys)("_thread")
    vars(unpatched).update(vars(_thread))


def is_main_thread() -> bool:
    """Whether this is the OS thread on which Python runs signal handlers."""
    threading = sys.modules.get("threading")
    if threading is None or is_patched(threading.get_ident):
        return unpatched.get_native_id() == os.getpid()
    return bool(threading.main_thread().ident == unpatched.get_ident())


# What each thread chose before a collector was attached, by its id: a name, or None to be left out.
# A sampler needs that even if the thread never calls us again.
early_wishes: dict[int, str | None] = {}


class ThreadState:
    """What a thread has asked for, and how much of that the collector has been told."""

    __slots__ = ("_ident", "_named", "_thread", "chosen_name", "ignore", "tid")

    # The class holds on to it, since a module's globals may be gone when an object is freed.
    _early_wishes = early_wishes

    def __init__(self) -> None:
        self._ident, self.tid = unpatched.get_ident(), unpatched.get_native_id()
        self._thread: Any = None
        self._named: str | None = None
        self.chosen_name: str | None = None
        self.ignore = False

    def update_collector(self) -> None:
        name = self._python_name() if self.chosen_name is None else self.chosen_name
        if name != self._named and name is not None:
            self._named = name
            _binding.itt.thread_set_name(_arguments.encode(name))
        if self.ignore:
            self.ignore = False
            _binding.itt.thread_ignore()

    def _python_name(self) -> str | None:
        if self._thread is None:
            threading = sys.modules.get("threading")
            if threading is None:
                return "MainThread" if is_main_thread() else None
            # Not current_thread(), which would register a thread that Python did not start.
            self._thread = getattr(threading, "_active", {}).get(self._ident)
            # gevent lists the main thread under the number of its greenlet.
            if self._thread is None and is_patched(_thread.get_ident) and is_main_thread():
                self._thread = threading.main_thread()
        return None if self._thread is None else str(self._thread.name)

    def __del__(self) -> None:
        self._early_wishes.pop(self.tid, None)
        # The name is sent before the thread's first event. If it has changed since, it is sent
        # again now that the thread ends. A forked child also frees the states of the threads that
        # it did not inherit, and must not take their names.
        if self._named is None or sys.is_finalizing():
            return
        if self._ident == unpatched.get_ident():
            self.update_collector()


class _PerThread(unpatched._local):
    state: ThreadState | None = None
    introduced = False


_this = _PerThread()
_warned_of_greenlets = False


def this_thread() -> ThreadState:
    if _this.state is None:
        _this.state = ThreadState()
    return _this.state


def introduce() -> None:
    """Tells the collector about this thread, before its first event."""
    if not _this.introduced:
        this_thread().update_collector()
        _this.introduced = True


def set_thread_name(name: str) -> None:
    """Names this thread in the trace. Without this call it has its `threading` name."""
    name = _arguments.text(name, "name")
    if _refused_in_greenlet():
        return
    state = this_thread()
    state.chosen_name = name
    if _binding.attached:
        state.update_collector()
    elif not state.ignore:
        early_wishes[state.tid] = name


def ignore_thread() -> None:
    """Leaves this thread out of the trace from now on."""
    if _refused_in_greenlet():
        return
    state = this_thread()
    state.ignore = True
    if _binding.attached:
        state.update_collector()
    else:
        early_wishes[state.tid] = None


def _refused_in_greenlet() -> bool:
    """Whether the caller only poses as a thread, and shares the real one with other greenlets."""
    global _warned_of_greenlets
    if not is_patched(_thread.get_ident):
        return False
    # The event loop is a child of the thread's first greenlet, and the parent of those it runs.
    parent = sys.modules["greenlet"].getcurrent().parent
    if parent is None or parent.parent is None:
        return False
    if _binding.attached and not _warned_of_greenlets:
        _warned_of_greenlets = True
        _binding.warn(
            "set_thread_name() and ignore_thread() do nothing in a greenlet, "
            "which shares its thread with others"
        )
    return True


@atexit.register
def _catch_last_rename() -> None:
    if _binding.attached and _this.introduced:
        this_thread().update_collector()
