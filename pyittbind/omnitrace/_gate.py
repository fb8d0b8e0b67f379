"""Python's side of the gate, the native library through which C calls reach Python callbacks."""

import _thread
import ctypes
import os
import signal
import sys
import traceback
from collections.abc import Callable
from time import monotonic
from types import TracebackType
from typing import NamedTuple

from pyittbind._attach import _binding
from pyittbind._core import _exit, _threads, _waiting, _workers
from pyittbind.omnitrace import _libraries
from pyittbind.omnitrace._operations import Operation

# Exit waits this long for synchronous callbacks before it raises SystemExit in them.
_GRACE_SECONDS = 1.0

# gevent raises these in a greenlet that sleeps, to end it or to end its wait.
_GREENLET_INTERRUPTIONS = (("greenlet", "GreenletExit"), ("gevent.timeout", "Timeout"))

# The gate reads this list at every call, so assigning to it replaces the synchronous callbacks.
routes: list[tuple[Callable[..., object], ...]] = [() for _ in Operation]

_opening = _threads.unpatched.RLock()
_is_open = False


class _TimeAndThread(NamedTuple):
    time_ns: int
    tid: int


class Origin(_TimeAndThread):
    """When a call was made, on the clock of `time.monotonic_ns()`, and on which native thread.

    `pid` is that thread's process. It is not an item of the tuple, which programs unpack as a pair.
    """

    pid = 0


def origin() -> Origin:
    """Inside a callback, the time and place of the call that it serves, even a queued one."""
    time_ns, pid, tid = ctypes.c_uint64(), ctypes.c_int(), ctypes.c_int()
    if not _libraries.gate(keep_gil=True).pyittbind_gate_origin(time_ns, pid, tid):
        raise RuntimeError("origin() works only inside an omnitrace callback")
    found = Origin(time_ns.value, tid.value)
    found.pid = pid.value or os.getpid()
    return found


def open_once() -> None:
    global _is_open
    with _opening:
        if not _is_open:
            _open()
            _is_open = True


def _open() -> None:
    with_gil = _libraries.gate(keep_gil=True)
    with_gil.pyittbind_gate_open(routes, _stops_program, _workers.Evicted)
    os.register_at_fork(
        before=_libraries.gate().pyittbind_gate_before_fork,
        after_in_parent=with_gil.pyittbind_gate_after_fork,
        after_in_child=with_gil.pyittbind_gate_after_fork,
    )


def await_late_calls() -> None:
    """Waits for the calls that are late now, so that they get the callbacks they were made for."""
    gate = _libraries.gate()
    newest = gate.pyittbind_gate_newest_late()
    if newest and not sys.is_finalizing():
        _waiting.until(lambda: gate.pyittbind_gate_has_delivered(newest))


class LateCalls(_exit.Job):
    """The calls whose callers gave up waiting for the GIL. A thread of the gate delivers them."""

    def stop(self) -> None:
        """Does nothing, since `Callers` is what closes the gate."""

    def finished(self) -> bool:
        gate = _libraries.gate()
        return bool(gate.pyittbind_gate_has_delivered(gate.pyittbind_gate_newest_late()))

    def give_up(self) -> None:
        lost = _libraries.gate(keep_gil=True).pyittbind_gate_discard_late()
        _binding.warn(f"exit gave up on {lost} late omnitrace calls, whose callbacks are too slow")

    def evict(self) -> None:
        """Does nothing, since discarding the calls has evicted that thread already."""


class Callers(_exit.Job):
    """The other threads that run synchronous callbacks. They must leave before Python finalizes."""

    def __init__(self) -> None:
        self._evict_at: float | None = None
        self._evicted = False

    def stop(self) -> None:
        _libraries.gate().pyittbind_gate_close()
        if self._evict_at is None:
            self._evict_at = monotonic() + _GRACE_SECONDS

    def finished(self) -> bool:
        if not _libraries.gate().pyittbind_gate_others_inside():
            return True
        if self._evict_at is not None and monotonic() >= self._evict_at:
            self.evict()
        return False

    def give_up(self) -> None:
        count = _libraries.gate().pyittbind_gate_others_inside()
        _binding.warn(f"exit gave up on {count} omnitrace calls whose callbacks are blocked")

    def evict(self) -> None:
        if not self._evicted:
            self._evicted = True
            _libraries.gate(keep_gil=True).pyittbind_gate_evict()


def _stops_program(error: BaseException, trace: TracebackType | None = None) -> bool:
    """Whether a signal handler or gevent raised `error`, which is then meant for the program."""
    if not _threads.is_main_thread():
        if isinstance(error, KeyboardInterrupt):
            _thread.interrupt_main()
        return False
    for module, name in _GREENLET_INTERRUPTIONS:
        if isinstance(error, getattr(sys.modules.get(module), name, ())):
            return True
    handlers = {
        getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()
    }
    codes = (frame.f_code for frame, _ in traceback.walk_tb(trace))
    return isinstance(error, KeyboardInterrupt) or not handlers.isdisjoint(codes)
