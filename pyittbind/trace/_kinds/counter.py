"""Counters, whose every new value is a sample."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._kinds.base import (
    NAME_COLUMNS,
    Drawer,
    EventKind,
    Row,
    Section,
    largest_first,
    zeroed_rows,
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import (
    CounterSample,
)


def _types(rows: Array) -> Array:
    types = rows["type"]
    return np.where((types == layouts.S64) | (types == layouts.DOUBLE), types, layouts.U64)


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    bits = rows["value"]
    numbers = bits.astype(object)
    for number_type, code in ((layouts.S64, "i8"), (layouts.DOUBLE, "f8")):
        chosen = rows["type"] == number_type
        numbers[chosen] = bits[chosen].view(code)
    return fields.common(batch, rows, numbers.tolist(), fields.stacks(batch, rows))


def _quiet(numbers: Array) -> Array:
    """Replaces each NaN with the ordinary one, since `np.fmin` skips no other."""
    return np.where(np.isnan(numbers), np.nan, numbers) if numbers.dtype.kind == "f" else numbers


class _Counters(Section):
    key, title = "counters", "Counters"
    columns = NAME_COLUMNS | {"count": "Samples", "min": "Min", "max": "Max", "last": "Last"}

    def __init__(self) -> None:
        self._rows = zeroed_rows("count", "min", "max", "last")
        self._last_times: dict[tuple[str, str], int] = {}

    def add(self, batch: Batch) -> None:
        if not len(rows := KIND.rows(batch)):
            return
        types, bits = _types(rows), rows["value"].copy()
        keys, groups = KIND.by_name(batch, rows, types)
        lasts = KIND.decoded(batch, rows.take(groups.lasts(rows["shown"])))
        group_types = types[groups.firsts].tolist()
        # The bits of every group are read as each type that occurs, and its own is picked below.
        extremes = {
            one: [
                groups.reduced(pick, _quiet(bits.view(layouts.NUMBER_CODES[one])))
                for pick in (np.fmin, np.fmax)
            ]
            for one in set(group_types)
        }
        for group, (key, count, last) in enumerate(zip(keys, groups.counts(), lasts, strict=True)):
            row = self._rows[key]
            numbers = [extreme[group] for extreme in extremes[group_types[group]]]
            if row["count"]:
                numbers += (row["min"], row["max"])
            # Leave NaN out of the minimum and maximum, unless the counter has no other value.
            ordered = [number for number in numbers if number == number] or numbers
            row.update(count=row["count"] + count, min=min(ordered), max=max(ordered))
            if last.time_ns >= self._last_times.get(key, last.time_ns):
                self._last_times[key], row["last"] = last.time_ns, last.value

    def rows(self) -> list[Row]:
        return [json_safe(row) for row in largest_first(self._rows, "count")]


class _Drawer(Drawer):
    order = 1

    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            arguments, owners = Arguments(), np.arange(len(rows))
            arguments.add_numbers(owners, "value", _types(rows), rows["value"])
            fields.add_stacks(arguments, batch, owners, rows)
            self.drawing.graphs(rows, KIND.names(batch, rows), arguments)


KIND: EventKind[CounterSample] = EventKind(22, CounterSample, _decode, [_Counters], _Drawer)
