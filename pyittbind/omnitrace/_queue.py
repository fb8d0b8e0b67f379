"""Queued delivery: callers only copy their call, and a Python thread runs the callbacks."""

import os
import threading
import weakref

from pyittbind._attach import _binding
from pyittbind.omnitrace import _libraries, _operations

_STALL_SECONDS = 2.0


class Queue:
    """A native queue and the thread that empties it."""

    def __init__(self, routes: _operations.Routes, capacity: int) -> None:
        self._routes = routes
        self._capacity = capacity
        self._gate = _libraries.gate()
        self.start()

    def start(self) -> None:
        """Creates the queue and its thread. A forked child calls this again, to get its own."""
        mask = _operations.mask(self._routes)
        self.handle: int = self._gate.pyittbind_gate_queue_create(mask, self._capacity)
        self._closed = False
        # The thread keeps this object alive for as long as it uses the queue.
        weakref.finalize(self, _destroy, self.handle, os.getpid()).atexit = False
        # Python joins other threads before it runs the exit handler that would end this one.
        self._thread = threading.Thread(target=self._run, name="omnitrace callbacks", daemon=True)
        self._thread.start()

    @property
    def dropped(self) -> int:
        count: int = self._gate.pyittbind_gate_queue_dropped(self.handle)
        return count

    def close(self) -> None:
        """Takes no more calls, and waits until those it has are delivered."""
        self.stop_taking()
        if threading.get_ident() != self._thread.ident:
            self._thread.join()

    def close_at_exit(self) -> None:
        """Like `close`, but gives up on a callback that has stopped making progress."""
        self.stop_taking()
        before = None
        while self._thread.is_alive():
            waiting = self._gate.pyittbind_gate_queue_waiting(self.handle)
            if waiting == before:
                _binding.warn(f"an omnitrace callback is blocked; {waiting} queued calls are lost")
                return
            before = waiting
            self._thread.join(_STALL_SECONDS)

    def stop_taking(self) -> None:
        self._gate.pyittbind_gate_queue_close(self.handle)
        if not self._closed and self.dropped:
            _binding.warn(
                f"{self.dropped} omnitrace calls found the queue full; "
                f"give configure() a capacity above {self._capacity}"
            )
        self._closed = True

    def _run(self) -> None:
        deliver = _libraries.gate(keep_gil=True).pyittbind_gate_deliver
        while self._gate.pyittbind_gate_queue_wait(self.handle):
            deliver(self.handle, self._routes)


def _destroy(handle: int, owner: int) -> None:
    # In a forked child, a thread that is gone may still count as waiting on it.
    if os.getpid() == owner:
        _libraries.gate().pyittbind_gate_queue_destroy(handle)
