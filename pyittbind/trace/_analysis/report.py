"""Builds a report, in one pass over the trace."""

import collections
import functools
import operator
from typing import Any, get_args

from pyittbind.trace._analysis.layers import Layers
from pyittbind.trace._analysis.steps import Steps
from pyittbind.trace._analysis.task_rows import Sort, TaskRows
from pyittbind.trace._analysis.task_totals import By, TaskTotals, describe_owner
from pyittbind.trace._kinds import registry, task
from pyittbind.trace._kinds.base import Row, Section
from pyittbind.trace._read import layouts
from pyittbind.trace._read.families import role
from pyittbind.trace._read.jobs import follow_cuts, unclear_ranks
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.source import Source

Report = dict[str, Any]

SECTIONS: list[type[Section]] = [Steps, Layers, *registry.SECTIONS]

# A report lists at most this many unfinished tasks one by one. Its counts include all of them.
_MAX_OPEN_TASKS = 10_000
_SHARED_THREAD = (
    "the samples within an overlapped task are all that its thread ran meanwhile, "
    "other coroutines included"
)


class Analysis:
    """Reads the trace and holds the totals. A report or a summary then takes its rows from here."""

    def __init__(
        self,
        source: Source,
        by: By | None,
        by_arg: str | None,
        tree: bool,
        sort: Sort | None,
        top: int | None,
    ) -> None:
        _check(by, by_arg, sort, top)
        recordings = source.recordings
        ranks = collections.Counter(one.process.rank for one in recordings if by == "rank")
        shared_ranks = frozenset(rank for rank, count in ranks.items() if count > 1)
        add_up = functools.partial(_Totals, by, by_arg, tree, shared_ranks)
        totals = source.merged(add_up, _Totals.merge)

        self.top = top
        # Whether the user has said how the tasks are to be split or ordered.
        self.is_arranged = bool(by or tree or sort) or by_arg is not None
        self._flat, self._recordings = totals.flat, recordings
        sort = sort or "total"
        self.tasks = self.tasks_by(sort)
        self.tree = TaskRows(totals.nested, sort, recordings) if totals.nested else None
        self.sections = totals.sections
        # The rows of every section but those of tasks, by the section's key.
        self.rows = {section.key: section.rows() for section in self.sections}
        if by:
            imbalance = self.tasks.imbalance({rank for rank in ranks if rank is not None})
            self.rows = {"imbalance": imbalance} | self.rows
        self.facts: Report = totals.overview.facts(source) | {"warnings": source.warnings()}
        self.has_patterns = bool(source.selection.names or source.selection.domains)
        if self.has_patterns and self.rows["samples"] and self._has_overlapped_row():
            self.facts["warnings"] += [_SHARED_THREAD]
        if by == "rank":
            self.facts["warnings"] += unclear_ranks(recordings)
        if totals.flat.values is not None:
            self.facts["warnings"] += totals.flat.values.warnings()

    def tasks_by(self, sort: Sort) -> TaskRows:
        return TaskRows(self._flat, sort, self._recordings)

    def _has_overlapped_row(self) -> bool:
        return any(row["kind"] == "overlapped" for row in self.tasks.flat(self.top))

    def report(self) -> Report:
        report: Report = {"tasks": self.tasks.flat(self.top)}
        if self.tree:
            report["tree"], _ = self.tree.tree(self.top)
        whole = {section.key for section in self.sections if section.is_always_whole}
        for key, rows in self.rows.items():
            report[key] = rows if key in whole else rows[: self.top]
        return report | self.facts


class _Totals:
    """Adds up one recording. The totals of later ones can then be merged into it."""

    def __init__(
        self,
        by: By | None,
        by_arg: str | None,
        tree: bool,
        shared_ranks: frozenset[int | None],
        reading: Reading,
    ) -> None:
        self.flat = TaskTotals(reading, by, by_arg)
        self.nested = TaskTotals(reading, by, by_arg, tree=True) if tree else None
        self.overview = _Overview(reading.number)
        self.sections = [section() for section in SECTIONS]
        for batch in reading.batches(layouts.Depth.CALL_TREE if tree else layouts.Depth.TASKS):
            for part in self._parts():
                part.add(batch)
        for section in self.sections:
            section.end_scan()
        for tasks in filter(None, (self.flat, self.nested)):
            tasks.end_scan()
            # No other recording adds to these rows. Keeping their durations for a thousand ranks
            # would take gigabytes.
            if by and reading.recording.process.rank not in shared_ranks:
                tasks.statistics.settle()

    def _parts(self) -> list[Any]:
        return [self.flat, *filter(None, [self.nested]), self.overview, *self.sections]

    def merge(self, later: "_Totals") -> "_Totals":
        for ours, theirs in zip(self._parts(), later._parts(), strict=True):
            ours.merge(theirs)
        return self


def _check(by: By | None, by_arg: str | None, sort: Sort | None, top: int | None) -> None:
    if by is not None and by not in get_args(By):
        raise ValueError(f"by must be one of {', '.join(get_args(By))}, not {by!r}")
    if by_arg is not None and not isinstance(by_arg, str):
        raise TypeError(f"by_arg must be the key of an argument, not {by_arg!r}")
    if sort is not None and sort not in get_args(Sort):
        raise ValueError(f"sort must be one of {', '.join(get_args(Sort))}, not {sort!r}")
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1, not {top}")


class _Overview:
    """Collects what every report has: the processes, the time covered, and what is incomplete."""

    def __init__(self, process: int) -> None:
        # A process is given by the position of its recording in the trace.
        self._process = process
        self._extents: dict[int, tuple[int, int]] = {}
        self._open: list[tuple[int, int, Row]] = []
        self._counts = {"count": 0, "unfinished": 0, "began_before_window": 0}
        self._counts |= {"samples_taken": 0, "samples_failed": 0}

    def add(self, batch: Batch) -> None:
        status = batch.scan.status
        if status.first <= status.last:
            self._extents[self._process] = (status.first, status.last)
        # Copy the column, since each use of it in place would pull whole rows through the cache.
        flags = batch.tasks["flags"].copy()
        unfinished = batch.tasks[flags & layouts.UNFINISHED != 0]
        self._counts["count"] += len(flags) - len(unfinished)
        self._counts["unfinished"] += len(unfinished)
        self._counts["began_before_window"] += int((flags & layouts.BEGAN_BEFORE != 0).sum())
        pulses = batch.records.compress(batch.records["kind"] == layouts.RecordKind.PULSE)
        self._counts["samples_taken"] += sum(pulses["count"].tolist())
        self._counts["samples_failed"] += sum(pulses["index"].tolist())
        listed = unfinished[: _MAX_OPEN_TASKS - len(self._open)]
        self._open += ((self._process, *found) for found in task.open_rows(batch, listed))

    def merge(self, later: "_Overview") -> None:
        self._extents.update(later._extents)
        self._open += later._open[: _MAX_OPEN_TASKS - len(self._open)]
        for name, count in later._counts.items():
            self._counts[name] += count

    def facts(self, source: Source) -> Report:
        recordings = source.recordings
        if not source.surveys:  # A survey has done this already.
            follow_cuts(recordings, {recordings[one]: ends for one, ends in self._extents.items()})
        open_tasks = [row | describe_owner(recordings[one], tid) for one, tid, row in self._open]
        open_tasks.sort(key=operator.itemgetter("host", "pid", "tid", "start_ns", "depth"))
        return {
            "open_tasks": open_tasks,
            "cuts": [
                {"name": name, "start_ns": start, "end_ns": end} | describe_owner(recordings[one])
                for one, (first, last) in self._extents.items()
                for name, start, end in recordings[one].parts((first, last + 1))
                if source.selection.keeps_cut(name)
            ],
            "processes": [_process_row(recording) for recording in source.recordings],
            "start_ns": min((first for first, _ in self._extents.values()), default=0),
            "end_ns": max((last for _, last in self._extents.values()), default=0),
            **self._counts,
            "dropped": sum(recording.process.dropped for recording in source.recordings),
        }


def _process_row(recording: ProcessRecording) -> Row:
    process, status = recording.process, recording.status
    return describe_owner(recording) | {
        "role": role(recording),
        "command": list(process.command),
        "state": recording.state,
        "dropped": process.dropped,
        "clock_offset_ns": recording.offset,
        "ring_start_ns": status.ring_start + recording.offset
        if status and status.ring_start
        else None,
    }
