"""Decodes the bytes that the collector queues for `subscribe()` into events."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from pyittbind._lib import ScanOptions
from pyittbind.trace._kinds.registry import count_events, every_event
from pyittbind.trace._read.layouts import FILE_HEADER, Depth
from pyittbind.trace._read.library import library
from pyittbind.trace._read.packed import PackedRecording
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace.events import Event

# A subscriber gets this many events at a time. With more, two lists of them would be enough new
# objects to trigger Python's garbage collector, which would double the cost of each event.
_BATCH_SIZE = 128


class _LiveRecording(PackedRecording):
    def _open(self, options: ScanOptions) -> int | None:
        scan: int | None = library().pyittbind_reader_open_live(options)
        return scan


class LiveDecoder:
    """Gives events in the order of the calls. A task appears when it has ended."""

    def __init__(self) -> None:
        self._scan: Scan | None = None
        self._count = 0

    def batches(self, data: bytes) -> Iterator[list[Event]]:
        """Decodes whole chunks, the first after the header. Exhaust it before the next call."""
        self._feed(data)
        events = chain.from_iterable(map(every_event, self._rows(finish=False)))
        while batch := list(islice(events, _BATCH_SIZE)):
            yield batch

    def finish(self) -> list[Event]:
        """Returns the tasks that are still open, marked as unfinished."""
        return list(chain.from_iterable(map(every_event, self._rows(finish=True))))

    def count_all(self, last_data: bytes) -> int:
        """Ends the stream without decoding the rest. Returns how many events it held in all."""
        deque(self._rows(finish=False), maxlen=0)
        if last_data:
            self._feed(last_data)
        deque(self._rows(finish=True), maxlen=0)
        return self._count

    def _feed(self, data: bytes) -> None:
        if self._scan is None:
            header, data = data[: FILE_HEADER.itemsize], data[FILE_HEADER.itemsize :]
            self._scan = Scan(_LiveRecording(header, "the live stream", 0), depth=Depth.EVENTS)
        self._data = data  # The reader does not copy it.
        library().pyittbind_reader_feed(self._scan.handle, data, len(data))

    def _rows(self, *, finish: bool) -> Iterator[Batch]:
        for rows in self._scan.batches(finish=finish) if self._scan else ():
            self._count += count_events(rows)
            yield rows
