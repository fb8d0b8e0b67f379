"""Histograms, each of which is a list of x values and a list of y values."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.arguments import Arguments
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
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array, columns, translated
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
        if not len(rows := KIND.rows(batch)):
            return
        _, groups = KIND.by_name(batch, rows)
        lasts = KIND.decoded(batch, rows.take(groups.lasts(rows["shown"])))
        for histogram, count in zip(lasts, groups.counts(), strict=True):
            self._update(histogram, count)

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
        if len(rows := KIND.rows(batch)):
            self.drawing.notes("Histograms", rows, KIND.names(batch, rows), _lists(batch, rows))


def _lists(batch: Batch, rows: Array) -> Arguments:
    """Points to the x and y that `values.histogram` would decode."""
    starts, lengths = rows["data"].astype(np.int64), rows["length"].astype(np.int64)
    most = np.minimum(rows["count"], rows["length"]).astype(np.int64)
    x_types, x_sizes, x_counts = _numbers_in(rows["value"], lengths, most)
    y_types, y_sizes, y_counts = _numbers_in(rows["type"], lengths - x_counts * x_sizes, most)
    arguments = Arguments()
    given, counted = np.flatnonzero(x_counts), np.flatnonzero(x_counts == 0)
    x_lengths = np.minimum(x_counts, y_counts) * x_sizes
    arguments.add_stored(given, "x", x_types[given], starts[given], x_lengths[given], batch.data)
    from_zero = np.arange(y_counts[counted].max(initial=0), dtype=np.int64).tobytes()
    list_type = layouts.S64 + layouts.ArgumentType.LIST
    arguments.add_stored(counted, "x", list_type, 0, 8 * y_counts[counted], from_zero)
    y_places = (starts + x_counts * x_sizes, y_counts * y_sizes)
    arguments.add_stored(np.arange(len(rows)), "y", y_types, *y_places, batch.data)
    return arguments


def _numbers_in(types: Array, lengths: Array, most: Array) -> tuple[Array, Array, Array]:
    """Returns each list's type as an argument, the size of its numbers, and how many there are."""
    sizes = translated(types, lambda one: struct.calcsize(layouts.NUMBER_CODES.get(one, "")))
    counts = np.where(sizes, np.minimum(lengths // np.maximum(sizes, 1), most), 0)
    return np.where(sizes, types, layouts.U64) + int(layouts.ArgumentType.LIST), sizes, counts


KIND: EventKind[Histogram] = EventKind(25, Histogram, _decode, [_Histograms], _Drawer)
