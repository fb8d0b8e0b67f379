"""Gives slices their lanes, so that in each lane they nest."""

from collections.abc import Iterator
from typing import Generic

import numpy as np

from pyittbind.trace import _layouts as native
from pyittbind.trace._export.canvas import Canvas, Extra, Row
from pyittbind.trace._native import Handle, Rows, checked, library, paired, translated
from pyittbind.trace._recording import Table
from pyittbind.trace._task_totals import Numbering

# This many slices are laid out together.
_SLICES_AT_ONCE = 200_000
# One with arguments or a stack takes the memory of about this many.
_EXTRA_WEIGHT = 8


class Layout(Generic[Extra]):
    """Of one process.

    If it has few slices, they are sorted and fitted together. Otherwise a thread's ordinary tasks,
    which are known to nest, keep its first lane to themselves.
    """

    def __init__(self, canvas: Canvas[Extra], lane_numbers: Iterator[int]) -> None:
        self.rows: Numbering[Row] = Numbering()
        self._canvas, self._lane_numbers = canvas, lane_numbers
        self._lanes = Table(self._declare)
        self._placer = Handle(
            library().pyittbind_reader_open_timeline(), library().pyittbind_reader_close_timeline
        )
        self._pending: list[Rows] = []
        self._pending_count = 0
        self._extras = [canvas.extra({}, ())]
        self._is_large = False

    def first_lane(self, row: Row) -> int:
        return self._lanes[self.rows(row) << 32]

    def keep(self, extra: Extra) -> int:
        """The number for a slice that comes with the next call of `add`."""
        self._extras.append(extra)
        return len(self._extras) - 1

    def add(self, slices: Rows) -> None:
        # Perfetto's clock has no negative times.
        np.maximum(slices["start"], 0, out=slices["start"])
        np.maximum(slices["end"], 0, out=slices["end"])
        if self._is_large and not self._pending and not (slices["flags"] & native.IRREGULAR).any():
            self._draw(_untied(slices))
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
            irregular = slices["flags"] & native.IRREGULAR != 0
            self._draw(_untied(slices[~irregular]))
            slices = self._placed(slices[irregular])
            slices["lane"] += translated(
                slices["row"], lambda row: self.rows.keys[row].kind == "thread"
            ).astype(np.uint32)
            self._draw(slices)
        else:
            self._draw(self._placed(slices))
        del self._extras[1:]

    def _placed(self, slices: Rows) -> Rows:
        slices = slices[np.lexsort((slices["depth"], -slices["end"], slices["start"]))]
        checked(library().pyittbind_reader_place(self._placer, slices.ctypes.data, len(slices)))
        return slices

    def _draw(self, slices: Rows) -> None:
        if len(slices):
            keys = paired(slices["row"], slices["lane"])
            slices["lane"] = translated(keys, self._lanes.__getitem__)
            self._canvas.slices(slices, self._extras)

    def _declare(self, key: int) -> int:
        row_number, index = divmod(key, 1 << 32)
        row = self.rows.keys[row_number]
        if index:
            self.first_lane(row)
        lane = next(self._lane_numbers)
        self._canvas.lane(lane, row, index)
        return lane


def _untied(slices: Rows) -> Rows:
    """A parent is drawn after its children, so those cut to one start go a nanosecond apart."""
    clipped = np.flatnonzero(slices["flags"] & native.CLIPPED)
    later = slices["start"][clipped] + slices["depth"][clipped]
    slices["start"][clipped] = np.minimum(later, slices["end"][clipped])
    return slices
