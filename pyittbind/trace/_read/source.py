"""Reads the selected part of a whole trace. Every report and export starts from here."""

import collections
import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from pyittbind.trace._read.layouts import CONTINUED, OUTLIVES_PARENT, TIME_LIMIT, Depth
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, FlowPlan, Scan
from pyittbind.trace._read.selection import Selection

# This is called with the number of bytes read so far in one pass, and the size of the trace.
Progress = Callable[[int, int], None]


@dataclass(frozen=True)
class Survey:
    """What must be known about a recording in advance, but takes a pass over it to find out."""

    first_ns: int | None
    record_counts: dict[int, int]  # By kind, without the tasks and their arguments.
    has_flows: bool
    name_count: int


@dataclass(frozen=True)
class Source:
    """The recordings of a trace, and the selection from them."""

    recordings: list[ProcessRecording]
    skipped: list[str]  # A warning for each file that could not be opened.
    selection: Selection = field(default_factory=Selection)
    progress: Progress | None = None
    surveys: dict[ProcessRecording, Survey] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return sum(recording.size for recording in self.recordings)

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
        if windows := self.selection.windows(recording.cuts):
            yield from Scan(
                recording, self.selection, windows, depth=depth, flow_plan=flow_plan
            ).batches()

    def survey(self) -> list[Survey]:
        """Skims each recording, only once. This also fills in its thread names and its cuts."""
        for recording, *sizes in self._with_sizes():
            if recording not in self.surveys:
                scan = Scan(recording, depth=Depth.SKIM)
                kinds: collections.Counter[int] = collections.Counter()
                for batch in self._with_progress(scan.batches(), *sizes):
                    kinds.update(dict(enumerate(np.bincount(batch.records["kind"]).tolist())))
                first = scan.status.first
                self.surveys[recording] = Survey(
                    first if first < TIME_LIMIT else None,
                    +kinds,
                    bool(scan.status.has_flows),
                    len(recording.names),
                )
        return [self.surveys[recording] for recording in self.recordings]

    def first_ns(self) -> int:
        return min((one.first_ns for one in self.survey() if one.first_ns is not None), default=0)

    def warnings(self) -> list[str]:
        # Damage shows only while reading, so read any recording that has not been read yet.
        for recording, *sizes in self._with_sizes():
            if recording.status is None:
                collections.deque(self._with_progress(Scan(recording).batches(), *sizes), maxlen=0)
        # Many ranks tend to have the same warning, so give each warning only once.
        affected: dict[str, list[ProcessRecording]] = {}
        for recording in self.recordings:
            for message in recording.warnings():
                affected.setdefault(message, []).append(recording)
        return self.skipped + [f"{_names(whom)}: {message}" for message, whom in affected.items()]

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


def _flow_plan(batches: Iterator[Batch]) -> FlowPlan:
    outliving, continued = [], []
    for batch in batches:
        began, flags = batch.tasks["began"], batch.tasks["flags"]
        outliving.append(began[flags & OUTLIVES_PARENT != 0])
        continued.append(began[flags & CONTINUED != 0])
    return FlowPlan(np.sort(np.concatenate(outliving)), np.sort(np.concatenate(continued)))


def _names(recordings: list[ProcessRecording]) -> str:
    first = recordings[0].process.path.rpartition("/")[2]
    return first if len(recordings) == 1 else f"{first} and {len(recordings) - 1} more"
