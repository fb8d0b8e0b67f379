"""Metadata: a key and a value.

Metadata on a task is shown among that task's arguments, which task.py decodes. The section and
the drawer here handle only the metadata that is on no task.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyittbind.trace._kinds import fields, marker
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._kinds.base import (
    Drawer,
    EventKind,
    Row,
    Section,
    zeroed_rows,
)
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.grouping import latest
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.sea import PROCESS_NAME_KEY
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import (
    Metadata,
)

_MARKER_SCOPE = next(number for number, name in layouts.SCOPES.items() if name == "marker")


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    keys = fields.metadata_keys(batch, rows).each()
    decoded = map(values.metadata, rows["type"].tolist(), batch.data_of(rows))
    return fields.common(batch, rows, decoded, fields.scopes(rows["value"]), names=keys)


def _on_no_task(batch: Batch) -> Array:
    rows = KIND.rows(batch, batch.records["flags"] & layouts.ON_TASK_OR_SPAN == 0)
    if not len(rows):
        return rows
    # SEA stores the name of the process as metadata. It is shown as the process's command instead.
    return rows.compress(KIND.names(batch, rows).numbered(lambda key: key != PROCESS_NAME_KEY))


class _Metadata(Section):
    key = "metadata"

    def __init__(self) -> None:
        self._rows = zeroed_rows("count", keys=("domain", "key"))

    def add(self, batch: Batch) -> None:
        if not len(rows := _on_no_task(batch)):
            return
        keys, groups = KIND.by_name(batch, rows)
        lasts = KIND.decoded(batch, rows.take(groups.lasts()))
        for key, count, last in zip(keys, groups.counts(), lasts, strict=True):
            row = self._rows[key]
            row.update(count=row["count"] + count, scope=last.scope, last=last.value)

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
        if not len(rows := _on_no_task(batch)):
            return
        if len(rows := rows.compress(~self._give_to_markers(batch, rows))):
            arguments = Arguments()
            arguments.add_metadata(np.arange(len(rows)), "value", rows, batch.data)
            self.drawing.notes("Values", rows, KIND.names(batch, rows), arguments)

    def _give_to_markers(self, batch: Batch, rows: Array) -> Array:
        """Returns a mask of the rows that a marker has taken."""
        taken: Array = rows["value"] == _MARKER_SCOPE
        if not taken.any() or not len(markers := marker.KIND.rows(batch)):
            return np.zeros(len(rows), bool)
        owners = latest([markers["tid"]], markers["shown"], [rows["tid"]], rows["shown"])
        taken &= (owners >= 0) & (markers["shown"][owners] <= rows["shown"])
        rows = rows.compress(taken)
        keys = KIND.names(batch, rows)
        self.drawing.marker_arguments.add_metadata(owners[taken], keys, rows, batch.data)
        return taken


KIND: EventKind[Metadata] = EventKind(
    layouts.RecordKind.METADATA, Metadata, _decode, [_Metadata], _Drawer, names=fields.metadata_keys
)
