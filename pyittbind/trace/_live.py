"""Decodes what the collector sends to a subscriber."""

from collections.abc import Iterator
from itertools import chain, islice

from pyittbind._lib import ScanOptions
from pyittbind.trace import _decode
from pyittbind.trace._native import library
from pyittbind.trace._packed import HEADER, PackedRecording
from pyittbind.trace._scan import Scan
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

    def batches(self, data: bytes) -> Iterator[list[Event]]:
        """Takes whole chunks, the first time after the header. Must be run to its end."""
        if self._scan is None:
            header, data = data[: HEADER.size], data[HEADER.size :]
            self._scan = Scan(_LiveRecording(header, "the live stream", 0))
        library().pyittbind_reader_feed(self._scan.handle, data, len(data))
        events = chain.from_iterable(map(_decode.events, self._scan.batches(finish=False)))
        while batch := list(islice(events, _BATCH_SIZE)):
            yield batch

    def finish(self) -> list[Event]:
        """The tasks that are still open, as unfinished."""
        batches = self._scan.batches() if self._scan else ()
        return list(chain.from_iterable(map(_decode.events, batches)))
