"""Reads a process once more, to find what its threads did at the times that a finding is about."""

import collections
import dataclasses
import functools
import operator
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from pyittbind.trace._answers.pace import is_step
from pyittbind.trace._answers.sampled import sample_rows, sample_store, stack_of
from pyittbind.trace._answers.stalls import LOOP, watcher_of
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.grouping import Groups
from pyittbind.trace._read.intervals import Covered, Longest, interval_type, intervals
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Site
from pyittbind.trace._read.source import Source
from pyittbind.trace._read.stacks import Frame

# Frames from the outermost inwards.
Stack = tuple[Frame, ...]
_Key = TypeVar("_Key", bound=Hashable)

TIMES = interval_type()
_TASK = interval_type("tid", "site", "depth")


class Question(NamedTuple):
    process: int
    tid: int
    times: Array


@dataclasses.dataclass
class Profile:
    """How long a thread was in each stack and task. Those of several threads can be added up."""

    stacks: collections.Counter[Stack] = dataclasses.field(default_factory=collections.Counter)
    # By the task's depth and site.
    tasks: collections.Counter[tuple[int, Site]] = dataclasses.field(
        default_factory=collections.Counter
    )

    def add(self, other: "Profile", sign: int = 1) -> None:
        self.stacks.update({key: sign * time for key, time in other.stacks.items()})
        self.tasks.update({key: sign * time for key, time in other.tasks.items()})

    def stack(self, least_ns: float) -> list[Frame]:
        """Returns the deepest stack that holds this much time, with its innermost frame first."""
        found = list(self._heaviest_caller(least_ns))
        stacks = {
            one: time for one, time in self.stacks.items() if list(one[: len(found)]) == found
        }
        while stacks := {one: time for one, time in stacks.items() if len(one) > len(found)}:
            depth = len(found)
            function, time = _largest((one[depth].function, time) for one, time in stacks.items())
            if time < least_ns:
                break
            stacks = {one: time for one, time in stacks.items() if one[depth].function == function}
            frame, time = _largest((one[depth], time) for one, time in stacks.items())
            found.append(frame)
            if time < least_ns:  # The function is to blame, but no one call in it.
                break
            stacks = {one: time for one, time in stacks.items() if one[depth] == frame}
        return found[::-1]

    def _heaviest_caller(self, least_ns: float) -> Stack:
        """After a subtraction, the time of a caller can be less than that of its callee."""
        if min(self.stacks.values(), default=0) >= 0:
            return ()
        stack, time = _largest(
            (one[:depth], time)
            for one, time in self.stacks.items()
            for depth in range(len(one) + 1)
        )
        return stack if time >= least_ns else ()

    def task(self, least_ns: float, inside: str | None = None) -> str | None:
        """Returns the innermost task on the thread's stack that holds this much time."""
        # A step, and whatever lies around it, holds all that happens.
        floor = max(
            (depth for depth, site in self.tasks if is_step(site) or site.name == inside),
            default=-1,
        )
        found = [
            (depth, time, site.name)
            for (depth, site), time in self.tasks.items()
            if time >= least_ns and depth > floor and site.kind == "task"
        ]
        return max(found)[2] if found else None

    def overlapped(self, least_ns: float) -> list[str]:
        """Returns the overlapped tasks that were open for this long in all, the longest first."""
        times: collections.Counter[str] = collections.Counter()
        for (_, site), time in self.tasks.items():
            times[site.name] += time * (site.kind == "overlapped")
        return [name for name, time in times.most_common() if time >= max(least_ns, 1)]

    def without(self, watcher: int) -> "Profile":
        tasks = {key: time for key, time in self.tasks.items() if watcher_of(key[1]) != watcher}
        return Profile(self.stacks, collections.Counter(tasks))

    def place(self, least_ns: float) -> str:
        """Gives "in save (train.py:88), in the task 'checkpoint'", or as much as is known."""
        return place(self.stack(least_ns), self.task(least_ns))


def total(profiles: Iterable[Profile]) -> Profile:
    whole = Profile()
    for one in profiles:
        whole.add(one)
    return whole


def own_frame(stack: Sequence[Frame]) -> Frame | None:
    """Returns the innermost frame of the program's own, or else the innermost of all."""
    return next((one for one in stack if not one.function.is_library), stack[0] if stack else None)


def place(stack: Sequence[Frame], task: str | None) -> str:
    frame = own_frame(stack)
    return ", ".join([f"in {frame}"] * bool(frame) + [f"in the task {task!r}"] * bool(task))


def _largest(times: Iterable[tuple[_Key, int]]) -> tuple[_Key, int]:
    sums: collections.Counter[_Key] = collections.Counter()
    for key, time in times:
        sums[key] += time
    return sums.most_common(1)[0]


class Activity:
    """Keeps the samples and the tasks of one scan that touch some times."""

    def __init__(self, recording: ProcessRecording, times: Array) -> None:
        self._times = Covered(times)
        self._samples, self._tasks = sample_store(), Longest(_TASK)
        self.sites: Mapping[int, Site] = {}
        self.stacks: LazyDict[int, Stack] = LazyDict(
            lambda index: tuple(reversed(stack_of(recording.stacks, index)))
        )

    def add(self, batch: Batch) -> Array:
        """Returns a mask of the batch's tasks that touch the times."""
        self.sites, rows = batch.scan.sites, sample_rows(batch)
        self._samples.add(rows.compress(self._times.within(rows) > 0))
        tasks = batch.tasks
        touches: Array = self._times.between(tasks["start"], tasks["start"] + tasks["duration"]) > 0
        self._tasks.add(intervals(_TASK, tasks.compress(touches & (tasks["track"] == 0))))
        return touches

    def samples(self, tid: int) -> Array:
        rows = self._samples.rows()
        return rows.compress(rows["tid"] == tid)

    def profile(self, tid: int, times: Array) -> Profile:
        found, covered, tasks = Profile(), Covered(times), self._tasks.rows()
        for (index,), time in _sums(self.samples(tid), covered, "index"):
            found.stacks[self.stacks[index]] += time
        for (depth, number), time in _sums(tasks[tasks["tid"] == tid], covered, "depth", "site"):
            if watcher_of(site := self.sites[number]) != LOOP:
                found.tasks[depth, site] += time
        return found


def _sums(rows: Array, covered: Covered, *keys: str) -> Iterable[tuple[tuple[int, ...], int]]:
    times = covered.within(rows)
    if not times.any():
        return ()
    groups = Groups(*(rows[key][times > 0] for key in keys))
    return zip(groups, groups.reduced(np.add, times[times > 0]), strict=True)


def times_of(rows: Array) -> Array:
    times = np.empty(len(rows), TIMES)
    times["start"], times["end"] = rows["start"], rows["end"]
    return times


def ask(source: Source, questions: Sequence[Question]) -> list[Profile]:
    """Reads each process that a question is about, once."""
    asked: dict[int, dict[int, Question]] = collections.defaultdict(dict)
    for position, question in enumerate(questions):
        asked[question.process][position] = question._replace(times=times_of(question.times))
    if not asked:
        return []
    work = functools.partial(_answer, asked)
    answers = source.merged(work, operator.ior, among=asked)
    return [answers[position] for position in range(len(questions))]


def _answer(asked: Mapping[int, Mapping[int, Question]], reading: Reading) -> dict[int, Profile]:
    questions = asked[reading.number]
    activity = Activity(
        reading.recording, np.concatenate([one.times for one in questions.values()])
    )
    for batch in reading.batches():
        activity.add(batch)
    return {number: activity.profile(one.tid, one.times) for number, one in questions.items()}
