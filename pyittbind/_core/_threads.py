"""Threads: their names, and leaving one out."""

from __future__ import annotations

import atexit
import os
import sys
from _thread import _local, get_ident, get_native_id

from pyittbind import _arguments
from pyittbind._attach import _binding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ThreadState:
    """What a thread has asked for, and how much of that the collector has been told."""

    __slots__ = ("_ident", "_named", "_thread", "chosen_name", "ignore")

    def __init__(self) -> None:
        self._ident = get_ident()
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
                return "MainThread" if get_native_id() == os.getpid() else None
            # Not current_thread(), which would register a thread that Python did not start.
            self._thread = getattr(threading, "_active", {}).get(self._ident)
        return None if self._thread is None else str(self._thread.name)

    def __del__(self) -> None:
        # The name is sent before the thread's first event. If it has changed since, it is sent
        # again now that the thread ends. A forked child also frees the states of the threads that
        # it did not inherit, and must not take their names.
        if self._named is not None and not sys.is_finalizing() and self._ident == get_ident():
            self.update_collector()


class _PerThread(_local):
    state: ThreadState | None = None
    introduced = False


_this = _PerThread()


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
    this_thread().chosen_name = _arguments.text(name, "name")
    if _binding.attached:
        this_thread().update_collector()


def ignore_thread() -> None:
    """Leaves this thread out of the trace from now on."""
    this_thread().ignore = True
    if _binding.attached:
        this_thread().update_collector()


@atexit.register
def _catch_last_rename() -> None:
    if _binding.attached and _this.introduced:
        this_thread().update_collector()
