"""Runs some work on each recording of a trace, here or on an executor, and merges the results.

The work gets a copy of the recording, so that the names which it reads are freed afterwards. What
else it has found out, such as warnings, goes back to the original.
"""

import collections
import functools
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from typing import Generic, NamedTuple, TypeVar

from pyittbind.trace._read.layouts import Depth
from pyittbind.trace._read.recording import Findings, ProcessRecording
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace._read.selection import Selection

# This is called with the number of bytes read so far in one pass, and the size of the trace.
Progress = Callable[[int, int], None]
Result = TypeVar("Result")
# Joins a result to that of later recordings. It may change and return its first argument.
Merge = Callable[[Result, Result], Result]

# Small recordings share a job, since sending and merging each one's result can cost more than
# reading it. A job is full at this size, or at the share of the trace that gives this many jobs.
_JOB_BYTES = 32 << 20
_JOBS = 64


class Reading(NamedTuple):
    """One recording, as the work sees it."""

    recording: ProcessRecording
    number: int  # Its position in the trace.
    selection: Selection
    # This is called with the number of the recording's bytes that have been read.
    progress: Callable[[int], None] | None

    def batches(self, depth: Depth = Depth.TASKS) -> Iterator[Batch]:
        """Yields the selected part, or nothing if the recording has none of the selected cuts."""
        if windows := self.selection.windows(self.recording.dividing_cuts):
            yield from self.watch(Scan(self.recording, self.selection, windows, depth=depth))

    def watch(self, scan: Scan) -> Iterator[Batch]:
        """Yields the batches of any scan, and reports the progress."""
        for batch in scan.batches():
            if self.progress:
                self.progress(scan.status.bytes_read)
            yield batch


class _Job(Generic[Result]):
    """Reads some recordings. It takes no arguments, because Dask would look inside those."""

    def __init__(
        self,
        work: Callable[[Reading], Result],
        merge: Merge[Result],
        selection: Selection,
        recordings: dict[int, ProcessRecording],
    ) -> None:
        self._work, self._merge, self._selection = work, merge, selection
        self._copiers = {number: one.copier() for number, one in recordings.items()}
        self.progress: Callable[[int], None] | None = None

    def __call__(self) -> tuple[Result, dict[int, Findings]]:
        findings: dict[int, Findings] = {}

        def read(number: int) -> Result:
            recording = self._copiers[number]()
            result = self._work(Reading(recording, number, self._selection, self.progress))
            findings[number] = recording.findings()
            recording.forget_names()
            return result

        return functools.reduce(self._merge, map(read, self._copiers)), findings


def results(
    work: Callable[[Reading], Result],
    merge: Merge[Result],
    recordings: Mapping[int, ProcessRecording],
    selection: Selection,
    executor: Executor | None,
    progress: Progress | None,
) -> Iterator[Result]:
    """Yields the merged result of each run of consecutive recordings, in their order."""
    done, size = 0, sum(one.size for one in recordings.values())
    runs = list(_runs(recordings, min(size // _JOBS, _JOB_BYTES) if executor else 0))
    jobs = (_Job(work, merge, selection, run) for run in runs)

    def report(more: int) -> None:
        if progress:
            progress(min(done + more, size), size)

    def run_here(job: _Job[Result]) -> tuple[Result, dict[int, Findings]]:
        job.progress = report
        return job()

    futures = collections.deque(map(executor.submit, jobs) if executor else ())
    # Each future is dropped once it is taken, since it holds on to its result.
    outcomes = (futures.popleft().result() for _ in runs) if executor else map(run_here, jobs)
    try:
        for result, findings in outcomes:
            for number, found in findings.items():
                recordings[number].learn(found)
                done += recordings[number].size
            if executor:
                report(0)
            yield result
    finally:
        for future in futures:
            future.cancel()


def _runs(
    recordings: Mapping[int, ProcessRecording], full_at: int
) -> Iterator[dict[int, ProcessRecording]]:
    run, size = {}, 0
    for number, recording in recordings.items():
        run[number] = recording
        size += recording.size
        if size >= full_at:
            yield run
            run, size = {}, 0
    if run:
        yield run
