"""Gathers what the watchers recorded: collections, waits for the GIL, and blocked event loops."""

import collections

import numpy as np

from pyittbind.trace._analysis.argument_values import whole_numbers
from pyittbind.trace._answers.task_facts import SiteLabels, sums_by_thread
from pyittbind.trace._kinds.sample import WATCHER_DOMAINS
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.intervals import Longest, interval_type, intervals, lengths
from pyittbind.trace._read.scan import Batch, Site

# Each is its bit in a pulse, so that a number can stand for several of them.
WATCHERS = {domain: 1 << bit for bit, domain in enumerate(WATCHER_DOMAINS)}
GC, GIL, LOOP = WATCHERS.values()

_STALL = interval_type("tid", "holder")


def watcher_of(site: Site) -> int:
    return WATCHERS.get(site.domain, 0)


class Stalls:
    def __init__(self) -> None:
        self.watchers_seen = 0
        self._labels = SiteLabels(watcher_of)
        self._kept = {watcher: Longest(_STALL) for watcher in WATCHERS.values()}
        # By watcher and tid: the time of the stalls that were too short to keep.
        self.dropped_ns: collections.Counter[tuple[int, int]] = collections.Counter()

    def add(self, batch: Batch, wanted: Array | bool = True) -> None:
        labels = self._labels.add(batch) * wanted
        for watcher in np.unique(labels[labels > 0]).tolist():
            self.watchers_seen |= watcher
            tasks = batch.tasks.compress(labels == watcher)
            holders = whole_numbers(batch, tasks, "holder_tid") if watcher == GIL else -1
            dropped = self._kept[watcher].add(intervals(_STALL, tasks, holder=holders))
            for tid, time in sums_by_thread(dropped["tid"], lengths(dropped)).items():
                self.dropped_ns[watcher, tid] += time

    def rows(self, watcher: int, tid: int | None = None) -> Array:
        rows = self._kept[watcher].rows()
        return rows if tid is None else rows.compress(rows["tid"] == tid)
