"""Python's side of the gate, the native library through which C calls reach Python callbacks."""

import _thread
import ctypes
import os
import signal
import threading
import traceback
from collections.abc import Callable
from types import TracebackType
from typing import NamedTuple

from pyittbind._attach import _binding
from pyittbind.omnitrace import _libraries
from pyittbind.omnitrace._operations import Operation

# Exit waits 1 second for running callbacks, raises SystemExit in them, and waits 4 more seconds.
_GRACE_MS = 1000
_EVICTION_MS = 4000

# The gate reads this list at every call, so assigning to it replaces the synchronous callbacks.
routes: list[tuple[Callable[..., object], ...]] = [() for _ in Operation]


class Origin(NamedTuple):
    """When a call was made, on the clock of `time.monotonic_ns()`, and on which native thread."""

    time_ns: int
    tid: int


def origin() -> Origin:
    """Inside a callback, the time and thread of the call that it serves, even a queued one."""
    time_ns, tid = ctypes.c_uint64(), ctypes.c_int()
    if not _libraries.gate(keep_gil=True).pyittbind_gate_origin(time_ns, tid):
        raise RuntimeError("origin() works only inside an omnitrace callback")
    return Origin(time_ns.value, tid.value)


def open_once() -> None:
    with_gil = _libraries.gate(keep_gil=True)
    with_gil.pyittbind_gate_open(routes, _stops_program)
    os.register_at_fork(
        before=_libraries.gate().pyittbind_gate_before_fork,
        after_in_parent=with_gil.pyittbind_gate_after_fork,
        after_in_child=with_gil.pyittbind_gate_after_fork,
    )


def close_to_other_threads() -> None:
    """Gets other threads out of Python before it finalizes, when CPython would kill them."""
    gate = _libraries.gate()
    if gate.pyittbind_gate_close(_GRACE_MS):
        return
    _libraries.gate(keep_gil=True).pyittbind_gate_evict()
    if not gate.pyittbind_gate_close(_EVICTION_MS):
        _binding.warn("an omnitrace callback is still blocked; exiting without it")


def _stops_program(error: BaseException, trace: TracebackType | None = None) -> bool:
    """Whether a signal handler raised `error`, which is then meant for the program."""
    if threading.get_ident() != threading.main_thread().ident:
        if isinstance(error, KeyboardInterrupt):
            _thread.interrupt_main()
        return False
    handlers = {
        getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()
    }
    codes = (frame.f_code for frame, _ in traceback.walk_tb(trace))
    return isinstance(error, KeyboardInterrupt) or not handlers.isdisjoint(codes)
