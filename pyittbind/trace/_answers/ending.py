"""Finds where each thread of a process was when the process was last known alive."""

import collections
import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from pyittbind.trace._analysis.argument_values import argument
from pyittbind.trace._answers.findings import LEAST_HANG
from pyittbind.trace._answers.pace import is_step
from pyittbind.trace._answers.sampled import BLOCKED, stack_of
from pyittbind.trace._answers.stalls import watcher_of
from pyittbind.trace._answers.task_facts import SiteLabels
from pyittbind.trace._kinds import marker, sync, task
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, columns
from pyittbind.trace._read.grouping import last_by_thread
from pyittbind.trace._read.intervals import lengths
from pyittbind.trace._read.scan import Batch, Scan, Site
from pyittbind.trace._read.stacks import Frame
from pyittbind.trace.events import Value

INTERRUPT = KeyboardInterrupt.__name__
_MOST_OPEN_TASKS = 1000


class OpenTask(NamedTuple):
    site: Site
    start: int
    args: Mapping[str, Value]
    # How many tasks of its name have finished, and the duration of the longest.
    finished: int
    longest: int


class Lock(NamedTuple):
    """A sync object that a thread waits for, or holds."""

    address: int
    label: str
    since: int


@dataclasses.dataclass
class ThreadEnd:
    recorded: int = -layouts.TIME_LIMIT  # When it last began or ended a task.
    moved: int = -layouts.TIME_LIMIT  # When its stack last changed.
    woke: int = -layouts.TIME_LIMIT  # When it last ran, to within a second.
    slept: int = 0  # The longest that it was blocked before, where it is now.
    state: str | None = None  # That of its last sample. It is None if there is none at the end.
    stack: list[Frame] = dataclasses.field(default_factory=list)
    # The stack in which it was last blocked for long, if it has hardly run since.
    last_wait: list[Frame] = dataclasses.field(default_factory=list)
    tasks: list[OpenTask] = dataclasses.field(default_factory=list)  # The outermost comes first.
    waits: list[Lock] = dataclasses.field(default_factory=list)
    holds: list[Lock] = dataclasses.field(default_factory=list)

    @property
    def active(self) -> int:
        return max(self.recorded, self.moved)

    @property
    def innermost(self) -> OpenTask | None:
        """A step is open until the next one begins, so it says nothing of where the thread is."""
        nested = [one for one in self.tasks if one.site.kind == "task"]
        is_found_step = (
            nested and nested[-1].site.domain == "torch.step" and is_step(nested[-1].site)
        )
        return nested[-1] if nested and not is_found_step else None


def _long_sleeps(samples: Array) -> Array:
    return samples.compress((samples["type"] == BLOCKED) & (2 * lengths(samples) >= LEAST_HANG))


class Ending:
    def __init__(self) -> None:
        self._threads: dict[int, ThreadEnd] = collections.defaultdict(ThreadEnd)
        self._watchers = SiteLabels(watcher_of)
        self._finished, self._longest = Column(), Column()
        self._open: list[tuple[int, int, int, Mapping[str, Value]]] = []
        self._last_samples: dict[int, np.void] = {}
        self._waits: sync.Waits | None = None
        # By tid and stack: the longest time blocked, of those that have ended and were long.
        self._sleeps: collections.Counter[tuple[int, int]] = collections.Counter()
        self._last_sleeps: dict[int, tuple[int, int, int]] = {}
        # The name of the uncaught exception that ended the process, if that was recorded.
        self.exception: str | None = None
        # The name and duration of the task in whose own time Ctrl-C came, if that was long.
        self.interrupted: tuple[str, int] | None = None

    def add(self, batch: Batch, samples: Array) -> None:
        tasks = batch.tasks.compress(self._watchers.add(batch) == 0)
        if len(steps := sync.KIND.rows(batch)):
            self._waits = self._waits or sync.Waits(batch.scan)
            self._waits.add(steps)
            self._note_times(steps["tid"], steps["shown"])
        if self._waits:
            self._waits.note_activity(tasks)
        is_open = tasks["flags"] & layouts.UNFINISHED != 0
        self._note_times(tasks["tid"], tasks["start"] + tasks["duration"] * ~is_open)
        for column in (self._finished, self._longest):
            column.grow_to(batch.scan.sites.count)
        sites = tasks["site"][~is_open].astype(np.int64)
        np.add.at(self._finished.values, sites, 1)
        np.maximum.at(self._longest.values, sites, tasks["duration"][~is_open])
        if len(unfinished := tasks.compress(is_open)[: _MOST_OPEN_TASKS - len(self._open)]):
            details = task.details(batch._replace(tasks=unfinished))
            for position, (start, tid, site) in enumerate(columns(unfinished, "start tid site")):
                self._open.append((start, tid, site, details.get(position, ({},))[0]))
        for tid in np.unique(samples["tid"]).tolist():
            self._add_samples(tid, samples.compress(samples["tid"] == tid))
        self._note_exceptions(batch, tasks)

    def _note_exceptions(self, batch: Batch, tasks: Array) -> None:
        if len(markers := marker.KIND.rows(batch)):
            for domain, name in marker.KIND.by_name(batch, markers)[0]:
                self.exception = name if domain == "python.exception" else self.exception
        if len(long := tasks.compress(tasks["self"] >= LEAST_HANG)):
            is_hit = argument(batch, long, "exception", lambda text: text == INTERRUPT) != 0
            for site, time in columns(long.compress(is_hit)[:1], "site duration"):
                self.interrupted = self.interrupted or (batch.scan.sites[site].name, time)

    def _note_times(self, tids: Array, times: Array) -> None:
        for tid, time in last_by_thread(tids, times).items():
            self._threads[tid].recorded = max(self._threads[tid].recorded, time)

    def _add_samples(self, tid: int, rows: Array) -> None:
        before = self._last_samples[tid]["index"] if tid in self._last_samples else 0
        ended = np.append(self._last_samples.get(tid, rows[:0]), rows[:-1])
        for index, start, end in columns(_long_sleeps(ended), "index start end"):
            self._sleeps[tid, index] = max(self._sleeps[tid, index], end - start)
        # The newest sample counts here too, since a process can exit before another is taken.
        for index, start, end in columns(_long_sleeps(rows)[-1:], "index start end"):
            self._last_sleeps[tid] = index, start, end
        changes = rows["start"][rows["index"] != np.append(before, rows["index"][:-1])]
        if len(changes):
            self._threads[tid].moved = int(changes[-1])
        self._last_samples[tid] = rows[-1:].copy()[0]

    def threads(self, scan: Scan) -> dict[int, ThreadEnd]:
        """Returns those that were still there, or that left something open."""
        threads = self._threads
        for tid, last in self._last_samples.items():
            if last["end"] >= scan.status.last_alive:
                threads[tid].state = layouts.THREAD_STATES[last["type"]]
                threads[tid].woke = int(last["start"])
                threads[tid].slept = self._sleeps[tid, int(last["index"])]
                threads[tid].stack = stack_of(scan.recording.stacks, int(last["index"]))
        for tid, (index, start, end) in self._last_sleeps.items():
            if end - start >= max(LEAST_HANG, scan.status.last_alive - end):
                threads[tid].last_wait = stack_of(scan.recording.stacks, index)
        for start, tid, site, args in sorted(self._open, key=lambda one: one[0]):
            history = int(self._finished.values[site]), int(self._longest.values[site])
            threads[tid].tasks.append(OpenTask(scan.sites[site], start, args, *history))
        for rows in self._waits.unended() if self._waits else ():
            for tid, is_hold, address, number, start in columns(
                rows, "tid is_hold address object start"
            ):
                assert self._waits
                lock = Lock(address, self._waits.objects[number].label, start)
                (threads[tid].holds if is_hold else threads[tid].waits).append(lock)
        return {
            tid: one
            for tid, one in threads.items()
            if one.state or one.tasks or one.waits or one.holds or one.last_wait
        }
