"""Delivers the events of every ITT client in the process to a Python function."""

from __future__ import annotations

import atexit
import os
import sys

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _handles
from pyittbind._errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes
    from collections.abc import Callable, Iterable

    from typing_extensions import Self

    from pyittbind._annotations._domain import Domain
    from pyittbind.trace.events import Event

    Handler = Callable[[list[Event]], object]

# The queue is polled, because waking a thread for each event would cost the program a system call.
_POLL_SECONDS = 0.01


class Subscription:
    """What `subscribe()` started. It ends at `close()`, with its `with` block, or at exit."""

    def __init__(
        self, collector: ctypes.CDLL, handler: Handler, domains: list[bytes], capacity: int
    ) -> None:
        import threading

        from pyittbind.trace._live import LiveDecoder

        self._collector = collector
        self._handler = handler
        self._decoder = LiveDecoder()
        self._dropped = 0
        self._handler_failed = False
        self._closing = threading.Event()
        self._pid = os.getpid()
        patterns = _binding.lib.text_array(domains)
        self._number = collector.pyittbind_collector_subscribe(patterns, capacity)
        if not self._number:
            raise Error("too many recordings and subscriptions are open; close one first")
        self._thread = threading.Thread(target=self._serve, name="pyittbind", daemon=True)
        self._thread.start()
        atexit.register(self.close)

    @property
    def dropped(self) -> int:
        """How many events found the queue full, as of the latest batch."""
        return self._dropped

    def close(self) -> None:
        """Delivers what is queued, then the tasks that are still open, as unfinished ones."""
        import threading

        atexit.unregister(self.close)
        if os.getpid() != self._pid:  # A forked child has neither the queue nor the thread.
            return
        self._collector.pyittbind_collector_stop(self._number)
        self._closing.set()
        if threading.current_thread() is not self._thread:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _serve(self) -> None:
        import ctypes

        # Otherwise the annotations in code that the handler calls would come back to it for ever.
        _binding.itt.thread_ignore()
        batch = _binding.lib.QueuedBytes()
        while self._collector.pyittbind_collector_drain(self._number, batch):
            self._dropped = batch.dropped
            if batch.size:
                for events in self._decoder.batches(ctypes.string_at(batch.bytes, batch.size)):
                    self._deliver(events)
            self._closing.wait(_POLL_SECONDS)
        self._dropped = batch.dropped
        self._deliver(self._decoder.finish())
        if self._dropped:
            print(
                f"pyittbind: a subscriber missed {self._dropped} events that found its queue "
                "full; raise its capacity, or narrow its domains",
                file=sys.stderr,
            )

    def _deliver(self, events: list[Event]) -> None:
        import traceback

        try:
            if events:
                self._handler(events)
        except BaseException:
            # SystemExit is caught too. It would end this thread, and nothing would empty the queue.
            if not self._handler_failed:
                print("pyittbind: a subscriber raised; later errors are not shown", file=sys.stderr)
                traceback.print_exc()
            self._handler_failed = True


def subscribe(
    handler: Handler,
    *,
    domains: str | Domain | Iterable[str | Domain] | None = None,
    capacity: int = 1_000_000,
) -> Subscription:
    """Calls `handler` on a thread of its own with lists of `pyittbind.trace` events.

    >>> with pyittbind.subscribe(print, domains="PyTorch"):
    ...     train()

    A task arrives when it ends. `domains` are `Domain`s, names or glob patterns. The program never
    waits for the handler: once `capacity` events are queued, more are dropped and counted in
    `dropped`. Raises Error under a collector that is not ours.
    """
    import inspect

    from pyittbind._record import _clients

    if not callable(handler):
        raise _arguments.wrong_type("handler", "callable", handler)
    if inspect.iscoroutinefunction(handler):
        raise TypeError("handler must not be async: nothing would await it")
    if _arguments.unsigned(capacity, "capacity") < 1:
        raise ValueError("capacity must be at least 1")
    wanted = [domains] if isinstance(domains, (str, _handles.Switchable)) else list(domains or [])
    if domains is not None and not wanted:
        raise ValueError("domains must not be empty; None means every domain")
    names = (one.name if isinstance(one, _handles.Switchable) else one for one in wanted)
    patterns = [_arguments.encode(_arguments.text(name, "a domain")) for name in names]
    collector = _clients.invite()
    _clients.warn_of_missed_libraries(collector)
    return Subscription(collector, handler, patterns, capacity)
