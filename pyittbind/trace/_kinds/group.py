"""Task groups. A task belongs to the group whose id it gives as its parent."""

from collections.abc import Iterator
from typing import Any

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._kinds.base import (
    NAME_COLUMNS,
    Drawer,
    EventKind,
    FormatCell,
    Row,
    Section,
    add_rows,
    largest_first,
    zeroed_rows,
)
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.grouping import Groups
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import (
    TaskGroup,
)


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    return fields.common(
        batch, rows, fields.ids(rows, "id1 id2"), fields.ids(rows, "other1 other2")
    )


class _Groups(Section):
    key, title = "groups", "Task groups"
    columns = NAME_COLUMNS | {"count": "Count", "tasks": "Tasks", "total_ns": "Total"}

    def __init__(self) -> None:
        self._rows = zeroed_rows("count", "tasks", "total_ns")

    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            keys, groups = KIND.by_name(batch, rows)
            for key, count in zip(keys, groups.counts(), strict=True):
                self._rows[key]["count"] += count
        if len(members := batch.tasks.compress(batch.tasks["group"] != 0)):
            names, sites = batch.scan.recording.names, batch.scan.sites
            groups = Groups(members["site"], members["group"])
            totals = zip(groups, groups.counts(), groups.sums(members["duration"]), strict=True)
            for (site, name), count, duration in totals:
                row = self._rows[sites[site].domain, names[name]]
                row["tasks"] += count
                row["total_ns"] += duration

    def merge(self, later: "_Groups") -> None:
        add_rows(self._rows, later._rows)

    def rows(self) -> list[Row]:
        return largest_first(self._rows, "total_ns")

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        # TBB creates groups that never get a task, and they would crowd the table.
        return [row for row in rows if row["tasks"]]


class _Drawer(Drawer):
    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            self.drawing.notes("Task groups", rows, KIND.names(batch, rows), Arguments())


KIND: EventKind[TaskGroup] = EventKind(24, TaskGroup, _decode, [_Groups], _Drawer)
