"""Sync objects, such as locks and barriers. Their steps are paired into waits and holds."""

from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from pyittbind._lib import Bytes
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
from pyittbind.trace._read.arrays import Array, Column, Numbering, columns, looked_up
from pyittbind.trace._read.grouping import Groups, Texts
from pyittbind.trace._read.library import Handle, checked, library
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace.events import (
    Sync,
)

_CREATE, _RENAME, _DESTROY = map(layouts.SYNC_ACTIONS.index, ("create", "rename", "destroy"))


class _Object(NamedTuple):
    """What a sync object is called, and whether it is a barrier."""

    name: str = ""
    type: str = ""
    barrier: bool = False

    @property
    def label(self) -> str:
        return self.name or self.type or "(unnamed)"

    @property
    def timeline_name(self) -> str:
        # Put the type first, since OpenMP's names are only positions in the source code.
        return self.label if self.type in ("", self.label) else f"{self.type}: {self.name}"


class _Objects:
    """Follows the objects of one scan from step to step, so it must see each batch exactly once."""

    def __init__(self) -> None:
        self.numbers: Numbering[_Object] = Numbering()
        # These are indexed by an object's number.
        self.is_barrier, self.is_named = Column(), Column()
        self._at: dict[int, _Object] = {}

    @staticmethod
    def of(scan: Scan) -> "_Objects":
        objects: _Objects = scan.decoder_state.setdefault(KIND.record, _Objects())
        return objects

    def complete(self, batch: Batch, rows: Array) -> Array:
        """Puts the number of each step's object in its `index`."""
        # Most steps find their object as the previous step at that address left it. Only the others
        # need a look from Python.
        order = np.argsort(rows["address"], kind="stable")
        actions = rows["type"][order]
        is_new = (actions <= _RENAME) | (actions == _DESTROY)
        is_new[1:] |= is_new[:-1].copy()
        is_new[0] = True
        for name in ("address", "name", "value"):
            column = rows[name][order]
            is_new[1:] |= column[1:] != column[:-1]
        known = len(self.numbers.keys)
        numbers = np.fromiter(self._follow(batch, rows.take(order[is_new])), np.uint64)
        rows["index"][order] = numbers[np.cumsum(is_new) - 1]
        added = self.numbers.keys[known:]
        self.is_barrier.extend([one.barrier for one in added])
        self.is_named.extend([bool(one.name or one.type) for one in added])
        return rows

    def _follow(self, batch: Batch, rows: Array) -> Iterator[int]:
        recording, objects, unknown = batch.scan.recording, self._at, _Object()
        steps = zip(
            columns(rows, "type address name value count"), batch.data_of(rows), strict=True
        )
        for (action, address, name, type_name, attribute), data in steps:
            # The creation may be from before the recording, or a ring may have overwritten it. For
            # that reason, every step in a packed file repeats the names.
            if action == _CREATE or (address not in objects and (name or type_name)):
                names = recording.sync_names(name, type_name)
                objects[address] = _Object(*names, attribute == layouts.BARRIER)
            if action == _RENAME:
                new_name = values.text(data) or recording.names[name]
                objects[address] = objects.get(address, unknown)._replace(name=new_name)
            find = objects.pop if action == _DESTROY else objects.get
            yield self.numbers(find(address, unknown))


def _names(batch: Batch, rows: Array) -> Texts:
    objects = _Objects.of(batch.scan).numbers.keys
    return Texts.of(lambda number: objects[number].name, rows["index"])


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    objects = looked_up(_Objects.of(batch.scan).numbers.keys, rows["index"])
    names, types, barriers = (map(itemgetter(field), objects) for field in range(3))
    times, tids, addresses = (rows[name].tolist() for name in ("shown", "tid", "address"))
    actions = looked_up(layouts.SYNC_ACTIONS, rows["type"])
    pids = repeat(batch.scan.recording.process.pid)
    return zip(actions, names, times, pids, tids, addresses, types, barriers, strict=False)


class Waits:
    """Pairs the steps in one scan into rows of layouts.PERIOD, with native/reader/waits.h."""

    def __init__(self, scan: Scan) -> None:
        self._scan, self._objects = scan, _Objects.of(scan)
        self.objects = self._objects.numbers.keys
        self._handle = Handle(
            library().pyittbind_reader_open_waits(), library().pyittbind_reader_close_waits
        )
        self._last_active: dict[int, int] = {}

    def add(self, rows: Array) -> Array:
        """Returns the periods of waiting and of holding that these steps end."""
        steps = np.empty(len(rows), layouts.STEP)
        steps["time"], steps["address"], steps["tid"] = rows["shown"], rows["address"], rows["tid"]
        steps["action"], steps["object"] = rows["type"], rows["index"]
        steps["window"] = self._scan.window_numbers(steps["time"])
        steps["is_barrier"] = self._objects.is_barrier.values[steps["object"]]
        steps["is_named"] = self._objects.is_named.values[steps["object"]]
        self._note_times(steps["tid"], steps["time"])
        return self._pair(steps, finish=False)

    def unended(self) -> tuple[Array, Array]:
        """Returns each wait after whose start its thread did nothing more, and the open holds.

        Some libraries never report the end of a wait, so a missing end alone proves nothing.
        """
        rows = self._pair(np.empty(0, layouts.STEP), finish=True)
        is_hold = rows["is_hold"] != 0
        is_last = rows["start"] >= looked_up(self._last_active, rows["tid"])
        return rows.compress(is_last & ~is_hold), rows.compress(is_hold)

    def note_activity(self, tasks: Array) -> None:
        """Notes when each thread last began or ended a task."""
        ended_here = tasks["flags"] & (layouts.IRREGULAR | layouts.UNFINISHED) == 0
        self._note_times(tasks["tid"], tasks["start"] + tasks["duration"] * ended_here)

    def _note_times(self, tids: Array, times: Array) -> None:
        threads = Groups(tids)
        for (tid,), time in zip(threads, threads.reduced(np.maximum, times), strict=True):
            self._last_active[tid] = max(time, self._last_active.get(tid, time))

    def _pair(self, steps: Array, *, finish: bool) -> Array:
        periods, pair = Bytes(), library().pyittbind_reader_pair
        checked(pair(self._handle, steps.ctypes.data, len(steps), finish, periods))
        return np.frombuffer(periods.copy(), layouts.PERIOD)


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
        self._waits: Waits | None = None

    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            self._waits = self._waits or Waits(batch.scan)
            objects = self._waits.objects
            self._count("objects", objects, rows["index"][rows["type"] == _CREATE])
            periods = self._waits.add(rows)
            groups = Groups(periods["object"], periods["is_hold"])
            times = groups.sums(periods["end"] - periods["start"])
            for (number, is_hold), count, time in zip(groups, groups.counts(), times, strict=True):
                row, kind = self._row(objects[number]), "hold" if is_hold else "wait"
                row[f"{kind}s"] += count
                row[f"{kind}_ns"] += time
        if self._waits:
            self._waits.note_activity(batch.tasks)

    def _row(self, one: _Object) -> Row:
        return self._rows[one.label, one.type]

    def _count(self, figure: str, objects: list[_Object], numbers: Array) -> None:
        groups = Groups(numbers)
        for (number,), count in zip(groups, groups.counts(), strict=True):
            self._row(objects[number])[figure] += count

    def end_scan(self) -> None:
        if self._waits:
            self._count("still_waiting", self._waits.objects, self._waits.unended()[0]["object"])
        self._waits = None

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
        self._waits: Waits | None = None

    def add(self, batch: Batch) -> None:
        if len(rows := KIND.rows(batch)):
            self._waits = self._waits or Waits(batch.scan)
            self._draw(self._waits.objects, self._waits.add(rows))
        if self._waits:
            self._waits.note_activity(batch.tasks)

    def finish(self) -> None:
        if self._waits:
            self._draw(self._waits.objects, self._waits.unended()[0])

    def _draw(self, objects: list[_Object], periods: Array) -> None:
        def name(number: int, is_hold: int) -> str:
            return f"{'hold' if is_hold else 'wait'} {objects[number].timeline_name}"

        if len(periods):
            names = Texts.of(name, periods["object"], periods["is_hold"])
            # A group starts collapsed, so a library's many locks do not bury the tasks.
            self.drawing.intervals("Sync objects", "sync", periods, names)


KIND: EventKind[Sync] = EventKind(
    26,
    Sync,
    _decode,
    [_SyncObjects],
    _Drawer,
    understands=lambda rows: rows["type"] < len(layouts.SYNC_ACTIONS),
    complete=lambda batch, rows: _Objects.of(batch.scan).complete(batch, rows),
    names=_names,
)
