"""Selects the samples that were taken while their thread had a selected task open.

The collector starts a new sample whenever a thread may have begun or ended a task, so the time at
which a sample was taken decides for all of it. A task is known only at its end, and a sample's
duration at its own. So each sample waits until both have been read, which may be for the whole
scan.
"""

import collections
from collections.abc import Iterator

import numpy as np

from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column
from pyittbind.trace._read.grouping import spread

# A waiting sample keeps only these fields of its record.
_FIELDS = ("time", "shown", "tid", "type", "index", "count", "start", "value")
_WAITING = np.dtype([(name, layouts.RECORD[name]) for name in _FIELDS])


class _Thread:
    """The samples of one thread, in the order in which they were taken."""

    def __init__(self) -> None:
        # The `time` of each one's record, which identifies it, and its place on the timeline.
        self.times, self.points = Column(), Column()
        self.is_selected = Column(dtype=np.bool_)


class WithinTasks:
    def __init__(self) -> None:
        self._threads: dict[int, _Thread] = collections.defaultdict(_Thread)
        self._waiting: list[Array] = []

    def add(self, starts: Array, events: Array, tasks: Array) -> Array:
        """Takes a batch's rows. Returns its events, without the samples that must still wait."""
        for tid in np.unique(starts["tid"]).tolist():
            thread, own = self._threads[tid], starts.compress(starts["tid"] == tid)
            thread.times.extend(own["time"])
            thread.points.extend(own["shown"])
            thread.is_selected.grow_to(len(thread.times.values))
        if not self._threads:
            return events
        if len(tasks):
            # A task on a track is a device's work. One on a flow's lane only uses the same field.
            on_thread = (tasks["track"] == 0) | (tasks["flags"] & layouts.ON_FLOW_LANE != 0)
            self._select(tasks.compress(on_thread))
        waits = (events["kind"] == layouts.RecordKind.SAMPLE) & ~self._are_selected(events)
        if waits.any():
            self._waiting.append(events[list(_FIELDS)][waits].astype(_WAITING))
        return events.compress(~waits)

    def rest(self) -> Iterator[Array]:
        """Yields the samples whose tasks ended after they did."""
        for waiting in self._waiting:
            selected = waiting.compress(self._are_selected(waiting))
            rows = np.zeros(len(selected), layouts.RECORD)
            rows[list(_FIELDS)], rows["kind"] = selected, layouts.RecordKind.SAMPLE
            yield rows
        self._waiting.clear()

    def _select(self, tasks: Array) -> None:
        for tid in self._threads.keys() & np.unique(tasks["tid"]).tolist():
            thread, own = self._threads[tid], tasks.compress(tasks["tid"] == tid)
            # An unfinished task lasts until the last event, which may be a sample.
            ends = own["start"] + own["duration"] + (own["flags"] & layouts.UNFINISHED)
            firsts = np.searchsorted(thread.points.values, own["start"])
            afters = np.searchsorted(thread.points.values, ends)
            # Tasks nest, so each range is cut down to what no earlier one covers.
            order = np.argsort(firsts)
            afters = np.maximum.accumulate(afters[order])
            firsts = np.maximum(firsts[order], np.append(0, afters[:-1]))
            thread.is_selected.values[spread(firsts, np.maximum(afters - firsts, 0))[1]] = True

    def _are_selected(self, samples: Array) -> Array:
        found = np.zeros(len(samples), np.bool_)
        for tid in self._threads.keys() & np.unique(samples["tid"]).tolist():
            thread, is_own = self._threads[tid], samples["tid"] == tid
            positions = np.searchsorted(thread.times.values, samples["time"][is_own])
            found[is_own] = thread.is_selected.values.take(positions, mode="clip")
        return found
