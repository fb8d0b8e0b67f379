"""Leaves out of a pack the calls that a selection does not need.

The pack must give the same figures as the selection did. A selected task's depth and place in the
call tree depend on its ancestors, and its self time on its children. So the pack holds those too,
as hidden tasks, which a reader matches but does not show.
"""

import enum
import tempfile
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from pyittbind.trace._kinds.registry import KINDS
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, among
from pyittbind.trace._read.layouts import KINSHIP, Depth, RecordKind
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace._read.selection import Window

_KINSHIPS_AT_ONCE = 4096
# The steps of a sync object that decide which name its later steps have.
_NAMING_STEPS = [layouts.SYNC_ACTIONS.index(step) for step in ("create", "rename", "destroy")]
_NAMING_FIELDS = ("name", "domain", "address")


class _Need(enum.IntEnum):
    """How much of a task the pack needs. Each level includes those before it."""

    NOTHING = 0
    IN_WINDOW = 1  # Nothing as yet, but it could be a selected task's child.
    TIMES = 2
    NAME = 3
    ALL = 4


class _Plan:
    """Finds out what the pack needs, in a pass over the recording."""

    def __init__(self, reading: Reading, windows: Sequence[Window]) -> None:
        # This has a byte for each task, by its number. The number 0 stands for no task.
        self.needs: Array = np.zeros(1, np.uint8)
        self.groups: set[int] = set()
        self.sync_objects: set[int] = set()
        scan = Scan(reading.recording, reading.selection, windows, depth=Depth.CALLS)
        aliases, taken, ended = [], [], []
        with tempfile.TemporaryFile() as kinships:
            for batch in reading.watch(scan):
                self._add(batch)
                samples = KINDS["sample"].rows(batch)
                taken.append(samples["time"].copy())
                ended.append(samples["start"].astype(np.int64))
                is_alias = batch.kinships["is_alias"] != 0
                aliases.append(batch.kinships[is_alias])
                kinships.write(batch.kinships[~is_alias].tobytes())
            every_alias = np.concatenate(aliases)
            self._copy_to(every_alias)
            self._add_relatives(kinships)
            self._copy_to(every_alias)
        # The times of the selected samples' records, and of the records that end them.
        self.samples, self.sample_ends = (np.sort(np.concatenate(one)) for one in (taken, ended))

    def _add(self, batch: Batch) -> None:
        numbers = (batch.calls["order"], batch.kinships["task"], batch.kinships["other"])
        highest = max(int(one.max(initial=0)) for one in (*numbers, batch.every_task["path"]))
        if highest >= len(self.needs):
            self.needs = np.concatenate([self.needs, np.zeros(highest, np.uint8)])
        # A task with timestamps of its own may count for its parent even if they lie elsewhere.
        has_timestamp = batch.calls["order"][batch.calls["at"] != 0]
        np.maximum.at(self.needs, has_timestamp[has_timestamp != 0], _Need.IN_WINDOW)
        self.needs[batch.every_task["path"]] = _Need.IN_WINDOW
        selected = batch.tasks[batch.tasks["flags"] & layouts.HIDDEN_TASK == 0]
        self.needs[selected["path"]] = _Need.ALL
        self.groups.update(np.unique(selected["group"]).tolist())
        self.sync_objects.update(KINDS["sync"].rows(batch)["address"].tolist())

    def _copy_to(self, aliases: Array) -> None:
        self.needs[aliases["task"]] = self.needs[aliases["other"]]

    def _add_relatives(self, kinships: IO[bytes]) -> None:
        """Goes backwards, so that a task's need is known by the time that its own begin is met."""
        needs, step = self.needs, _KINSHIPS_AT_ONCE * KINSHIP.itemsize
        for offset in reversed(range(0, kinships.tell(), step)):
            kinships.seek(offset)
            rows = np.frombuffer(kinships.read(step), KINSHIP)
            tasks, others = rows["task"].astype(np.intp), rows["other"].astype(np.intp)
            is_child = (needs[tasks] == _Need.IN_WINDOW) & (needs[others] == _Need.ALL)
            needs[tasks[is_child]] = _Need.TIMES
            while True:
                passed_on = np.minimum(needs[tasks], np.uint8(_Need.NAME))
                raises = (passed_on >= _Need.TIMES) & (passed_on > needs[others])
                if not raises.any():
                    break
                np.maximum.at(needs, others[raises], passed_on[raises])


def selected_calls(reading: Reading, windows: Sequence[Window]) -> Iterator[Batch]:
    """Yields batches whose `calls` are those that the pack needs. The recording must not change."""
    plan = _Plan(reading, windows)
    scan = Scan(reading.recording, reading.selection, windows, depth=Depth.CALLS)
    for batch in reading.watch(scan):
        yield batch._replace(calls=_needed(batch, plan))


def _needed(batch: Batch, plan: _Plan) -> Array:
    calls = batch.calls
    kinds, needs = calls["kind"].copy(), plan.needs[calls["order"]]
    of_task = (kinds >= RecordKind.TASK_BEGIN) & (kinds <= RecordKind.SPAN_END)

    shown = (kinds < RecordKind.TASK_BEGIN) | (kinds >= layouts.LOST_KIND)
    shown |= of_task & (needs == _Need.ALL)
    shown[_selected_events(batch)] = True
    # Metadata that is not selected itself is still among the arguments of a selected task.
    hidden = np.where(of_task, needs >= _Need.TIMES, needs == _Need.ALL)
    for row in np.flatnonzero(kinds == RecordKind.GROUP).tolist():
        hidden[row] = calls["name"].item(row) in plan.groups
    syncs = np.flatnonzero(kinds == RecordKind.SYNC)
    for row in syncs[np.isin(calls["type"][syncs], _NAMING_STEPS)].tolist():
        hidden[row] = calls["address"].item(row) in plan.sync_objects
    of_sampler = (kinds == RecordKind.SAMPLE) | (kinds == RecordKind.PULSE)
    shown |= (kinds == RecordKind.SAMPLE) & among(calls["time"], plan.samples)
    hidden |= of_sampler & among(calls["time"], plan.sample_ends)
    hidden &= ~shown

    kept = shown | hidden
    calls, hidden, of_task, needs = calls[kept], hidden[kept], of_task[kept], needs[kept]
    calls["flags"][hidden] |= np.uint64(layouts.HIDDEN)
    calls["length"][hidden & of_task] = 0  # This drops the stack.
    calls["index"][hidden & of_sampler[kept]] = 0
    if batch.scan.selection.domains or batch.scan.selection.thins:
        # A watcher's tasks may have been left out, so their absence no longer proves anything.
        calls["type"][calls["kind"] == RecordKind.PULSE] = 0
    for field in _NAMING_FIELDS:
        calls[field][of_task & (needs == _Need.TIMES)] = 0
    needed: Array = calls
    return needed


def _selected_events(batch: Batch) -> Array:
    """Returns the positions among the calls of the selected events, but for tasks and samples."""
    selection = batch.scan.selection
    records = batch.records.compress(batch.records["kind"] != RecordKind.SAMPLE)
    if selection.domains or selection.names:
        others = batch._replace(records=records)
        pulses = records["order"][records["kind"] == RecordKind.PULSE]
        return np.concatenate([pulses, *(kind.rows(others)["order"] for kind in KINDS.values())])
    positions: Array = records["order"][records["flags"] & layouts.OUTSIDE_WINDOW == 0]
    return positions
