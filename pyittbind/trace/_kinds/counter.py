"""Counters, whose every new value is a sample."""

from collections import defaultdict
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
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import (
    CounterSample,
    Track,
)

# A counter's domain, name and track.
_Series = tuple[str, str, Track | None]


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    bits = rows["value"]
    numbers = bits.astype(object)
    for number_type, code in ((layouts.S64, "i8"), (layouts.DOUBLE, "f8")):
        chosen = rows["type"] == number_type
        numbers[chosen] = bits[chosen].view(code)
    return fields.common(batch, rows, numbers.tolist(), fields.stacks(batch, rows))


class _Kind(EventKind[CounterSample]):
    def rows_and_events(self, batch: Batch) -> tuple[Array, list[CounterSample]]:
        rows, samples = super().rows_and_events(batch)
        for position in rows["track"].nonzero()[0].tolist():
            samples[position].track = batch.scan.recording.tracks[int(rows["track"][position])]
        return rows, samples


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
        samples = defaultdict(list)
        for sample in KIND.events(batch):
            samples[sample.domain, sample.name, sample.track].append(sample)
        for key, series in samples.items():
            row = self._rows[key]
            numbers = [sample.value for sample in series]
            if row["count"]:
                numbers += (row["min"], row["max"])
            # Leave NaN out of the minimum and maximum, unless the counter has no other value.
            ordered = [number for number in numbers if number == number] or numbers
            row.update(count=row["count"] + len(series), min=min(ordered), max=max(ordered))
            last = max(reversed(series), key=lambda sample: sample.time_ns)
            if last.time_ns >= self._last_times.get(key, last.time_ns):
                self._last_times[key], row["last"] = last.time_ns, last.value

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
        draw = self.drawing.graph
        for sample in KIND.events(batch):
            name = (
                _on_track(sample.name, _track_name(sample.track)) if sample.track else sample.name
            )
            draw((sample.domain, name, False), sample.time_ns, sample.value, sample.stack)


KIND: EventKind[CounterSample] = _Kind(22, CounterSample, _decode, [_Counters], _Drawer)
