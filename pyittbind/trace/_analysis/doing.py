"""Works out what the threads of one process are doing at the end of its recording."""

import collections
from collections.abc import Iterable, Iterator

import numpy as np

from pyittbind.trace._analysis.task_totals import describe_owner
from pyittbind.trace._kinds import task
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, columns
from pyittbind.trace._read.families import role
from pyittbind.trace._read.grouping import last_by_thread
from pyittbind.trace._read.layouts import RecordKind
from pyittbind.trace._read.life import FRESH_NS, LAST_TIME_KIND, State
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.stacks import Frame

# The rate is that of this many steps. native/reader/sifter.h keeps as many from each chunk.
_STEPS = 16
_MOST_OPEN_TASKS = 1000
_SECOND = 10**9
# The collector's own thread, which takes samples and reads the resources, has this name.
_OUR_THREAD = "pyittbind"


class _Thread:
    def __init__(self) -> None:
        self.last_event = 0
        # Whether it has left its last chunk, as it does when it ends. It is None if the thread has
        # only been sampled, or the recording has no chunks.
        self.has_left: bool | None = None
        # The start and end of each of its latest steps.
        self.steps: collections.deque[tuple[int, int]] = collections.deque(maxlen=_STEPS)
        self.frames: list[Frame] = []
        self.sampled_state: str | None = None
        self.open_tasks: list[Row] = []
        self.open_count = 0

    def steps_per_second(self, now: int) -> float | None:
        if not self.steps:
            return None
        last_end = self.steps[-1][1]
        span = max(last_end - self.steps[0][0], 1)
        has_stalled = now - last_end > max(3 * span / len(self.steps), span, _SECOND)
        return 0.0 if has_stalled else len(self.steps) * _SECOND / span


class Doing:
    """It can be given a whole scan, or one round after another of a file that is followed."""

    def __init__(self, recording: ProcessRecording) -> None:
        self.recording = recording
        self._threads: dict[int, _Thread] = collections.defaultdict(_Thread)
        self._step_sites: list[int] = []
        self._last_record = self._last_alive = 0
        # The time on our side at which a round last brought new records, apart from the first.
        self._grew_at: int | None = None

    def read(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self._add_steps(batch)
            self._add_events(batch)
        status = batch.scan.status
        if self._last_record and status.last_record > self._last_record:
            self._grew_at = self.recording.life.now
        self._last_record, self._last_alive = status.last_record, status.last_alive
        for thread in self._threads.values():
            thread.frames, thread.sampled_state = [], None
            thread.open_tasks, thread.open_count = [], 0
        self._take_open_tasks(batch)
        self._take_stacks(batch)

    def _add_steps(self, batch: Batch) -> None:
        numbered = enumerate(batch.new_sites, batch.scan.sites.count - len(batch.new_sites))
        self._step_sites += [
            n for n, site in numbered if (site.kind, site.name) == ("task", "step")
        ]
        if self._step_sites and len(tasks := batch.tasks):
            is_whole = tasks["flags"] & (layouts.UNFINISHED | layouts.CLIPPED) == 0
            steps = tasks.compress(np.isin(tasks["site"], self._step_sites) & is_whole)
            for tid in set(steps["tid"].tolist()):
                latest = columns(steps.compress(steps["tid"] == tid)[-_STEPS:], "start duration")
                self._threads[tid].steps += ((start, start + time) for start, time in latest)

    def _add_events(self, batch: Batch) -> None:
        tasks, records = batch.tasks, batch.records
        ended_here = tasks["flags"] & (layouts.IRREGULAR | layouts.UNFINISHED) == 0
        self._note_events(tasks["tid"], tasks["start"] + tasks["duration"] * ended_here)
        records = records.compress(records["kind"] != RecordKind.PULSE)
        self._note_events(records["tid"], records["shown"])
        for tid, has_left in columns(
            records.compress(records["kind"] == LAST_TIME_KIND), "tid type"
        ):
            self._threads[tid].has_left = bool(has_left)

    def _note_events(self, tids: Array, times: Array) -> None:
        for tid, time in last_by_thread(tids, times).items():
            thread = self._threads[tid]
            thread.last_event = max(thread.last_event, time)

    def _take_open_tasks(self, last: Batch) -> None:
        # A task that was open at a gap in the recording is unfinished too, but ends there.
        tasks = last.tasks
        lasts = tasks["start"] + tasks["duration"] >= self._last_alive
        tasks = tasks.compress((tasks["flags"] & layouts.UNFINISHED != 0) & lasts)
        for tid, count in collections.Counter(tasks["tid"].tolist()).items():
            self._threads[tid].open_count = count
        oldest = np.lexsort((tasks["depth"], tasks["start"]))[:_MOST_OPEN_TASKS]
        for tid, row in task.open_rows(last, tasks.take(oldest)):
            self._threads[tid].open_tasks.append(row)

    def _take_stacks(self, last: Batch) -> None:
        samples = last.records.compress(last.records["kind"] == RecordKind.SAMPLE)
        for tid, start, time, state, stack in columns(samples, "tid shown count type index"):
            if start + time >= self._last_alive and state < len(layouts.THREAD_STATES):
                thread = self._threads[tid]
                thread.frames = self.recording.stacks.frames(stack)
                thread.sampled_state = layouts.THREAD_STATES[state]

    def _state(self) -> State:
        """Where its lock does not tell, a process that is recording is alive."""
        life = self.recording.life
        signs = (self._last_record, self._grew_at)
        is_fresh = any(time and abs(life.now - time) < FRESH_NS for time in signs)
        return "alive" if life.may_be_alive and is_fresh else life.state

    def rows(self) -> tuple[Row, list[Row]]:
        """Returns the row of the process, and those of its threads."""
        recording, state = self.recording, self._state()
        is_current = state == "alive" and not recording.process.dropped
        now = self._last_alive if is_current else max(self._last_alive, recording.life.now)
        shared = {"role": role(recording), "state": state}
        threads = [
            describe_owner(recording, tid) | shared | self._describe(thread, state, now)
            for tid, thread in self._listed(state == "alive")
        ]
        process = describe_owner(recording) | shared
        process |= {"alive": state == "alive", "command": list(recording.process.command)}
        return process | {"silent_ns": now - (self._last_record or now)}, threads

    def _has_ended(self, thread: _Thread) -> bool:
        # A busy thread also leaves its chunk, but only for a moment, or when the file is full.
        is_gone = bool(thread.has_left) and self._last_alive - thread.last_event > _SECOND
        return is_gone and not thread.frames and not self.recording.process.dropped

    def _listed(self, is_alive: bool) -> Iterator[tuple[int, _Thread]]:
        pid, names = self.recording.process.pid, self.recording.thread_names

        def may_be_idle(tid: int, thread: _Thread) -> bool:
            is_known = thread.has_left is not None and names.get(tid) != _OUR_THREAD
            return is_known and not self._has_ended(thread)

        listed = {
            tid: thread
            for tid, thread in self._threads.items()
            if thread.open_count
            or thread.frames
            or tid == pid
            or (is_alive and may_be_idle(tid, thread))
        }
        listed = listed or {pid: self._threads[pid]}
        return iter(sorted(listed.items(), key=lambda item: (item[0] != pid, item[0])))

    def _describe(self, thread: _Thread, state: State, now: int) -> Row:
        own = (frame for frame in thread.frames if not frame.function.is_library)
        is_current = state == "alive" and not self.recording.process.dropped
        return {
            "alive": state == "alive" and not self._has_ended(thread),
            "silent_ns": max(now - (thread.last_event or self._last_record or now), 0),
            "steps_per_second": thread.steps_per_second(now) if is_current else None,
            "sampled_state": thread.sampled_state,
            "stack": list(map(str, thread.frames)),
            "own_line": next(map(str, own), None),
            "unfinished": thread.open_count,
            "open_tasks": thread.open_tasks,
        }
