"""Reads the selected part of a whole trace. Every report and export starts from here."""

import collections
import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, field

import numpy as np

from pyittbind.trace._read import jobs, parallel
from pyittbind.trace._read.layouts import CONTINUED, OUTLIVES_PARENT, TIME_LIMIT, Depth, RecordKind
from pyittbind.trace._read.life import Moment
from pyittbind.trace._read.parallel import Merge, Progress, Reading, Result
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, FlowPlan, Scan
from pyittbind.trace._read.selection import Selection


@dataclass(frozen=True)
class Survey:
    """What must be known about a recording in advance, but takes a pass over it to find out."""

    first_ns: int | None
    last_ns: int
    record_counts: dict[int, int]  # By kind, without the tasks and their arguments.
    has_flows: bool
    name_count: int
    sampled_ns: int  # Summed over its threads.
    last_alive_ns: int


@dataclass(frozen=True)
class Source:
    """The recordings of a trace, and the selection from them."""

    recordings: list[ProcessRecording]
    skipped: list[str]  # A warning for each file that could not be opened.
    selection: Selection = field(default_factory=Selection)
    progress: Progress | None = None
    surveys: dict[ProcessRecording, Survey] = field(default_factory=dict)
    executor: Executor | None = None

    @property
    def size(self) -> int:
        return sum(recording.size for recording in self.recordings)

    def as_of_now(self) -> "Source":
        """Finds out again which processes are alive. Call it once, at the start of a reading."""
        moment = Moment.now()
        for recording in self.recordings:
            recording.look_again(moment)
        return self

    def results(
        self,
        work: Callable[[Reading], Result],
        merge: Merge[Result],
        among: Iterable[int] | None = None,
    ) -> Iterator[Result]:
        """Runs `work` on each recording, and yields the results in order, some already merged.

        `among` gives the positions of the recordings, if only some are to be read.
        Both functions and the results must be fit to pickle, since an executor may need that.
        """
        if self.selection.cuts:
            self.survey()
        positions = range(len(self.recordings)) if among is None else sorted(among)
        chosen = {position: self.recordings[position] for position in positions}
        return parallel.results(work, merge, chosen, self.selection, self.executor, self.progress)

    def merged(
        self,
        work: Callable[[Reading], Result],
        merge: Merge[Result],
        among: Iterable[int] | None = None,
    ) -> Result:
        return functools.reduce(merge, self.results(work, merge, among))

    def _results(
        self, work: Callable[[Reading], Result], merge: Merge[Result], among: list[ProcessRecording]
    ) -> Iterator[Result]:
        chosen = dict(enumerate(among))
        return parallel.results(work, merge, chosen, self.selection, self.executor, self.progress)

    def batches(self, *, depth: Depth = Depth.TASKS, flow_lanes: bool = False) -> Iterator[Batch]:
        """With `flow_lanes`, the tasks of each flow of work get their lane of the timeline."""
        if self.selection.cuts or flow_lanes:
            self.survey()
        for recording, *sizes in self._with_sizes():
            plan = None
            if flow_lanes and self.surveys[recording].has_flows:
                plan = _flow_plan(self._with_progress(Scan(recording).batches(), *sizes))
            batches = self.batches_of(recording, depth=depth, flow_plan=plan)
            yield from self._with_progress(batches, *sizes)

    def batches_of(
        self,
        recording: ProcessRecording,
        *,
        depth: Depth = Depth.TASKS,
        flow_plan: FlowPlan | None = None,
    ) -> Iterator[Batch]:
        if windows := self.selection.windows(recording.dividing_cuts):
            yield from Scan(
                recording, self.selection, windows, depth=depth, flow_plan=flow_plan
            ).batches()

    def survey(self) -> list[Survey]:
        """Skims each recording, only once. This also fills in its thread names and its cuts."""
        unknown = [one for one in self.recordings if one not in self.surveys]
        found = itertools.chain.from_iterable(self._results(_survey, operator.iadd, unknown))
        self.surveys.update(zip(unknown, found, strict=True))
        if unknown:
            extents = {
                one: (survey.first_ns, survey.last_ns)
                for one, survey in self.surveys.items()
                if survey.first_ns is not None
            }
            jobs.follow_cuts(self.recordings, extents)
        return [self.surveys[recording] for recording in self.recordings]

    def first_ns(self) -> int:
        return min((one.first_ns for one in self.survey() if one.first_ns is not None), default=0)

    def warnings(self) -> list[str]:
        # Damage shows only while reading, so read any recording that has not been read yet.
        unread = [one for one in self.recordings if one.status is None]
        collections.deque(self._results(_read_through, operator.add, unread), maxlen=0)
        return self.skipped + joined_warnings(self.recordings)

    def _with_progress(
        self, batches: Iterator[Batch], size_before: int, size: int
    ) -> Iterator[Batch]:
        for batch in batches:
            if self.progress:
                self.progress(min(size_before + batch.scan.status.bytes_read, size), size)
            yield batch

    def _with_sizes(self) -> Iterator[tuple[ProcessRecording, int, int]]:
        """Yields each recording, the size of those before it, and the size of all of them."""
        before = itertools.accumulate((one.size for one in self.recordings), initial=0)
        return zip(self.recordings, before, itertools.repeat(self.size), strict=False)


def joined_warnings(recordings: list[ProcessRecording]) -> list[str]:
    """Many ranks tend to have the same warning, so this gives each warning only once."""
    affected: dict[str, list[ProcessRecording]] = {}
    for recording in recordings:
        for message in recording.warnings():
            affected.setdefault(message, []).append(recording)
    return [f"{_names(whom)}: {message}" for message, whom in affected.items()]


def _survey(reading: Reading) -> list[Survey]:
    scan = Scan(reading.recording, depth=Depth.SKIM)
    kinds: collections.Counter[int] = collections.Counter()
    sampled_ns = 0
    for batch in reading.watch(scan):
        sampled_ns += int(
            batch.records["count"].sum(where=batch.records["kind"] == RecordKind.SAMPLE)
        )
        kinds.update(dict(enumerate(np.bincount(batch.records["kind"]).tolist())))
    # A skim also counts the tasks that began before the part of the recording that a pack holds.
    first = max(scan.status.first, scan.windows[0][0]) if scan.windows else TIME_LIMIT
    known_first = first if first < TIME_LIMIT else None
    has_flows, name_count = bool(scan.status.has_flows), reading.recording.name_count
    last, last_alive = scan.status.last, scan.status.last_alive
    return [Survey(known_first, last, +kinds, has_flows, name_count, sampled_ns, last_alive)]


def _read_through(reading: Reading) -> int:
    return sum(1 for _ in reading.watch(Scan(reading.recording)))


def _flow_plan(batches: Iterator[Batch]) -> FlowPlan:
    outliving, continued = [], []
    for batch in batches:
        began, flags = batch.tasks["began"], batch.tasks["flags"]
        outliving.append(began[flags & OUTLIVES_PARENT != 0])
        continued.append(began[flags & CONTINUED != 0])
    return FlowPlan(np.sort(np.concatenate(outliving)), np.sort(np.concatenate(continued)))


def _names(recordings: list[ProcessRecording]) -> str:
    first = recordings[0].title
    return first if len(recordings) == 1 else f"{first} and {len(recordings) - 1} more"
