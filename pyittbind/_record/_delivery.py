"""The thread that empties a subscription's queue into its handler."""

import atexit
import contextlib
import ctypes
import sys
import traceback
from collections.abc import Callable, Iterator

from pyittbind._attach import _binding
from pyittbind._core import _exit, _threads, _workers
from pyittbind._errors import Error
from pyittbind.trace._live import LiveDecoder
from pyittbind.trace.events import Event

Handler = Callable[[list[Event]], object]

# The queue is polled, because waking a thread for each event would cost the program a system call.
_POLL_SECONDS = 0.01


class Delivery(_workers.Worker):
    def __init__(
        self, collector: ctypes.CDLL, handler: Handler, domains: list[bytes], capacity: int
    ) -> None:
        self.dropped = 0
        self._collector = collector
        self._handler = handler
        self._handler_failed = False
        self._decoder = LiveDecoder()
        self._delivered = 0
        self._given_up = False
        # Guards the queue and the decoder, which exit takes over to count what it gives up.
        self._reading = _threads.unpatched.allocate_lock()
        # Held until `stop`, so that waiting for it is a sleep which `stop` cuts short.
        self._open = _threads.unpatched.allocate_lock()
        self._open.acquire()
        patterns = _binding.lib.text_array(domains)
        self._number = collector.pyittbind_collector_subscribe(patterns, capacity)
        if not self._number:
            raise Error("too many recordings and subscriptions are open; close one first")
        self.start()
        atexit.register(self._finish_at_exit)

    def close(self) -> None:
        super().close()
        # Exit still has to wait if the handler itself has closed, or if Ctrl-C ended the wait.
        if self.finished():
            atexit.unregister(self._finish_at_exit)

    def stop(self) -> None:
        if not self.is_inherited():
            self._collector.pyittbind_collector_stop(self._number)
            with contextlib.suppress(RuntimeError):
                self._open.release()

    def give_up(self) -> None:
        self._given_up = True
        with self._reading:
            lost = self._decoder.count_all(self._drain() or b"") - self._delivered
        _binding.warn(f"exit gave up on a subscriber; {lost} events were not delivered")
        if self.dropped:
            _binding.warn(self._dropped_message())

    def run(self) -> None:
        # Otherwise the annotations in code that the handler calls would come back to it for ever.
        _binding.itt.thread_ignore()
        batches = self._batches()
        while True:
            with self._reading:
                if self._given_up:
                    return
                events = next(batches, None)
                self._delivered += len(events or ())
            if events is None:
                break
            if events:
                self._deliver(events)
            elif self._open.acquire(timeout=_POLL_SECONDS):
                self.stop()  # This releases the lock again, so that no later round sleeps.
        if self.dropped:
            print(f"pyittbind: {self._dropped_message()}", file=sys.stderr)

    def _finish_at_exit(self) -> None:
        _exit.finish([self])

    def _batches(self) -> Iterator[list[Event]]:
        """The lists for the handler, with an empty one whenever the queue has been emptied."""
        while (data := self._drain()) is not None:
            if data:
                yield from self._decoder.batches(data)
            yield []
        yield self._decoder.finish()

    def _drain(self) -> bytes | None:
        """What is queued, or None once the queue is stopped and empty."""
        queued = _binding.lib.QueuedBytes()
        more = self._collector.pyittbind_collector_drain(self._number, queued)
        self.dropped = max(self.dropped, queued.dropped)
        return ctypes.string_at(queued.bytes, queued.size) if more else None

    def _deliver(self, events: list[Event]) -> None:
        try:
            self._handler(events)
        except BaseException:
            # SystemExit is caught too. It would end this thread, and nothing would empty the queue.
            if not self._handler_failed and not self._given_up:
                print("pyittbind: a subscriber raised; later errors are not shown", file=sys.stderr)
                traceback.print_exc()
            self._handler_failed = True

    def _dropped_message(self) -> str:
        return (
            f"a subscriber missed {self.dropped} events that found its queue full; "
            "raise its capacity, or narrow its domains"
        )
