"""Heap blocks that are allocated and freed, totalled by function and by task."""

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
    add_rows,
    largest_first,
    zeroed_rows,
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, columns
from pyittbind.trace._read.grouping import Groups, Texts
from pyittbind.trace._read.recording import MAX_PATH_DEPTH, MemoryUse, ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import (
    Allocation,
)


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    sizes = (rows[name].tolist() for name in ("address", "value", "bytes"))
    for action, rest in zip(rows["type"].tolist(), fields.common(batch, rows, *sizes), strict=True):
        yield ("allocate" if action == layouts.HEAP_ALLOCATE else "free", *rest)


class _Heap(Section):
    """A row for each heap function. Its peak is the sum of each process's own peak."""

    key, title = "heap", "Heap"
    columns = (
        NAME_COLUMNS
        | {"allocations": "Allocations", "frees": "Frees"}
        | {"live_bytes": "In use", "peak_bytes": "Peak"}
    )

    def __init__(self) -> None:
        self._rows = zeroed_rows(
            "allocations", "frees", "allocated_bytes", "live_bytes", "peak_bytes"
        )

    def add(self, batch: Batch) -> None:
        if not len(rows := KIND.rows(batch)):
            return
        keys, groups = KIND.by_name(batch, rows)
        allocates = rows["type"] == layouts.HEAP_ALLOCATE
        figures = zip(
            *(keys, groups.counts(), groups.sums(allocates.astype(np.int64))),
            groups.sums(rows["value"] * allocates),
            rows["bytes"][groups.lasts()].tolist(),
            groups.reduced(np.maximum, rows["bytes"]),
            strict=True,
        )
        for key, count, allocations, size, live, peak in figures:
            row = self._rows[key]
            row["allocations"] += allocations
            row["allocated_bytes"] += size
            row["frees"] += count - allocations
            row["live_bytes"], row["peak_bytes"] = live, max(row["peak_bytes"], peak)

    def merge(self, later: "_Heap") -> None:
        add_rows(self._rows, later._rows)

    def rows(self) -> list[Row]:
        return largest_first(self._rows, "peak_bytes")


class _Memory(Section):
    """A row for each path of nested tasks that allocated. It needs the feature `memstat`."""

    key, title = "memory", "Memory by task"
    columns = {"path": "Path", "live_blocks": "Live blocks", "live_bytes": "Live"} | {
        "peak_blocks": "Peak blocks",
        "peak_bytes": "Peak",
    }
    text_columns = ("path",)

    def __init__(self) -> None:
        self._recording: ProcessRecording | None = None
        self._use: dict[int, MemoryUse] = {}
        self._rows: dict[tuple[str, ...], Row] = {}

    def add(self, batch: Batch) -> None:
        self._recording, use = batch.scan.recording, self._use
        if not len(rows := KIND.rows(batch, batch.records["index"] != 0)):
            return
        groups = Groups(rows["index"])
        lasts = columns(rows.take(groups.lasts()), "index count path_bytes")
        peaks = (groups.reduced(np.maximum, rows[name]) for name in ("count", "path_bytes"))
        for (index, blocks, size), most_blocks, most_bytes in zip(lasts, *peaks, strict=True):
            *_, peak_blocks, peak_bytes = use.get(index) or MemoryUse((), 0, 0, 0, 0)
            use[index] = MemoryUse(
                (), blocks, size, max(peak_blocks, most_blocks), max(peak_bytes, most_bytes)
            )

    def end_scan(self) -> None:
        if recording := self._recording:
            paths = _named_paths(recording)
            named = [use._replace(path=paths.get(index, ())) for index, use in self._use.items()]
            for use in named + recording.stored_memory():
                add_rows(self._rows, {use.path: use._asdict() | {"path": list(use.path)}})
        self._recording, self._use = None, {}

    def merge(self, later: "_Memory") -> None:
        add_rows(self._rows, later._rows)

    def rows(self) -> list[Row]:
        return largest_first(self._rows, "peak_bytes")

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        return [row | {"path": " > ".join(row["path"]) or "(outside any task)"} for row in rows]


def _named_paths(recording: ProcessRecording) -> dict[int, tuple[str, ...]]:
    """Returns the names of the tasks on each path, outermost first, by the path's number."""
    definitions = recording.memory_paths
    recording.symbols.look_up(path.address for path in definitions.values() if path.address)
    paths: dict[int, tuple[str, ...]] = {}
    for index, (parent, handle, address) in sorted(definitions.items()):
        if index > 1:  # Path 1 means "outside any task", and has no names.
            name = recording.symbols.function(address) if address else recording.names[handle]
            paths[index] = (*paths.get(parent, ()), name)[:MAX_PATH_DEPTH]
    return paths


class _Drawer(Drawer):
    order = 1

    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            functions, positions = KIND.names(batch, rows)
            names = Texts([f"{name}: bytes in use" for name in functions], positions)
            arguments = Arguments()
            arguments.add_numbers(np.arange(len(rows)), "value", layouts.U64, rows["bytes"])
            self.drawing.graphs(rows, names, arguments, shows_bytes=True)


KIND: EventKind[Allocation] = EventKind(27, Allocation, _decode, [_Heap, _Memory], _Drawer)
