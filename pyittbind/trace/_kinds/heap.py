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
    largest_first,
    zeroed_rows,
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict, columns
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
        self._live_and_peak: dict[tuple[ProcessRecording, tuple[str, str]], tuple[int, int]] = {}

    def add(self, batch: Batch) -> None:
        if not len(rows := KIND.rows(batch)):
            return
        recording, use = batch.scan.recording, self._live_and_peak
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
            _, earlier_peak = use.get((recording, key), (0, 0))
            use[recording, key] = (live, max(earlier_peak, peak))

    def rows(self) -> list[Row]:
        for (_, key), (live, peak) in self._live_and_peak.items():
            self._rows[key]["live_bytes"] += live
            self._rows[key]["peak_bytes"] += peak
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
        self._use: dict[ProcessRecording, dict[int, MemoryUse]] = {}

    def add(self, batch: Batch) -> None:
        use = self._use.setdefault(batch.scan.recording, {})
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

    def rows(self) -> list[Row]:
        figures = MemoryUse._fields[1:]
        rows: LazyDict[tuple[str, ...], Row] = LazyDict(
            lambda path: {"path": list(path)} | dict.fromkeys(figures, 0)
        )
        for recording, by_index in self._use.items():
            paths = _named_paths(recording)
            named = [use._replace(path=paths.get(index, ())) for index, use in by_index.items()]
            for use in named + recording.stored_memory():
                for figure in figures:
                    rows[use.path][figure] += getattr(use, figure)
        return largest_first(rows, "peak_bytes")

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
