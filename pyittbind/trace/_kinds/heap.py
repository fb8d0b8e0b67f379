"""Heap blocks that are allocated and freed, totalled by function and by task."""

from collections.abc import Iterator
from typing import Any

import numpy as np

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
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict, columns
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
        recording, use = batch.scan.recording, self._live_and_peak
        for block in KIND.events(batch):
            key = (block.domain, block.name)
            row = self._rows[key]
            if block.action == "allocate":
                row["allocations"] += 1
                row["allocated_bytes"] += block.size
            else:
                row["frees"] += 1
            _, peak = use.get((recording, key), (0, 0))
            use[recording, key] = (block.bytes_in_use, max(peak, block.bytes_in_use))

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
        with_path = batch._replace(records=batch.records[np.flatnonzero(batch.records["index"])])
        rows, _ = KIND.rows_and_events(with_path)
        for index, blocks, size in columns(rows, "index count path_bytes"):
            *_, peak_blocks, peak_bytes = use.get(index) or MemoryUse((), 0, 0, 0, 0)
            use[index] = MemoryUse(
                (), blocks, size, max(peak_blocks, blocks), max(peak_bytes, size)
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
        draw = self.drawing.graph
        for block in KIND.events(batch):
            series = (block.domain, f"{block.name}: bytes in use", True)
            draw(series, block.time_ns, block.bytes_in_use, ())


KIND: EventKind[Allocation] = EventKind(27, Allocation, _decode, [_Heap, _Memory], _Drawer)
