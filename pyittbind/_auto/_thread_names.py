"""Tells the collector the names of Python's threads, which may never annotate anything."""

import functools
import os
import sys
from typing import Any

from pyittbind import _arguments, _public
from pyittbind._auto import _probes
from pyittbind._core import _threads


def follow() -> None:
    """Names the threads that run now, and each later one as it starts or is renamed."""
    if _threads.is_main_thread():
        _probes.name_thread(os.getpid(), b"MainThread")
    _hook_threading()
    threading: Any = sys.modules.get("threading")
    for ident, thread in list(getattr(threading, "_active", {}).items()):
        # In a forked child, the object still has the id of the parent's thread.
        is_this = ident == _threads.unpatched.get_ident()
        _tell(thread, _threads.unpatched.get_native_id() if is_this else thread._native_id)
    for tid, name in list(_threads.early_wishes.items()):
        _probes.name_thread(tid, None if name is None else _arguments.encode(name))


def _tell(thread: Any, tid: int | None) -> None:
    # With gevent, a Thread object stands for a greenlet.
    if tid and not _threads.is_patched(sys.modules["threading"].get_ident):
        _probes.name_thread(tid, _arguments.encode(str(thread._name)))


@functools.cache
def _hook_threading() -> None:
    _public.when_imported("threading", _wrap_methods)


def _wrap_methods() -> None:
    kind: Any = sys.modules["threading"].Thread
    # A new thread calls this before it runs the program's code.
    set_native_id, name = kind._set_native_id, kind.name

    def on_start(thread: Any) -> None:
        set_native_id(thread)
        _tell(thread, thread._native_id)

    def on_rename(thread: Any, text: str) -> None:
        name.fset(thread, text)
        # A subclass's methods may not work yet, since its `__init__` can set the name.
        if sys.modules["threading"]._active.get(thread._ident) is thread:
            _tell(thread, thread._native_id)

    kind._set_native_id, kind.name = on_start, name.setter(on_rename)
