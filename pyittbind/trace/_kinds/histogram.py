"""Histograms, each of which is a list of x values and a list of y values."""

from collections.abc import Iterator
from typing import Any

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.base import (
    NAME_COLUMNS,
    Drawer,
    EventKind,
    FormatCell,
    Row,
    Section,
    largest_first,
    zeroed_rows,
)
from pyittbind.trace._read import values
from pyittbind.trace._read.arrays import Array, columns
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import (
    Histogram,
)

_BUCKETS_SHOWN = 100


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    shapes = zip(columns(rows, "value type count"), batch.data_of(rows), strict=True)
    pairs = (values.histogram(x, y, count, data) for (x, y, count), data in shapes)
    x, y = zip(*pairs, strict=True)
    return fields.common(batch, rows, x, y)


class _Histograms(Section):
    key, title = "histograms", "Histograms"
    columns = NAME_COLUMNS | {"count": "Count", "buckets": "Latest"}
    text_columns = (*NAME_COLUMNS, "buckets")

    def __init__(self) -> None:
        self._rows = zeroed_rows("count")
        self._latest: dict[tuple[str, str], Histogram] = {}

    def add(self, batch: Batch) -> None:
        for histogram in KIND.events(batch):
            self._update(histogram, 1)

    def merge(self, later: "_Histograms") -> None:
        for key, histogram in later._latest.items():
            self._update(histogram, later._rows[key]["count"])

    def _update(self, histogram: Histogram, count: int) -> None:
        key = (histogram.domain, histogram.name)
        self._rows[key]["count"] += count
        if histogram.time_ns >= self._latest.get(key, histogram).time_ns:
            self._latest[key] = histogram

    def rows(self) -> list[Row]:
        for key, latest in self._latest.items():
            self._rows[key].update(x=json_safe(latest.x), y=json_safe(latest.y))
        return largest_first(self._rows, "count")

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        def buckets(row: Row) -> str:
            pairs = zip(row["x"][:_BUCKETS_SHOWN], row["y"], strict=False)
            return ", ".join(f"{format_cell('x', x)}: {format_cell('y', y)}" for x, y in pairs)

        return [row | {"buckets": buckets(row)} for row in rows]


class _Drawer(Drawer):
    def add(self, batch: Batch) -> None:
        for histogram in KIND.events(batch):
            self.drawing.note("Histograms", histogram, {"x": histogram.x, "y": histogram.y})


KIND: EventKind[Histogram] = EventKind(25, Histogram, _decode, [_Histograms], _Drawer)
