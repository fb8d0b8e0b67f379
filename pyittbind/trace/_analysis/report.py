"""Builds a report, in one pass over the trace."""

from typing import Any, get_args

from pyittbind.trace._analysis.task_rows import Sort, TaskRows
from pyittbind.trace._analysis.task_totals import By, TaskTotals, describe_owner
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._kinds.registry import SECTIONS
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import columns
from pyittbind.trace._read.jobs import unclear_ranks
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.selection import parts
from pyittbind.trace._read.source import Source

Report = dict[str, Any]

# A report lists at most this many unfinished tasks one by one. Its counts include all of them.
_MAX_OPEN_TASKS = 10_000


class Analysis:
    """Reads the trace and holds the totals. A report or a summary then takes its rows from here."""

    def __init__(
        self, source: Source, by: By | None, tree: bool, sort: Sort, top: int | None
    ) -> None:
        _check(by, sort, top)
        flat, nested, overview = TaskTotals(by), TaskTotals(by, tree=True), _Overview()
        sections = [section() for section in SECTIONS]
        for batch in source.batches(depth=layouts.Depth.CALL_TREE if tree else layouts.Depth.TASKS):
            flat.add(batch)
            overview.add(batch)
            if tree:
                nested.add(batch)
            for section in sections:
                section.add(batch)

        self.top = top
        self.tasks = TaskRows(flat, sort)
        self.tree = TaskRows(nested, sort) if tree else None
        self.sections = sections
        # The rows of every section but those of tasks, by the section's key.
        self.rows = {section.key: section.rows() for section in sections}
        if by:
            ranks = {recording.process.rank for recording in source.recordings if by == "rank"}
            imbalance = self.tasks.imbalance(sorted(rank for rank in ranks if rank is not None))
            self.rows = {"imbalance": imbalance} | self.rows
        self.facts: Report = overview.facts(source) | {"warnings": source.warnings()}
        if by == "rank":
            self.facts["warnings"] += unclear_ranks(source.recordings)

    def report(self) -> Report:
        report: Report = {"tasks": self.tasks.flat(self.top)}
        if self.tree:
            report["tree"], _ = self.tree.tree(self.top)
        return report | {name: rows[: self.top] for name, rows in self.rows.items()} | self.facts


def _check(by: By | None, sort: Sort, top: int | None) -> None:
    if by is not None and by not in get_args(By):
        raise ValueError(f"by must be one of {', '.join(get_args(By))}, not {by!r}")
    if sort not in get_args(Sort):
        raise ValueError(f"sort must be one of {', '.join(get_args(Sort))}, not {sort!r}")
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1, not {top}")


class _Overview:
    """Collects what every report has: the processes, the time covered, and what is incomplete."""

    def __init__(self) -> None:
        self._extents: dict[ProcessRecording, tuple[int, int]] = {}
        self._open: list[tuple[ProcessRecording, int, Row]] = []
        self._counts = {"count": 0, "unfinished": 0, "began_before_window": 0}

    def add(self, batch: Batch) -> None:
        recording, status = batch.scan.recording, batch.scan.status
        if status.first <= status.last:
            first, last = self._extents.get(recording, (status.first, status.last))
            self._extents[recording] = (min(first, status.first), max(last, status.last))
        # Copy the column, since each use of it in place would pull whole rows through the cache.
        flags = batch.tasks["flags"].copy()
        unfinished = batch.tasks[flags & layouts.UNFINISHED != 0]
        self._counts["count"] += len(flags) - len(unfinished)
        self._counts["unfinished"] += len(unfinished)
        self._counts["began_before_window"] += int((flags & layouts.BEGAN_BEFORE != 0).sum())
        listed = unfinished[: _MAX_OPEN_TASKS - len(self._open)]
        for site, tid, depth, start, duration in columns(listed, "site tid depth start duration"):
            times = {"depth": depth, "start_ns": start, "duration_ns": duration}
            self._open.append((recording, tid, batch.scan.sites[site]._asdict() | times))

    def facts(self, source: Source) -> Report:
        open_tasks = [row | describe_owner(recording, tid) for recording, tid, row in self._open]
        open_tasks.sort(key=lambda row: (row["host"], row["pid"], row["tid"], row["start_ns"]))
        return {
            "open_tasks": open_tasks,
            "cuts": [
                {"name": name, "start_ns": start, "end_ns": end} | describe_owner(recording)
                for recording, (first, last) in self._extents.items()
                for name, start, end in parts(recording.cuts, (first, last + 1))
                if recording.cuts and all(name in wanted for wanted in source.selection.cuts)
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
        "command": list(process.command),
        "dropped": process.dropped,
        "clock_offset_ns": recording.offset,
        "ring_start_ns": status.ring_start + recording.offset
        if status and status.ring_start
        else None,
    }
