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
    FormatCell,
    Row,
    Section,
    largest_first,
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.grouping import Groups, Texts
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import (
    CounterSample,
    Track,
)

# A counter's domain, name and track.
_Series = tuple[str, str, Track | None]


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


class _Kind(EventKind[CounterSample]):
    def decoded(self, batch: Batch, rows: Array) -> list[CounterSample]:
        samples = super().decoded(batch, rows)
        for position in rows["track"].nonzero()[0].tolist():
            samples[position].track = batch.scan.recording.tracks[int(rows["track"][position])]
        return samples


def _track_name(track: Track) -> str:
    return track.name if track.group is None else f"{track.group} / {track.name}"


def _on_track(name: str, track_name: str | None) -> str:
    return name if track_name is None else f"{name} [{track_name}]"


def _new_row(series: _Series) -> Row:
    domain, name, _ = series
    return {"domain": domain, "name": name, "count": 0, "min": 0, "max": 0, "last": 0}


class _Counters(Section):
    key, title = "counters", "Counters"
    columns = NAME_COLUMNS | {"count": "Samples", "min": "Min", "max": "Max", "last": "Last"}

    def __init__(self) -> None:
        self._rows = LazyDict(_new_row)
        self._last_times: dict[_Series, int] = {}

    def add(self, batch: Batch) -> None:
        if not len(rows := KIND.rows(batch)):
            return
        types, bits = _types(rows), rows["value"].copy()
        groups = Groups(rows["domain"], rows["name"], rows["track"], types)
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
        for group, (count, last) in enumerate(zip(groups.counts(), lasts, strict=True)):
            key = (last.domain, last.name, last.track)
            numbers = [extreme[group] for extreme in extremes[group_types[group]]]
            self._update(key, count, numbers, last.time_ns, last.value)

    def merge(self, later: "_Counters") -> None:
        for key, row in later._rows.items():
            extremes = [row["min"], row["max"]]
            self._update(key, row["count"], extremes, later._last_times[key], row["last"])

    def _update(self, key: Any, count: int, numbers: list[Any], time: int, last: Any) -> None:
        row = self._rows[key]
        if row["count"]:
            numbers += (row["min"], row["max"])
        # Leave NaN out of the minimum and maximum, unless the counter has no other value.
        ordered = [number for number in numbers if number == number] or numbers
        row.update(count=row["count"] + count, min=min(ordered), max=max(ordered))
        if time >= self._last_times.get(key, time):
            self._last_times[key], row["last"] = time, last

    def rows(self) -> list[Row]:
        if any(track for _, _, track in self._rows):
            for (_, _, track), row in self._rows.items():
                row["track"] = track and _track_name(track)
        return [json_safe(row) for row in largest_first(self._rows, "count")]

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        return [row | {"name": _on_track(row["name"], row.get("track"))} for row in rows]


class _Drawer(Drawer):
    order = 1

    def add(self, batch: Batch) -> None:
        def title(name: int, track_number: int) -> str:
            recording = batch.scan.recording
            track = recording.tracks[track_number]
            return _on_track(recording.names[name], _track_name(track) if track else None)

        if len(rows := KIND.rows(batch)):
            arguments, owners = Arguments(), np.arange(len(rows))
            arguments.add_numbers(owners, "value", _types(rows), rows["value"])
            fields.add_stacks(arguments, batch, owners, rows)
            self.drawing.graphs(rows, Texts.of(title, rows["name"], rows["track"]), arguments)


KIND: EventKind[CounterSample] = _Kind(22, CounterSample, _decode, [_Counters], _Drawer)
