"""Decodes what the collector sends to a subscriber."""

from pyittbind.trace import _decode
from pyittbind.trace._native import library
from pyittbind.trace._packed import HEADER, PackedRecording
from pyittbind.trace._prototypes import Options
from pyittbind.trace._scan import Scan
from pyittbind.trace.events import Event


class _LiveRecording(PackedRecording):
    def _open(self, options: Options) -> int | None:
        scan: int | None = library().pyittbind_reader_open_live(options)
        return scan


class LiveDecoder:
    """Events come in the order of the calls, and a task when it ends."""

    def __init__(self) -> None:
        self._scan: Scan | None = None

    def feed(self, data: bytes) -> list[Event]:
        """Takes whole chunks; the first batch starts with the header."""
        if not data:
            return []
        if self._scan is None:
            header, data = data[: HEADER.size], data[HEADER.size :]
            self._scan = Scan(_LiveRecording(header, "the live stream", 0))
        library().pyittbind_reader_feed(self._scan.handle, data, len(data))
        return self._events(finish=False)

    def finish(self) -> list[Event]:
        """The tasks that are still open, as unfinished."""
        return self._events(finish=True)

    def _events(self, *, finish: bool) -> list[Event]:
        events: list[Event] = []
        if self._scan:
            for batch in self._scan.batches(finish=finish):
                events += _decode.events(batch)
        return events
