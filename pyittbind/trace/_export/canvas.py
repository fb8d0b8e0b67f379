"""The file that a timeline is drawn into. timeline.py decides what goes where, and calls this.

- A slice is a bar with a start and an end, usually a task. The encoder also takes an instant or a
  graph's sample as a slice.
- A lane is one row of the timeline. Slices in a lane may nest, but may not otherwise overlap.
- A band is a thread, a counter or another titled strip. It has as many lanes as its slices need.
- A group is a set of bands that a viewer can collapse.
- A track is what the encoder calls a lane, a group or a process.
"""

from typing import IO, Literal, NamedTuple

import numpy as np

from pyittbind.trace._export.encoder import Encoder, Slices
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import LazyDict
from pyittbind.trace._read.layouts import TrackKind

_GRAPHS = {"counter": TrackKind.COUNTER, "bytes": TrackKind.BYTES}


class Band(NamedTuple):
    """A band of the process that is being drawn."""

    kind: Literal["thread", "nested", "overlapped", "counter", "bytes"]
    name: str
    group: str | None = None
    tid: int = 0  # Only a thread has one. No two threads in the trace have the same.

    def title(self, index: int) -> str:
        """Returns the title of one of the band's lanes.

        A viewer stacks lanes that have the same title, which would make unrelated overlapped tasks
        look nested.
        """
        is_numbered = self.kind == "overlapped" and index
        return numbered(self.name, index + 1) if is_numbered else self.name


def numbered(name: str, number: int) -> str:
    # A viewer sorts titles as text, which would put 10 before 2.
    return f"{name} {number:03}"


class Canvas:
    def __init__(self, encoder: Encoder, file: IO[bytes]) -> None:
        self.encoder, self._file = encoder, file
        self._pid = self._process = 0
        self._groups = LazyDict(self._declare_group)
        self._threads: dict[int, int] = {}

    def process(self, pid: int, name: str, parent: int = 0) -> int:
        """Starts the next process, and returns its track. `parent` is that of an earlier one."""
        self._pid, self._process = pid, self.encoder.track(TrackKind.PROCESS, name, pid, parent)
        self._groups.clear()
        self._threads.clear()
        return self._process

    def lane(self, band: Band, index: int) -> int:
        """Declares the lane at `index` in a band, and returns its number. Index 0 comes first."""
        track, pid = self.encoder.track, self._pid
        if band.kind != "thread":
            parent = self._process if band.group is None else self._groups[band.group]
            return track(_GRAPHS.get(band.kind, TrackKind.LANE), band.title(index), pid, parent)
        if index:
            return track(TrackKind.LANE, f"{band.name} (overlapping)", pid, self._threads[band.tid])
        self._threads[band.tid] = track(TrackKind.THREAD, band.name, pid, self._process, band.tid)
        return self._threads[band.tid]

    def draw(self, slices: Slices) -> None:
        """If two slices in a lane start together, the outer one must come first."""
        for piece in self.encoder.encode(slices):
            self._file.write(piece)

    def finish(self) -> None:
        """Writes the tracks that were declared after the last slice."""
        self.draw(Slices(np.empty(0, layouts.SLICE)))

    def _declare_group(self, name: str) -> int:
        return self.encoder.track(TrackKind.GROUP, name, self._pid, self._process)
