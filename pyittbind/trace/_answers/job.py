"""Reads each process once, and keeps the little that the findings need of it."""

import collections
import functools
import operator
from collections.abc import Generator, Iterator
from typing import NamedTuple

from pyittbind.trace._analysis.collectives import Origin
from pyittbind.trace._answers.ending import Ending, ThreadEnd
from pyittbind.trace._answers.evidence import Profile, Question
from pyittbind.trace._answers.findings import Cast, Finding
from pyittbind.trace._answers.lineup import Collectives, Group, GroupKey, merge_groups
from pyittbind.trace._answers.pace import Pace
from pyittbind.trace._answers.sampled import Sampled, sample_rows
from pyittbind.trace._answers.stalls import Stalls
from pyittbind.trace._answers.suspicions import Suspector, Suspicion
from pyittbind.trace._read.families import Families, role
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.selection import ALL_TIME
from pyittbind.trace._read.source import Source

# An inquiry yields its questions once, is sent their answers, and returns its findings. So the
# questions of all inquiries take only one more pass over the processes that they are about.
Inquiry = Generator[list[Question], list[Profile], list[Finding]]

# A group is not lined up if its ranks disagree on the names of more than this share of its calls.
_MOST_MISMATCHES = 0.05


class ProcessFacts(NamedTuple):
    first: int
    last: int
    last_record: int
    last_alive: int
    # The thread that has the steps, or else the main one.
    working_thread: int
    # Whether neither a ring nor a selection has cut its beginning off.
    has_start: bool
    has_samples: bool
    has_data_waits: bool
    # The bits of the watchers that are known to have been on.
    watchers: int
    suspicions: list[Suspicion]
    longest_block: int
    # This is None if the end of the process lies outside the selected time.
    threads: dict[int, ThreadEnd] | None
    # See Ending for these two.
    exception: str | None
    interrupted: tuple[str, int] | None


class _Facts(NamedTuple):
    processes: dict[int, ProcessFacts]
    groups: dict[GroupKey, Group]

    def merge(self, later: "_Facts") -> "_Facts":
        self.processes.update(later.processes)
        merge_groups(self.groups, later.groups)
        return self


def _read(reading: Reading) -> _Facts:
    recording, scan = reading.recording, None
    pace, collectives, stalls, ending = Pace(), Collectives(), Stalls(), Ending()
    sampled = Sampled(recording.stacks)
    for batch in reading.batches():
        scan, samples = batch.scan, sample_rows(batch)
        for part in (pace, collectives, stalls):
            part.add(batch)
        ending.add(batch, samples)
        if len(samples):
            sampled.add(batch, samples)
    if scan is None or scan.status.first > scan.status.last:
        return _Facts({}, {})
    pace.end_scan()
    status, pid = scan.status, recording.process.pid
    lacks_events = (
        status.damaged or status.overtaken or recording.process.dropped or scan.is_thinned
    )
    is_whole = list(scan.windows) == [ALL_TIME] and not status.ring_start and not lacks_events
    selected = status.first if status.ring_start else scan.windows[0][0], scan.windows[-1][1]
    has_end = selected[1] > status.last_alive and not lacks_events
    suspector = Suspector(
        pace, stalls, sampled, (status.first, status.last), selected, recording.state != "alive"
    )
    facts = ProcessFacts(
        *(status.first, status.last, status.last_record, status.last_alive),
        working_thread=int(pace.steps["tid"][0]) if len(pace.steps) else pid,
        has_start=selected[0] == ALL_TIME[0],
        has_samples=sampled.has_any,
        has_data_waits=pace.has_loop and len(pace.data) > 0,
        watchers=sampled.watchers_on | stalls.watchers_seen,
        suspicions=list(suspector.suspicions(pid)),
        longest_block=suspector.longest_block(),
        threads=ending.threads(scan) if has_end else None,
        exception=ending.exception,
        interrupted=ending.interrupted,
    )
    return _Facts({reading.number: facts}, dict(collectives.groups(reading.number, pace, is_whole)))


class Job:
    """A process is given by the position of its recording. One with no events has no facts."""

    def __init__(self, source: Source) -> None:
        self.recordings = source.recordings
        self.processes, self.groups = source.merged(_read, _Facts.merge)
        self.warnings: list[str] = []
        self.lined_up = list(self._line_up())
        members = {process for group in self.groups.values() for process in group.tails}
        # A rank's helpers have its number too. They start later, and call no collectives.
        order = sorted(
            (one for one in self.processes if self.recordings[one].process.rank is not None),
            key=lambda one: (
                one in members,
                not role(self.recordings[one]),
                -self.processes[one].first,
            ),
        )
        self.cast = Cast(
            self.recordings, {self.recordings[one].process.rank or 0: one for one in order}
        )

    def length(self, process: int) -> int:
        return self._lengths[self.cast.first_file[process]]

    @functools.cached_property
    def _lengths(self) -> collections.Counter[int]:
        lengths: collections.Counter[int] = collections.Counter()
        for process, facts in self.processes.items():
            lengths[self.cast.first_file[process]] += facts.last - facts.first
        return lengths

    def advice(self, process: int) -> str:
        """What to say if nothing shows where a process was."""
        return "" if self.processes[process].has_samples else "record with --auto to see the line"

    def workers(self, process: int) -> list[int]:
        return self._workers.get(process, [])

    @functools.cached_property
    def _workers(self) -> dict[int, list[int]]:
        numbers = {self.recordings[number]: number for number in self.processes}
        families = Families({one: self.processes[number].first for one, number in numbers.items()})
        return {
            numbers[parent]: [numbers[one] for one in children if role(one)]
            for parent, children in families.children.items()
        }

    def _line_up(self) -> Iterator[Group]:
        """Yields the groups whose ranks can be compared, and warns of the others."""
        for key, group in sorted(self.groups.items(), key=operator.itemgetter(0)):
            if problem := self._problem(group):
                self.warnings.append(f"{_title(key)} cannot be lined up, since {problem}")
            elif len(group.tails) > 1 and len(group.numbers):
                yield group

    def _problem(self, group: Group) -> str | None:
        count = len(group.tails)
        if group.size > 0 and count != group.size:
            return f"they have {group.size} ranks, and {count} in the trace recorded them"
        if self._has_several_runs(group):
            return "the trace holds several runs of a rank; read one run's files at a time"
        if count > 1 and not group.is_numbered:
            return (
                "only a part of them was recorded or selected, and they have no argument 'number'"
            )
        if group.mismatches > max(_MOST_MISMATCHES * len(group.numbers), 1):
            return "the ranks' calls differ; give each communicator's calls an argument 'group'"
        return None

    def _has_several_runs(self, group: Group) -> bool:
        """Processes may share a rank that they inherited, but then they run at the same time."""
        times = collections.defaultdict(list)
        for process in group.tails:
            recording, facts = self.recordings[process], self.processes[process]
            times[recording.boot, recording.process.rank].append((facts.first, facts.last))
        return any(max(some)[0] > min(last for _, last in some) for some in times.values())


def _title(key: GroupKey) -> str:
    origin, name, _ = key
    what = "NCCL's kernels" if origin == Origin.KERNEL else "the collectives"
    return f"{what} of the group {name!r}" if name else what
