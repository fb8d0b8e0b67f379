"""Lists the longest single tasks, and splits the time of each by its causes."""

import collections
import functools
import operator
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyittbind.trace._answers.evidence import TIMES, Activity, own_frame
from pyittbind.trace._answers.explain import in_time_only
from pyittbind.trace._answers.sampled import BLOCKED, Doing, doings_of
from pyittbind.trace._answers.stalls import GC, GIL, LOOP, Stalls, watcher_of
from pyittbind.trace._answers.task_facts import SiteLabels
from pyittbind.trace._kinds import task
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.arrays import Array, translated
from pyittbind.trace._read.grouping import Groups
from pyittbind.trace._read.intervals import Longest, covering, interval_type, intervals, lengths
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Site
from pyittbind.trace._read.source import Source
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import Task

MOST_SLOWEST = 1000

_CHILD = interval_type("outer", "site", "tid")
# A cause's kind and name.
_Cause = tuple[str, str]


class _Slow(NamedTuple):
    task: Task
    process: int
    key: int  # What its children have as their `outer`.


def slowest(source: Source, top: int) -> dict[str, Any]:
    if not 1 <= top <= MOST_SLOWEST:
        raise ValueError(f"top must be from 1 to {MOST_SLOWEST:,}, not {top}")
    found = source.merged(functools.partial(_find, top), functools.partial(_longest, top))
    by_process: dict[int, dict[int, _Slow]] = collections.defaultdict(dict)
    for position, one in enumerate(found):
        by_process[one.process][position] = one
    work = functools.partial(_split, by_process)
    causes = in_time_only(source).merged(work, operator.ior, among=by_process) if found else {}
    return {
        "tasks": [_row(one.task, causes.get(position, {})) for position, one in enumerate(found)],
        "start_ns": source.first_ns(),
        "warnings": source.warnings(),
    }


def _longest(top: int, some: list[_Slow], more: list[_Slow]) -> list[_Slow]:
    return sorted(some + more, key=lambda one: -one.task.duration_ns)[:top]


def _is_cause(site: Site) -> bool:
    return bool(watcher_of(site)) or (site.domain, site.name) == ("IntelSEAPI", "PAUSE")


def _find(top: int, reading: Reading) -> list[_Slow]:
    is_chosen = reading.selection.names or reading.selection.domains
    found, causes = list[_Slow](), SiteLabels(_is_cause)
    for batch in reading.batches():
        least = found[-1].task.duration_ns if len(found) == top else -1
        is_listed = (causes.add(batch) == 0) | bool(is_chosen)
        rows = batch.tasks.compress(is_listed & (batch.tasks["duration"] > least))
        rows = rows.take(np.argsort(-rows["duration"], kind="stable")[:top])
        decoded = zip(task.tasks(batch._replace(tasks=rows)), rows["began"].tolist(), strict=True)
        found = _longest(
            top, found, [_Slow(one, reading.number, began % 2**32) for one, began in decoded]
        )
    return found


def _row(one: Task, causes: Mapping[_Cause, int]) -> Row:
    fields = (
        "name",
        "domain",
        "kind",
        "start_ns",
        "duration_ns",
        "finished",
        "host",
        "pid",
        "tid",
        "rank",
    )
    ordered = sorted(causes.items(), key=lambda item: (-item[1], item[0]))
    return {name: getattr(one, name) for name in fields} | {
        "args": json_safe(dict(one.args)),
        "causes": [
            {"kind": kind, "name": name, "ns": time} for (kind, name), time in ordered if time
        ],
        "unexplained_ns": one.duration_ns - sum(causes.values()),
    }


def _split(
    wanted: Mapping[int, Mapping[int, _Slow]], reading: Reading
) -> dict[int, dict[_Cause, int]]:
    slow = wanted[reading.number]
    splitter = _Splitter(reading.recording, list(slow.values()))
    for batch in reading.batches():
        splitter.add(batch)
    return {position: splitter.causes(one) for position, one in slow.items()}


class _Splitter:
    """Gives each moment of a task to at most one cause."""

    def __init__(self, recording: ProcessRecording, slow: Sequence[_Slow]) -> None:
        self._thread_names = recording.thread_names
        self._activity = Activity(
            recording, np.array([(one.task.start_ns, one.task.end_ns) for one in slow], TIMES)
        )
        self._keys = np.array([one.key for one in slow])
        self._stalls, self._children = Stalls(), Longest(_CHILD)
        self._causes = SiteLabels(_is_cause)
        # By their parent's key and their site: the time of the children too short to keep.
        self._short_children: dict[int, collections.Counter[int]] = collections.defaultdict(
            collections.Counter
        )
        self._doings = doings_of(recording.stacks)
        self._culprits: dict[tuple[int, int, int], str] = {}

    def add(self, batch: Batch) -> None:
        touches = self._activity.add(batch)
        self._stalls.add(batch, touches)
        is_child = (self._causes.add(batch) == 0) & touches & (batch.tasks["depth"] > 0)
        is_child &= np.isin(batch.tasks["outer"], self._keys)
        dropped = self._children.add(intervals(_CHILD, batch.tasks.compress(is_child)))
        if len(dropped):
            groups = Groups(dropped["outer"], dropped["site"])
            for (key, site), time in zip(groups, groups.sums(lengths(dropped)), strict=True):
                self._short_children[key][site] += time

    def causes(self, slow: _Slow) -> dict[_Cause, int]:
        start, end = slow.task.start_ns, slow.task.end_ns
        layers = [
            (kind, rows.compress((rows["start"] < end) & (rows["end"] > start)))
            for kind, rows in self._layers(slow)
        ]
        edges = [rows[edge] for _, rows in layers for edge in ("start", "end")]
        cuts = np.unique(np.clip(np.concatenate([np.array([start, end]), *edges]), start, end))
        starts, left = cuts[:-1], np.diff(cuts)
        causes: collections.Counter[_Cause] = collections.Counter()
        first_samples = [kind for kind, _ in layers].index("python")
        for position, (kind, rows) in enumerate(layers):
            if position == first_samples:
                left = self._count_short_children(slow, left, causes)
            owners = covering(rows, starts)
            times = np.zeros(len(rows) + 1, np.int64)
            np.add.at(times, owners, left)
            left = left * (owners < 0)
            for at in np.flatnonzero(times[:-1]).tolist():
                causes[kind, self._name(kind, rows[at])] += int(times[at])
        return dict(causes)

    def _layers(self, slow: _Slow) -> Iterator[tuple[str, Array]]:
        """Yields the intervals of each kind of cause. An earlier kind takes a moment first."""
        one, children = slow.task, self._children.rows()
        children = children.compress(children["outer"] == slow.key)
        samples = self._activity.samples(one.tid)
        if one.track:  # It ran on a device, whatever its thread did meanwhile.
            yield from (("child", children), ("python", samples[:0]))
            return
        yield "gc", self._stalls.rows(GC, one.tid)
        yield "gil", self._stalls.rows(GIL, one.tid)
        blocks = self._stalls.rows(LOOP, one.tid)
        # A coroutine that began and ended within one stretch never let the loop run.
        never_awaits = ((blocks["start"] <= one.start_ns) & (blocks["end"] >= one.end_ns)).any()
        is_call = [self._activity.sites[site].kind == "task" for site in children["site"].tolist()]
        is_own = (np.array(is_call, bool) | never_awaits) & (children["tid"] == one.tid)
        yield "child", children.compress(is_own)
        # The other children only ran meanwhile. One that outlived the task may be background work.
        in_time = children.compress(~is_own & (children["end"] <= one.end_ns))
        if one.kind == "task" or never_awaits:
            yield "python", samples.compress(~self._are_waits(samples)) if len(in_time) else samples
            yield "child", in_time
            yield "python", samples
        else:
            # While a task awaits, its thread runs others. So their lines are not its own.
            yield "blocked_loop", blocks
            yield "child", in_time
            yield "python", samples[:0]
        yield "child", children

    def _are_waits(self, samples: Array) -> Array:
        """Whether each shows its thread waiting for an event loop, a thread or a process."""
        doings = translated(samples["index"], self._doings.__getitem__)
        waits: Array = (doings > Doing.IMPORT) & (samples["type"] == BLOCKED)
        return waits

    def _count_short_children(
        self, slow: _Slow, left: Array, causes: collections.Counter[_Cause]
    ) -> Array:
        """Their times are not kept, so they take an even share of whatever time is left."""
        short, whole = self._short_children[slow.key], int(left.sum())
        if not short or not whole:
            return left
        taken = min(short.total(), whole)
        for site, time in short.items():
            causes["child", self._activity.sites[site].name] += time * taken // short.total()
        remaining: Array = np.diff(
            np.cumsum(left * (1 - taken / whole)).astype(np.int64), prepend=0
        )
        return remaining

    def _name(self, kind: str, row: np.void) -> str:
        if kind == "child":
            return self._activity.sites[int(row["site"])].name
        if kind == "python":
            return str(own_frame(self._activity.stacks[int(row["index"])][::-1]))
        if kind == "gc":
            return "gc"
        tid = int(row["holder" if kind == "gil" else "tid"])
        key = tid, int(row["start"]), int(row["end"])
        if key not in self._culprits:
            self._culprits[key] = self._culprit(*key) or (
                self._thread_names.get(tid, "") if kind == "gil" else ""
            )
        return self._culprits[key]

    def _culprit(self, tid: int, start: int, end: int) -> str | None:
        """Returns the line that a thread was mostly on, or else the task that it was in."""
        profile = self._activity.profile(tid, np.array([(start, end)], TIMES)).without(GIL)
        frame = own_frame(profile.stack((end - start) / 2))
        return str(frame) if frame else profile.task((end - start) / 2)
