"""Assigns each slice to a lane of its band, so that slices in a lane overlap only by nesting."""

import numpy as np

from pyittbind.trace._export.canvas import Band, Canvas
from pyittbind.trace._export.encoder import Slices
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict, Numbering, paired, translated
from pyittbind.trace._read.library import Handle, checked, library

# At most this many slices are held in memory to be sorted and placed together. Arguments count as
# the slices that would fit into their memory.
_SLICES_AT_ONCE = 200_000


class Layout:
    """Places the slices of one process.

    If there are few, they are all sorted and then fitted into as few lanes as possible. If there
    are too many for that, a thread's regular tasks, which are known to nest, go straight to its
    first lane. Only the irregular slices are then fitted, into the other lanes.
    """

    def __init__(self, canvas: Canvas) -> None:
        self.bands: Numbering[Band] = Numbering()
        self._canvas = canvas
        self._lanes = LazyDict(self._declare)
        self._placer = Handle(
            library().pyittbind_reader_open_lanes(), library().pyittbind_reader_close_lanes
        )
        self._pending: list[Slices] = []
        self._pending_size = 0
        self._is_large = False

    def first_lane(self, band: Band) -> int:
        return self._lanes[self.bands(band) << 32]

    def add(self, slices: Slices) -> None:
        rows = slices.rows
        # Perfetto's clock has no negative times.
        np.maximum(rows["start"], 0, out=rows["start"])
        np.maximum(rows["end"], 0, out=rows["end"])
        if self._is_large and not self._pending and not (rows["flags"] & layouts.IRREGULAR).any():
            self._draw(_with_distinct_starts(rows), slices)
            return
        self._pending.append(slices.trimmed())
        self._pending_size += self._pending[-1].size
        if self._pending_size > _SLICES_AT_ONCE * layouts.SLICE.itemsize:
            self._is_large = True
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        slices = Slices.merged(self._pending)
        self._pending, self._pending_size = [], 0
        if not self._is_large:
            self._draw(self._placed(slices.rows), slices)
            return
        irregular = slices.rows["flags"] & layouts.IRREGULAR != 0
        self._draw(_with_distinct_starts(slices.rows.compress(~irregular)), slices)
        rows = self._placed(slices.rows.compress(irregular))
        # A thread's first lane is reserved for its regular tasks.
        is_thread = translated(rows["band"], lambda band: self.bands.keys[band].kind == "thread")
        rows["lane"] += is_thread.astype(np.uint32)
        self._draw(rows, slices)

    def _placed(self, rows: Array) -> Array:
        rows = rows.take(np.lexsort((rows["depth"], -rows["end"], rows["start"])))
        checked(library().pyittbind_reader_place(self._placer, rows.ctypes.data, len(rows)))
        return rows

    def _draw(self, rows: Array, taken_from: Slices) -> None:
        if len(rows):
            rows["lane"] = translated(paired(rows["band"], rows["lane"]), self._lanes.__getitem__)
            self._canvas.draw(taken_from._replace(rows=rows))

    def _declare(self, key: int) -> int:
        band_number, index = divmod(key, 1 << 32)
        band = self.bands.keys[band_number]
        if index:
            self.first_lane(band)
        return self._canvas.lane(band, index)


def _with_distinct_starts(slices: Array) -> Array:
    """Delays each slice that was clipped to the window's start, by 1 ns for each level of depth.

    These slices are written children first. If they kept the same start, a viewer would take the
    child for the outer one.
    """
    clipped = np.flatnonzero(slices["flags"] & layouts.CLIPPED)
    later = slices["start"][clipped] + slices["depth"][clipped]
    slices["start"][clipped] = np.minimum(later, slices["end"][clipped])
    return slices
