"""Sync objects, such as locks and barriers. Their steps are paired into waits and holds."""

from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from pyittbind.trace._kinds.base import (
    Drawer,
    Drawing,
    EventKind,
    FormatCell,
    Row,
    Section,
    add_rows,
    zeroed_rows,
)
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array, columns
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace.events import (
    Sync,
)

# How many holds of one object a thread is remembered to have. Some libraries report acquiring and
# never releasing, which would otherwise use memory without limit.
_MAX_HOLDS = 64


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    """Follows the objects' names from step to step, so it must see each batch exactly once."""
    recording = batch.scan.recording
    # For each address: the object's name, the name of its type, and whether it is a barrier.
    objects: dict[int, tuple[str, str, bool]] = batch.scan.decoder_state.setdefault(KIND.record, {})
    steps = zip(
        columns(rows, "type address name value count shown tid"), batch.data_of(rows), strict=True
    )
    for (number, address, handle, type_handle, attribute, time, tid), data in steps:
        action = layouts.SYNC_ACTIONS[number]
        name, type_name, barrier = objects.get(address, ("", "", False))
        # The creation may be from before the recording, or a ring may have overwritten it. For
        # that reason, every step in a packed file repeats the names.
        if action == "create" or (address not in objects and (handle or type_handle)):
            name, type_name = recording.sync_names(handle, type_handle)
            barrier = attribute == layouts.BARRIER
            objects[address] = (name, type_name, barrier)
        if action == "rename":
            name = values.text(data) or recording.names[handle]
            objects[address] = (name, type_name, barrier)
        elif action == "destroy":
            objects.pop(address, None)
        yield (action, name, time, recording.process.pid, tid, address, type_name, barrier)


def _label(sync: Sync) -> str:
    return sync.name or sync.type or "(unnamed)"


class _Period(NamedTuple):
    kind: Literal["wait", "hold"]
    begin: Sync
    end_ns: int


class _Waits:
    """Pairs the steps in one scan into periods of waiting and of holding."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], Sync] = {}
        self._holding: dict[int, dict[int, list[Sync]]] = {}
        # The addresses that a thread released without having acquired them.
        self._signals: set[int] = set()
        self._last_active: dict[int, int] = {}
        self._window_end = -layouts.NEVER_ENDS

    def add(self, syncs: list[Sync], scan: Scan) -> Iterator[_Period]:
        for sync in syncs:
            if sync.time_ns >= self._window_end:
                # The steps that ended these periods may lie between two selected cuts.
                self._waiting, self._holding = {}, {}
                self._window_end = scan.window_end(sync.time_ns)
            key = (sync.address, sync.tid)
            self._last_active[sync.tid] = sync.time_ns
            if sync.action == "prepare":
                self._waiting.setdefault(key, sync)
            elif sync.action in ("cancel", "acquired"):
                if wait := self._waiting.pop(key, None):
                    yield _Period("wait", wait, sync.time_ns)
                if sync.action == "acquired" and self._is_lock(sync, waited=bool(wait)):
                    held = self._holding.setdefault(sync.address, {}).setdefault(sync.tid, [])
                    held.append(sync)
                    del held[:-_MAX_HOLDS]
            elif sync.action == "releasing":
                if held := self._holding.get(sync.address, {}).get(sync.tid, []):
                    yield _Period("hold", held.pop(), sync.time_ns)
                else:
                    self._signals.add(sync.address)
            elif sync.action != "rename":
                self._holding.pop(sync.address, None)
                self._signals.discard(sync.address)

    def _is_lock(self, sync: Sync, *, waited: bool) -> bool:
        """Tells whether acquiring the object starts a hold.

        It does not for a barrier, nor for a signal: TBB hands over work by releasing an unnamed
        address, which another thread then acquires and never releases.
        """
        is_signal = sync.address in self._signals and not (waited or sync.name or sync.type)
        return not (sync.barrier or is_signal)

    def still_waiting(self) -> list[Sync]:
        """Returns each `prepare` after which its thread did nothing more.

        Some libraries never report the end of a wait, so a missing end alone proves nothing.
        """
        return [one for one in self._waiting.values() if one.time_ns >= self._last_active[one.tid]]

    def note_activity(self, tasks: Array) -> None:
        """Notes when each thread last began or ended a task. Call it after `add`, each batch."""
        if not self._waiting:
            return
        ended_here = tasks["flags"] & (layouts.IRREGULAR | layouts.UNFINISHED) == 0
        tids, positions = np.unique(tasks["tid"], return_inverse=True)
        times = np.zeros(len(tids), np.int64)
        np.maximum.at(times, positions, tasks["start"] + tasks["duration"] * ended_here)
        for tid, time in zip(tids.tolist(), times.tolist(), strict=True):
            self._last_active[tid] = max(time, self._last_active.get(tid, 0))


class _SyncObjects(Section):
    """Objects with the same name and type share a row."""

    key, title = "sync", "Sync objects"
    columns = {"name": "Name", "type": "Type", "waits": "Waits", "wait_ns": "Waiting"} | {
        "holds": "Holds",
        "hold_ns": "Holding",
        "still_waiting": "Still waiting",
    }
    text_columns = ("name", "type")

    def __init__(self) -> None:
        figures = ("objects", "waits", "wait_ns", "holds", "hold_ns", "still_waiting")
        self._rows = zeroed_rows(*figures, keys=("name", "type"))
        self._waits = _Waits()

    def add(self, batch: Batch) -> None:
        syncs = KIND.events(batch)
        for sync in syncs:
            if sync.action == "create":
                self._rows[_label(sync), sync.type]["objects"] += 1
        for kind, begin, end_ns in self._waits.add(syncs, batch.scan):
            row = self._rows[_label(begin), begin.type]
            row[f"{kind}s"] += 1
            row[f"{kind}_ns"] += end_ns - begin.time_ns
        self._waits.note_activity(batch.tasks)

    def end_scan(self) -> None:
        for sync in self._waits.still_waiting():
            self._rows[_label(sync), sync.type]["still_waiting"] += 1
        self._waits = _Waits()

    def merge(self, later: "_SyncObjects") -> None:
        add_rows(self._rows, later._rows)

    def rows(self) -> list[Row]:
        return sorted(self._rows.values(), key=lambda row: (-row["wait_ns"], -row["hold_ns"]))

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        # TBB creates hundreds of objects that nothing waits for, and they would crowd the table.
        return [row for row in rows if row["waits"] or row["holds"] or row["still_waiting"]]


class _Drawer(Drawer):
    order = 2

    def __init__(self, drawing: Drawing) -> None:
        super().__init__(drawing)
        self._waits = _Waits()

    def add(self, batch: Batch) -> None:
        self._draw(self._waits.add(KIND.events(batch), batch.scan))
        self._waits.note_activity(batch.tasks)

    def end_scan(self) -> None:
        self._draw(_Period("wait", one, layouts.NEVER_ENDS) for one in self._waits.still_waiting())
        self._waits = _Waits()

    def _draw(self, periods: Iterable[_Period]) -> None:
        intervals = [
            (begin.tid, f"{kind} {_timeline_name(begin)}", begin.time_ns, end)
            for kind, begin, end in periods
        ]
        # A group starts collapsed in the viewer, so a library's many locks do not bury the tasks.
        self.drawing.intervals("Sync objects", "sync", intervals)


def _timeline_name(sync: Sync) -> str:
    # Put the type first, since OpenMP's names are only positions in the source code.
    return _label(sync) if sync.type in ("", _label(sync)) else f"{sync.type}: {sync.name}"


KIND: EventKind[Sync] = EventKind(
    26,
    Sync,
    _decode,
    [_SyncObjects],
    _Drawer,
    understands=lambda rows: rows["type"] < len(layouts.SYNC_ACTIONS),
)
