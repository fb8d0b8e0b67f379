"""Queued delivery: callers only copy their call, and a Python thread runs the callbacks."""

import os
import weakref

from pyittbind._attach import _binding
from pyittbind._core import _threads, _workers
from pyittbind.omnitrace import _libraries, _operations


class Queue(_workers.Worker):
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
        super().start()

    @property
    def dropped(self) -> int:
        count: int = self._gate.pyittbind_gate_queue_dropped(self.handle)
        return count

    def stop(self) -> None:
        if self.is_inherited():
            return
        self._gate.pyittbind_gate_queue_close(self.handle)
        if not self._closed and self.dropped:
            _binding.warn(
                f"{self.dropped} omnitrace calls found the queue full; "
                f"give configure() a capacity above {self._capacity}"
            )
        self._closed = True

    def give_up(self) -> None:
        lost = self._gate.pyittbind_gate_queue_discard(self.handle)
        _binding.warn(
            "exit gave up on a slow or blocked omnitrace callback; "
            f"{lost} queued calls were not delivered"
        )

    def run(self) -> None:
        _threads.this_thread().chosen_name = "omnitrace callbacks"
        deliver = _libraries.gate(keep_gil=True).pyittbind_gate_deliver
        while self._gate.pyittbind_gate_queue_wait(self.handle):
            deliver(self.handle, self._routes)


def _destroy(handle: int, owner: int) -> None:
    # In a forked child, a thread that is gone may still count as waiting on it.
    if os.getpid() == owner:
        _libraries.gate().pyittbind_gate_queue_destroy(handle)
