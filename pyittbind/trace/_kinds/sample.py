"""Samples: where a thread was in its Python code, and for how long.

The native reader has put each one's duration into its `count`, and its stack is its `index`.
"""

import collections
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np

from pyittbind.trace._kinds.base import Drawer, Drawing, EventKind, FormatCell, Row, Section
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, columns, looked_up
from pyittbind.trace._read.grouping import Groups, Texts
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.stacks import Frame, Function, Stacks, short_path
from pyittbind.trace.events import Sample

# A sample's `bytes` has a bit for each of these that was being watched, from the lowest up.
WATCHER_DOMAINS = ("python.gc", "python.gil", "python.asyncio")

_TIME_COLUMNS = {"self_ns": "Self", "total_ns": "Total"}
_STATE_COLUMNS = {"running_ns": "Running", "gil_wait_ns": "GIL wait", "blocked_ns": "Blocked"}
_STATE_NOTES = {"running": "", "gil_wait": ", waiting for the GIL", "blocked": ", blocked"}
_INTERVAL = np.dtype([("start", "i8"), ("end", "i8"), ("tid", "u4"), ("depth", "u4")])


class _Kind(EventKind[Sample]):
    def _selected(self, batch: Batch, rows: Array) -> Array:
        # The scan has kept only the samples that lie within the selected tasks.
        return np.ones(len(rows), np.bool_)


def _understands(rows: Array) -> Array:
    known: Array = rows["type"] < len(layouts.THREAD_STATES)
    return known


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    recording = batch.scan.recording
    stacks = {
        stack: tuple(map(str, recording.stacks.frames(stack)))
        for stack in set(rows["index"].tolist())
    }
    return zip(
        rows["shown"].tolist(),
        rows["count"].tolist(),
        repeat(recording.process.pid),
        rows["tid"].tolist(),
        looked_up(layouts.THREAD_STATES, rows["type"]),
        looked_up(stacks, rows["index"]),
        strict=False,
    )


class StackTimes:
    """Adds up one recording's samples by their thread, state and stack."""

    def __init__(self, *, by_thread: bool = False) -> None:
        self._by_thread = by_thread
        self._times: collections.Counter[tuple[int, ...]] = collections.Counter()
        self._stacks = Stacks()

    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            self._stacks = batch.scan.recording.stacks
            groups = Groups(rows["tid"] * self._by_thread, rows["type"], rows["index"])
            self._times.update(dict(zip(groups, groups.sums(rows["count"]), strict=True)))

    def take(self) -> Iterator[tuple[int, str, list[Frame], int]]:
        """Yields each tid, state, frames and time, and then lets go of the recording."""
        for (tid, state, stack), time in self._times.items():
            yield tid, layouts.THREAD_STATES[state], self._stacks.frames(stack), time
        self._times, self._stacks = collections.Counter(), Stacks()


class _SampledSection(Section):
    """A row has some figures, and a time for each of its parts, of which it shows the largest."""

    text_columns = ("function", "place", "calls")

    def __init__(self) -> None:
        self._times = StackTimes()
        self._figures: dict[Any, collections.Counter[str]] = {}
        self._parts: dict[Any, collections.Counter[Any]] = {}

    def add(self, batch: Batch) -> None:
        self._times.add(batch)

    def end_scan(self) -> None:
        for _, state, frames, time in self._times.take():
            self._count(frames, f"{state}_ns", time)

    def _count(self, frames: list[Frame], state: str, time: int) -> None:
        raise NotImplementedError

    def _row(self, key: Any) -> tuple[collections.Counter[str], collections.Counter[Any]]:
        if key not in self._figures:
            self._figures[key], self._parts[key] = collections.Counter(), collections.Counter()
        return self._figures[key], self._parts[key]

    def merge(self, later: "_SampledSection") -> None:
        for key, their_figures in later._figures.items():
            figures, parts = self._row(key)
            figures.update(their_figures)
            parts.update(later._parts[key])

    def _each(self) -> Iterator[tuple[Any, int, Any, Row]]:
        """Yields each row's key, its time, its largest part, and its time in each state."""
        for key, figures in self._figures.items():
            states = {state: figures[state] for state in _STATE_COLUMNS}
            parts = self._parts[key]
            yield key, sum(states.values()), max(sorted(parts), key=parts.__getitem__), states

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        return [
            row
            | {"place": f"{short_path(row['file'])}:{row['line']}" if row["file"] else ""}
            | {state: row[state] or None for state in _STATE_COLUMNS}
            for row in rows
        ]


class _Lines(_SampledSection):
    """Gives each sample to the innermost line of the program's own, which its author can change."""

    key, title = "lines", "The program's own lines, by sampled time"
    columns = {"function": "Function", "place": "Line", "sampled_ns": "Time"} | _STATE_COLUMNS
    columns |= {"calls": "Mostly in"}
    spare_columns = (*reversed(_STATE_COLUMNS), "calls")

    def _count(self, frames: list[Frame], state: str, time: int) -> None:
        own = next((at for at, frame in enumerate(frames) if not frame.function.is_library), None)
        if own is not None:
            figures, callees = self._row(frames[own])
            figures[state] += time
            callees[_called(frames[own - 1].function) if own else ""] += time

    def rows(self) -> list[Row]:
        rows = [
            {"function": function.name, "file": function.file, "line": line, "sampled_ns": time}
            | states
            | {"calls": callee or None}
            for (function, line), time, callee, states in self._each()
        ]
        return sorted(rows, key=lambda row: (-row["sampled_ns"], row["file"], row["line"]))


def _called(function: Function) -> str:
    return "import" if function.file.startswith("<frozen importlib") else function.name


class _Functions(_SampledSection):
    key, title = "samples", "Functions, by sampled time"
    columns = {"function": "Function", "place": "Busiest line"} | _TIME_COLUMNS | _STATE_COLUMNS
    spare_columns = tuple(reversed(_STATE_COLUMNS))

    def _count(self, frames: list[Frame], state: str, time: int) -> None:
        self._row(frames[0].function)[0][state] += time
        # A recursive function counts once, at its innermost line.
        lines: dict[Function, int] = dict(reversed(frames))
        for function, line in lines.items():
            figures, line_times = self._row(function)
            figures["total_ns"] += time
            line_times[line] += time

    def rows(self) -> list[Row]:
        rows = [
            {"function": function.name, "file": function.file, "line": line, "self_ns": time}
            | {"total_ns": self._figures[function]["total_ns"]}
            | states
            for function, time, line, states in self._each()
        ]
        return sorted(rows, key=lambda r: (-r["self_ns"], -r["total_ns"], r["file"], r["line"]))


class _OpenSlices:
    """The slices that one thread's latest sample lies in, outermost first."""

    def __init__(self) -> None:
        # Each has what tells it from a neighbour, its name, its category and its start.
        self.slices: list[tuple[object, str, str, int]] = []
        self.end = 0


class _Drawer(Drawer):
    """Draws a slice for each run of samples in one function, and under the innermost its line."""

    def __init__(self, drawing: Drawing) -> None:
        super().__init__(drawing)
        self._threads: dict[int, _OpenSlices] = collections.defaultdict(_OpenSlices)
        self._closed: list[tuple[tuple[int, int, int, int], str, str]] = []

    def add(self, batch: Batch) -> None:
        if not len(rows := KIND.rows(batch)):
            return
        stacks = {
            one: batch.scan.recording.stacks.frames(one) for one in set(rows["index"].tolist())
        }
        for tid, start, duration, state, stack in columns(rows, "tid shown count type index"):
            self._add_sample(tid, start, stacks[stack], layouts.THREAD_STATES[state])
            self._threads[tid].end = start + duration
        self._draw_closed()
        labels = {stack: list(map(str, reversed(frames))) for stack, frames in stacks.items()}
        self.drawing.flame_graph(rows, labels)

    def _add_sample(self, tid: int, start: int, frames: list[Frame], state: str) -> None:
        thread = self._threads[tid]
        place = frames[0].place + _STATE_NOTES[state]
        wanted: list[tuple[object, str, str]] = [
            (function, function.name, function.file) for function, _ in reversed(frames)
        ]
        wanted.append((place, place, frames[0].function.file))
        shared = 0
        if thread.end == start:
            for old, new in zip(thread.slices, wanted, strict=False):
                if old[0] != new[0]:
                    break
                shared += 1
        self._close(tid, shared)
        thread.slices += [(*new, start) for new in wanted[shared:]]

    def _close(self, tid: int, kept: int) -> None:
        thread, shortest = self._threads[tid], self.drawing.source.selection.min_duration_ns
        while len(thread.slices) > kept:
            _, name, category, start = thread.slices.pop()
            if thread.end - start >= max(shortest, 1):
                self._closed.append(((start, thread.end, tid, len(thread.slices)), name, category))

    def _draw_closed(self) -> None:
        if self._closed:
            rows, names, categories = zip(*self._closed, strict=True)
            self._closed = []
            intervals = np.array(list(rows), _INTERVAL)
            self.drawing.stacks(intervals, Texts.listed(names), Texts.listed(categories))

    def finish(self) -> None:
        for tid in self._threads:
            self._close(tid, 0)
        self._draw_closed()


KIND: EventKind[Sample] = _Kind(
    layouts.RecordKind.SAMPLE,
    Sample,
    _decode,
    [_Lines, _Functions],
    _Drawer,
    understands=_understands,
    timeline_work=20,
)
