"""Assigns each slice to a lane of its band, so that slices in a lane overlap only by nesting."""

from collections.abc import Iterator
from typing import Generic

import numpy as np

from pyittbind.trace._export.canvas import Band, Canvas, Extra
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict, Numbering, paired, translated
from pyittbind.trace._read.library import Handle, checked, library

# At most this many slices are held in memory to be sorted and placed together.
_SLICES_AT_ONCE = 200_000
# A slice with arguments or a stack takes about as much memory as this many plain ones.
_EXTRA_WEIGHT = 8


class Layout(Generic[Extra]):
    """Places the slices of one process.

    If there are few, they are all sorted and then fitted into as few lanes as possible. If there
    are too many for that, a thread's regular tasks, which are known to nest, go straight to its
    first lane. Only the irregular slices are then fitted, into the other lanes.
    """

    def __init__(self, canvas: Canvas[Extra], lane_numbers: Iterator[int]) -> None:
        self.bands: Numbering[Band] = Numbering()
        self._canvas, self._lane_numbers = canvas, lane_numbers
        self._lanes = LazyDict(self._declare)
        self._placer = Handle(
            library().pyittbind_reader_open_timeline(), library().pyittbind_reader_close_timeline
        )
        self._pending: list[Array] = []
        self._pending_count = 0
        self._extras = [canvas.extra({}, ())]
        self._is_large = False

    def first_lane(self, band: Band) -> int:
        return self._lanes[self.bands(band) << 32]

    def keep(self, extra: Extra) -> int:
        """Stores `extra` for a slice in the next call of `add`, and returns its number."""
        self._extras.append(extra)
        return len(self._extras) - 1

    def add(self, slices: Array) -> None:
        # Perfetto's clock has no negative times.
        np.maximum(slices["start"], 0, out=slices["start"])
        np.maximum(slices["end"], 0, out=slices["end"])
        if self._is_large and not self._pending and not (slices["flags"] & layouts.IRREGULAR).any():
            self._draw(_with_distinct_starts(slices))
            del self._extras[1:]
            return
        self._pending.append(slices)
        self._pending_count += len(slices)
        if self._pending_count + _EXTRA_WEIGHT * len(self._extras) > _SLICES_AT_ONCE:
            self._is_large = True
            self.flush()

    def flush(self) -> None:
        if not self._pending_count:
            return
        slices = np.concatenate(self._pending)
        self._pending, self._pending_count = [], 0
        if self._is_large:
            irregular = slices["flags"] & layouts.IRREGULAR != 0
            self._draw(_with_distinct_starts(slices[~irregular]))
            slices = self._placed(slices[irregular])
            # A thread's first lane is reserved for its regular tasks.
            slices["lane"] += translated(
                slices["band"], lambda band: self.bands.keys[band].kind == "thread"
            ).astype(np.uint32)
            self._draw(slices)
        else:
            self._draw(self._placed(slices))
        del self._extras[1:]

    def _placed(self, slices: Array) -> Array:
        slices = slices[np.lexsort((slices["depth"], -slices["end"], slices["start"]))]
        checked(library().pyittbind_reader_place(self._placer, slices.ctypes.data, len(slices)))
        return slices

    def _draw(self, slices: Array) -> None:
        if len(slices):
            keys = paired(slices["band"], slices["lane"])
            slices["lane"] = translated(keys, self._lanes.__getitem__)
            self._canvas.slices(slices, self._extras)

    def _declare(self, key: int) -> int:
        band_number, index = divmod(key, 1 << 32)
        band = self.bands.keys[band_number]
        if index:
            self.first_lane(band)
        lane = next(self._lane_numbers)
        self._canvas.lane(lane, band, index)
        return lane


def _with_distinct_starts(slices: Array) -> Array:
    """Delays each slice that was clipped to the window's start, by 1 ns for each level of depth.

    These slices are written children first. If they kept the same start, a viewer would take the
    child for the outer one.
    """
    clipped = np.flatnonzero(slices["flags"] & layouts.CLIPPED)
    later = slices["start"][clipped] + slices["depth"][clipped]
    slices["start"][clipped] = np.minimum(later, slices["end"][clipped])
    return slices
