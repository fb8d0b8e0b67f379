"""Decodes the bytes that the collector queues for `subscribe()` into events."""

from collections.abc import Iterator
from itertools import chain, islice

from pyittbind._lib import ScanOptions
from pyittbind.trace._kinds.registry import every_event
from pyittbind.trace._read.layouts import FILE_HEADER
from pyittbind.trace._read.library import library
from pyittbind.trace._read.packed import PackedRecording
from pyittbind.trace._read.scan import Scan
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

    def batches(self, data: bytes) -> Iterator[list[Event]]:
        """Decodes whole chunks. In the first call, `data` starts with the file header.

        Exhaust the iterator before the next call: until then the native reader points into `data`.
        """
        if self._scan is None:
            header, data = data[: FILE_HEADER.itemsize], data[FILE_HEADER.itemsize :]
            self._scan = Scan(_LiveRecording(header, "the live stream", 0))
        library().pyittbind_reader_feed(self._scan.handle, data, len(data))
        events = chain.from_iterable(map(every_event, self._scan.batches(finish=False)))
        while batch := list(islice(events, _BATCH_SIZE)):
            yield batch

    def finish(self) -> list[Event]:
        """Returns the tasks that are still open, marked as unfinished."""
        batches = self._scan.batches() if self._scan else ()
        return list(chain.from_iterable(map(every_event, batches)))
