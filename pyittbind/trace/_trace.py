"""The public face of a recorded trace."""

import dataclasses
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pyittbind._errors import Error
from pyittbind.trace import _arrow, _decode, _export
from pyittbind.trace._discover import discover
from pyittbind.trace._report import Analysis
from pyittbind.trace._selection import ALL_TIME, FIRST_CUT
from pyittbind.trace._source import Progress, Source
from pyittbind.trace._summary import Summary
from pyittbind.trace._task_rows import Sort
from pyittbind.trace._task_totals import By
from pyittbind.trace.events import CounterSample, Event, Marker, Process, Task, ThreadName

_Names = str | Iterable[str] | None


def open(path: str | os.PathLike[str], *, progress: Progress | None = None) -> "Trace":
    """Opens an output folder, one file in it, or a SEA folder or its parent.

    During each pass, `progress` gets the bytes read so far and the trace's size.
    """
    return Trace(Source(*discover(Path(path)), progress=progress))


class Trace:
    """One or more processes on one time axis. It holds no events: each call reads the files."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def processes(self) -> list[Process]:
        return [recording.process for recording in self._source.recordings]

    @property
    def size(self) -> int:
        """Of the files, in bytes. This needs no pass over them."""
        return self._source.size

    @property
    def warnings(self) -> list[str]:
        """What is missing or damaged."""
        return self._source.warnings()

    @property
    def cuts(self) -> list[str]:
        """The names of the trace's parts in order, from "(start)"; empty if it was never cut."""
        self._source.survey()
        cuts = sorted(cut for one in self._source.recordings for cut in one.cuts.items())
        return list(dict.fromkeys([FIRST_CUT, *(name for _, name in cuts)])) if cuts else []

    def select(
        self,
        *,
        domain: _Names = None,
        name: _Names = None,
        cut: _Names = None,
        start: float | None = None,
        end: float | None = None,
        min_duration: float = 0,
    ) -> "Trace":
        """A part of this trace.

        `domain` and `name` take patterns such as "aten::*". Times are in seconds, `start` and
        `end` from the first event. A task that crosses the edge of the window is cut to fit.
        """
        if start is not None and end is not None and end <= start:
            raise Error(f"the window's end ({end:g} s) must be later than its start ({start:g} s)")
        cuts = _condition(cut)
        known = self.cuts if cuts else []
        if unknown := [one for wanted in cuts for one in wanted if one not in known]:
            listed = f"its cuts are {', '.join(known[:20])}" if known else "it was never cut"
            raise Error(f"the trace has no cut named {unknown[0]!r}; {listed}")
        old = self._source.selection
        earliest, latest = old.window
        if start is not None:
            earliest = max(earliest, _nanoseconds(start, self._source.first_ns()))
        if end is not None:
            latest = min(latest, _nanoseconds(end, self._source.first_ns()))
        selection = dataclasses.replace(
            old,
            domains=old.domains + _condition(domain),
            names=old.names + _condition(name),
            cuts=old.cuts + cuts,
            window=(earliest, latest),
            min_duration_ns=max(old.min_duration_ns, _nanoseconds(min_duration)),
        )
        return Trace(dataclasses.replace(self._source, selection=selection))

    def events(self) -> Iterator[Event]:
        """Every event, lazily: process by process, in the order of the calls.

        A task comes where it ended.
        """
        named = set()
        for batch in self._source.batches():
            recording = batch.scan.recording
            if recording not in named:
                named.add(recording)
                status = batch.scan.status
                time = status.first if status.first <= status.last else 0
                for tid, name in recording.stored_thread_names().items():
                    yield ThreadName(name, time, recording.process.pid, tid)
            yield from _decode.events(batch)

    def tasks(self) -> list[Task]:
        """Tasks of every kind, unfinished ones too, by start; a parent before its children."""
        tasks = [task for batch in self._source.batches() for task in _decode.tasks(batch)]
        tasks.sort(key=lambda task: (task.start_ns, task.depth))
        return tasks

    def markers(self) -> list[Marker]:
        """By time."""
        batches = self._source.batches()
        markers = (marker for batch in batches for marker in _decode.events_of(batch, Marker))
        return sorted(markers, key=lambda marker: marker.time_ns)

    def counters(self) -> list[CounterSample]:
        """The samples of every counter, by time."""
        batches = self._source.batches()
        samples = (one for batch in batches for one in _decode.events_of(batch, CounterSample))
        return sorted(samples, key=lambda sample: sample.time_ns)

    def report(
        self,
        *,
        by: By | None = None,
        tree: bool = False,
        sort: Sort = "total",
        top: int | None = None,
    ) -> dict[str, Any]:
        """What `pyittbind report --format json` prints."""
        return Analysis(self._source, by, tree, sort, top).report()

    def summary(
        self,
        *,
        by: By | None = None,
        tree: bool = False,
        sort: Sort = "total",
        top: int | None = 20,
    ) -> Summary:
        """The report as tables, for a terminal or a notebook."""
        return Summary(Analysis(self._source, by, tree, sort, top))

    def to_arrow(self) -> Any:
        """A `pyarrow.Table` with a row for each task, as in the Parquet export."""
        return _arrow.table(self._source)

    def export(self, path: str | os.PathLike[str], *, format: str | None = None) -> None:
        """Writes a file, whole or not at all. Its name gives the format, unless `format` does."""
        _export.export(self._source, Path(path), format)

    def __repr__(self) -> str:
        return f"<Trace: {len(self._source.recordings)} processes, {self.size:,} bytes>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def _condition(names: _Names) -> tuple[tuple[str, ...], ...]:
    members = (names,) if isinstance(names, str) else tuple(names or ())
    return (members,) if members else ()


def _nanoseconds(seconds: float, origin: int = 0) -> int:
    if not math.isfinite(seconds * 1e9):
        raise ValueError(f"a time must be finite, not {seconds}")
    return min(max(origin + round(seconds * 1e9), ALL_TIME[0]), ALL_TIME[1])
