"""Decodes what the collector sends to a subscriber."""

from collections import deque
from collections.abc import Iterator
from itertools import chain, islice

from pyittbind._lib import ScanOptions
from pyittbind.trace import _decode
from pyittbind.trace._native import library
from pyittbind.trace._packed import HEADER, PackedRecording
from pyittbind.trace._scan import Batch, Scan
from pyittbind.trace.events import Event

# So few that two batches never start the garbage collector, which would double the cost.
_BATCH_SIZE = 128


class _LiveRecording(PackedRecording):
    def _open(self, options: ScanOptions) -> int | None:
        scan: int | None = library().pyittbind_reader_open_live(options)
        return scan


class LiveDecoder:
    """Events come in the order of the calls, and a task when it ends."""

    def __init__(self) -> None:
        self._scan: Scan | None = None
        self._count = 0

    def batches(self, data: bytes) -> Iterator[list[Event]]:
        """Takes whole chunks, the first time after the header. Must be run to its end."""
        self._feed(data)
        events = chain.from_iterable(map(_decode.events, self._rows(finish=False)))
        while batch := list(islice(events, _BATCH_SIZE)):
            yield batch

    def finish(self) -> list[Event]:
        """The tasks that are still open, as unfinished."""
        return list(chain.from_iterable(map(_decode.events, self._rows(finish=True))))

    def count_all(self, last_data: bytes) -> int:
        """Ends the stream without decoding the rest. Returns how many events it held in all."""
        deque(self._rows(finish=False), maxlen=0)
        if last_data:
            self._feed(last_data)
        deque(self._rows(finish=True), maxlen=0)
        return self._count

    def _feed(self, data: bytes) -> None:
        if self._scan is None:
            header, data = data[: HEADER.size], data[HEADER.size :]
            self._scan = Scan(_LiveRecording(header, "the live stream", 0))
        self._data = data  # The reader does not copy it.
        library().pyittbind_reader_feed(self._scan.handle, data, len(data))

    def _rows(self, *, finish: bool) -> Iterator[Batch]:
        for rows in self._scan.batches(finish=finish) if self._scan else ():
            self._count += _decode.count(rows)
            yield rows
