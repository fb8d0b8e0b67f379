"""Hands batches of slices to the native encoder of a format. See native/reader/encoder.h."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyittbind._lib import Bytes, EncoderInput
from pyittbind.trace._kinds.arguments import Arguments, joined
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict, columns
from pyittbind.trace._read.layouts import Encoding, TrackKind
from pyittbind.trace._read.library import Handle, checked, library


class Slices(NamedTuple):
    """Rows of layouts.SLICE, with the arguments that they point to and the data of those."""

    rows: Array
    arguments: Array = np.empty(0, layouts.ARGUMENT)
    data: bytes = b""

    @property
    def size(self) -> int:
        return self.rows.nbytes + self.arguments.nbytes + len(self.data)

    def trimmed(self) -> "Slices":
        """Drops the data that no argument uses, if that is most of it, as after a selection."""
        lengths = self.arguments["length"]
        if 4 * int(lengths.sum()) >= len(self.data):
            return self
        ranges = columns(self.arguments, "data length")
        data = b"".join([self.data[start : start + length] for start, length in ranges])
        arguments = self.arguments.copy()
        arguments["data"] = np.cumsum(lengths) - lengths
        return Slices(self.rows, arguments, data)

    @staticmethod
    def merged(parts: "list[Slices]") -> "Slices":
        """Joins the parts, which must not be used afterwards."""
        count = size = 0
        for part in parts:
            part.rows["first_argument"] += count
            part.arguments["data"] += size
            count, size = count + len(part.arguments), size + len(part.data)
        rows, arguments, data = zip(*parts, strict=True)
        return Slices(joined(list(rows)), joined(list(arguments)), b"".join(data))


class Encoder:
    """Labels and tracks are numbered from 1, and go to native code along with the next slices."""

    def __init__(self, encoding: Encoding, origin: int = 0) -> None:
        self._handle = Handle(
            library().pyittbind_reader_open_exporter(encoding, origin),
            library().pyittbind_reader_close_exporter,
        )
        self._labels = LazyDict(self._new_label)
        self._new_labels: list[bytes] = []
        self._new_tracks: list[tuple[int, ...]] = []
        self._track_count = 0

    def label(self, text: str) -> int:
        """Returns the number that stands for a name, a category or a key."""
        return self._labels[text]

    def track(self, kind: TrackKind, name: str, pid: int, parent: int = 0, tid: int = 0) -> int:
        self._new_tracks.append((kind, parent, self.label(name), pid, tid))
        self._track_count += 1
        return self._track_count

    def with_arguments(self, rows: Array, arguments: Arguments) -> Slices:
        return Slices(rows, *arguments.attach_to(rows, self.label))

    def encode(self, slices: Slices) -> Iterator[bytes]:
        """Yields the next bytes of the file, in pieces that each end with a whole slice."""
        rows, data = slices.rows, np.frombuffer(slices.data, np.uint8)
        while True:
            arrays = (*self._take_declarations(), rows, slices.arguments, data)
            given = EncoderInput(*(Bytes(one.ctypes.data, one.nbytes) for one in arrays))
            encoded = Bytes()
            rows = rows[checked(library().pyittbind_reader_export(self._handle, given, encoded)) :]
            yield encoded.copy()
            if not len(rows):
                return

    def _new_label(self, text: str) -> int:
        self._new_labels.append(text.encode(errors="backslashreplace"))
        return len(self._labels) + 1

    def _take_declarations(self) -> tuple[Array, Array, Array]:
        labels, tracks = self._new_labels, self._new_tracks
        self._new_labels, self._new_tracks = [], []
        return (
            np.frombuffer(b"".join(labels), np.uint8),
            np.fromiter(map(len, labels), np.uint64),
            np.array(tracks, layouts.TRACK),
        )
