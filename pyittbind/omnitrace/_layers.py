"""The stack of configurations, and the callbacks that it gives each copy of the user library.

Each call of `configure` adds a layer. The newest gets the calls, and if it chains, so does the one
beneath it. A process can hold several copies of the library, which the hub numbers from 0.
"""

import atexit
import contextlib
import ctypes
import dataclasses
import os
from collections.abc import Iterable

from pyittbind import _lib
from pyittbind._core import _exit, _threads, _workers
from pyittbind.omnitrace import _files, _gate, _libraries, _operations, _queue
from pyittbind.omnitrace._operations import Operation

_Callbacks = list[int | None]


@dataclasses.dataclass(eq=False)
class Layer:
    """What one `configure` asked for."""

    routes: _operations.Routes
    chain: bool
    queue: _queue.Queue | None
    # Set when its Configuration is dropped. It can then never be closed, so unless it chains, the
    # layers beneath it will never get a call again.
    permanent: bool = False
    # The callbacks that each copy had before this layer.
    found: dict[int, _Callbacks] = dataclasses.field(default_factory=dict)


_stack: list[Layer] = []
_lock = _threads.unpatched.RLock()
_started = False


def add(layer: Layer) -> None:
    _gate.await_late_calls()
    with _lock:
        _start()
        hidden = _drop_hidden()
        copies = range(_libraries.hub().pyittbind_omnitrace_copies())
        layer.found = {copy: _read(copy) for copy in copies}
        _stack.append(layer)
        _install()
    for old in hidden:
        if old.queue:
            old.queue.stop()


def remove(layer: Layer) -> None:
    """Layers may be removed in any order."""
    _gate.await_late_calls()
    with _lock:
        if layer not in _stack:
            return
        index = _stack.index(layer)
        del _stack[index]
        if index < len(_stack):
            _stack[index].found |= layer.found
            _install()
        else:
            for copy, callbacks in layer.found.items():
                _libraries.hub().pyittbind_omnitrace_write(copy, _table(callbacks))
            # A call that has entered the gate already must still be passed on. So when no layer
            # is left, the gate keeps the callbacks that it chains to.
            _route(layer.found if _stack else ())


def _drop_hidden() -> list[Layer]:
    """Removes the layers that can never get a call again, so that their callbacks are freed."""
    covers = [index for index, layer in enumerate(_stack) if layer.permanent and not layer.chain]
    hidden = _stack[: max(covers, default=0)]
    del _stack[: len(hidden)]
    return hidden


def _visible() -> list[Layer]:
    """The layers that get calls, newest first."""
    visible = []
    for layer in reversed(_stack):
        visible.append(layer)
        if not layer.chain:
            break
    return visible


def _install() -> None:
    copies = _stack[-1].found
    served = _route(copies)
    for copy in copies:
        entries, beneath = _entries(copy), _beneath(copy)
        # An operation without a Python callback bypasses the gate, and so never takes the GIL.
        callbacks = [(entries if served >> at & 1 else beneath)[at] for at in Operation]
        _libraries.hub().pyittbind_omnitrace_write(copy, _table(callbacks))


def _route(copies: Iterable[int]) -> int:
    """Points the gate at the visible layers. Returns the mask of the operations that they want."""
    gate, visible = _libraries.gate(), _visible()
    for copy in copies:
        gate.pyittbind_gate_chain(copy, _table(_beneath(copy)))
    direct = [layer.routes for layer in visible if not layer.queue]
    _gate.routes[:] = [sum((routes[at] for routes in direct), ()) for at in Operation]
    queues = [layer.queue.handle for layer in visible if layer.queue]
    handles = (ctypes.c_void_p * len(queues))(*queues)
    gate.pyittbind_gate_route(_operations.mask(_gate.routes), handles, len(queues))
    served = 0
    for layer in visible:
        served |= _operations.mask(layer.routes)
    return served


def _beneath(copy: int) -> _Callbacks:
    """The native callbacks to which the visible layers chain."""
    hub, entries = _libraries.hub(), _entries(copy)
    # Where a layer found the gate's own function, the native callback is in an older layer.
    callbacks = entries
    for layer in _visible():
        if not layer.chain or copy not in layer.found:
            break
        found = layer.found[copy]
        # The user libraries of release 0.1.0 do not list the bridge as their callbacks.
        if not any(found) and hub.pyittbind_omnitrace_is_ours(copy):
            found = list(hub.pyittbind_omnitrace_bridge_callbacks().contents)
        callbacks = [(found if callbacks[at] == entries[at] else callbacks)[at] for at in Operation]
    return [None if callbacks[at] == entries[at] else callbacks[at] for at in Operation]


def _entries(copy: int) -> _Callbacks:
    return list(_libraries.gate().pyittbind_gate_entries(copy).contents)


def _read(copy: int) -> _Callbacks:
    table = _lib.Callbacks()
    _libraries.hub().pyittbind_omnitrace_read(copy, table)
    return list(table)


def _table(callbacks: _Callbacks) -> ctypes.Array[ctypes.c_void_p]:
    return _lib.Callbacks(*callbacks)


def _start() -> None:
    global _started
    if _started:
        return
    _started = True
    # Loaded now, so that a library which is linked to one of them later finds it configured.
    for path in _files.user_libraries().values():
        _lib.load(path, {})
    _gate.open_once()
    _libraries.gate().pyittbind_gate_limit_waits()
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_continue_in_child
    )
    callers, late = _gate.Callers(), _gate.LateCalls()
    _exit.jobs[callers] = _exit.jobs[late] = None
    # The queues are emptied first, since their callbacks may make calls that need the gate.
    atexit.register(lambda: _exit.finish([*_workers.running(_queue.Queue), callers, late]))


def _continue_in_child() -> None:
    # A server that forks in C may run only the child's hooks.
    with contextlib.suppress(RuntimeError):
        _lock.release()
    for layer in _stack:
        if layer.queue:
            layer.queue.start()
    _route(())
