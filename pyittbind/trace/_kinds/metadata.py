"""Metadata: a key and a value.

Metadata on a task is shown among that task's arguments, which task.py decodes. The section and
the drawer here handle only the metadata that is on no task.
"""

from collections.abc import Iterator
from typing import Any

from pyittbind.trace._kinds import fields, marker
from pyittbind.trace._kinds.base import (
    Drawer,
    EventKind,
    Row,
    Section,
    zeroed_rows,
)
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array, looked_up
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.sea import PROCESS_NAME_KEY
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import (
    Marker,
    Metadata,
)


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    types = rows["type"].tolist()
    names = looked_up(batch.scan.recording.names, rows["name"])
    keys = list(map(values.metadata_key, types, names))
    decoded = map(values.metadata, types, batch.data_of(rows))
    return fields.common(batch, rows, decoded, fields.scopes(rows["value"]), names=keys)


def _on_no_task(batch: Batch) -> list[Metadata]:
    if not len(batch.records):
        return []
    records = batch.records[batch.records["flags"] & layouts.ON_TASK_OR_SPAN == 0]
    found = KIND.events(batch._replace(records=records))
    # SEA stores the name of the process as metadata. It is shown as the process's command instead.
    return [metadata for metadata in found if metadata.key != PROCESS_NAME_KEY]


class _Metadata(Section):
    key = "metadata"

    def __init__(self) -> None:
        self._rows = zeroed_rows("count", keys=("domain", "key"))

    def add(self, batch: Batch) -> None:
        for metadata in _on_no_task(batch):
            row = self._rows[metadata.domain, metadata.key]
            row.update(count=row["count"] + 1, scope=metadata.scope, last=metadata.value)

    def merge(self, later: "_Metadata") -> None:
        for key, row in later._rows.items():
            self._rows[key].update(row, count=self._rows[key]["count"] + row["count"])

    def rows(self) -> list[Row]:
        return [json_safe(row) for row in self._rows.values()]


class _Drawer(Drawer):
    # Metadata with the scope "marker" becomes an argument of its thread's latest marker, so this
    # must run before the markers are drawn.
    order = -1

    def add(self, batch: Batch) -> None:
        found = _on_no_task(batch)
        needs_markers = any(metadata.scope == "marker" for metadata in found)
        later = marker.KIND.events(batch)[::-1] if needs_markers else []
        latest: dict[int, Marker] = {}
        for metadata in found:
            while later and later[-1].time_ns <= metadata.time_ns:
                passed = later.pop()
                latest[passed.tid] = passed
            if metadata.scope == "marker" and metadata.tid in latest:
                args = self.drawing.added_args.setdefault(latest[metadata.tid], {})
                args[metadata.key] = metadata.value
            else:
                self.drawing.note("Values", metadata, {"value": metadata.value})


KIND: EventKind[Metadata] = EventKind(
    layouts.RecordKind.METADATA, Metadata, _decode, [_Metadata], _Drawer
)
