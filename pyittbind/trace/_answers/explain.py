"""Gathers the findings about a trace, the costliest first."""

import dataclasses
import math
from typing import Any

from pyittbind.trace._answers import evidence, hangs, slowdowns, stragglers
from pyittbind.trace._answers.findings import MILLISECOND, SECOND, Finding
from pyittbind.trace._answers.job import Inquiry, Job
from pyittbind.trace._answers.verdict import verdict
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.selection import Selection
from pyittbind.trace._read.source import Source


def in_time_only(source: Source) -> Source:
    """Keeps a selection's times. The cause of a task's delay is as a rule some other task."""
    selection = Selection(cuts=source.selection.cuts, window=source.selection.window)
    return dataclasses.replace(source, selection=selection)


def explain(source: Source) -> dict[str, Any]:
    source = in_time_only(source)
    job = Job(source)
    inquiry = slowdowns.together([*stragglers.inquiries(job), *slowdowns.inquiries(job)])
    found = sorted(
        [*hangs.findings(job), *_conclude(inquiry, source)], key=lambda one: -one.lost_ns
    )
    origin = source.first_ns() if found else 0
    return {
        "findings": [_row(job, one, origin) for one in found],
        "verdict": None if found else verdict(job),
        "warnings": source.warnings() + job.warnings,
    }


def _conclude(inquiry: Inquiry, source: Source) -> list[Finding]:
    try:
        inquiry.send(evidence.ask(source, next(inquiry)))
    except StopIteration as done:
        return list(done.value)
    raise AssertionError("an inquiry asks only once")


def _row(job: Job, finding: Finding, origin: int) -> Row:
    process = None if finding.process is None else job.recordings[finding.process].process
    start, end = finding.window
    # Show a little of what lies around it.
    margin = max((end - start) // 10, MILLISECOND)
    times = (
        max(start - margin - origin, 0) // MILLISECOND,
        math.ceil((end + margin - origin) / MILLISECOND),
    )
    rank = process.rank if process else None
    return {
        "kind": finding.kind,
        "text": finding.text,
        "lost_ns": finding.lost_ns,
        "rank": rank,
        "pid": process.pid if process else None,
        "host": process.host if process else None,
        "ranks": list(finding.ranks) or ([] if rank is None else [rank]),
        "steps": list(finding.steps),
        "stack": list(map(str, finding.stack)),
        "state": finding.state,
        "start_ns": start,
        "end_ns": end,
        "window": [time * MILLISECOND / SECOND for time in times],
    }
