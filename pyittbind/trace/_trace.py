"""`open` and `Trace`, which bring the folders of this package together for the user."""

import dataclasses
import functools
import math
import operator
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from pyittbind import _public
from pyittbind._errors import Error
from pyittbind.trace._analysis import saved_report
from pyittbind.trace._analysis.diff import Metric, Presence, Rules
from pyittbind.trace._analysis.report import Analysis
from pyittbind.trace._analysis.task_rows import Sort
from pyittbind.trace._analysis.task_totals import By
from pyittbind.trace._analysis.top import Top
from pyittbind.trace._answers import explain, slowest
from pyittbind.trace._display.diff import compare
from pyittbind.trace._display.summary import Summary
from pyittbind.trace._export import formats, pack, parquet
from pyittbind.trace._kinds import registry, task
from pyittbind.trace._read.discover import discover, reopen
from pyittbind.trace._read.layouts import Depth
from pyittbind.trace._read.parallel import Progress, Reading
from pyittbind.trace._read.selection import ALL_TIME, Selection, condition
from pyittbind.trace._read.source import Source
from pyittbind.trace.events import CounterSample, Event, Marker, Process, Sample, Task, ThreadName

_Names = str | Iterable[str] | None


def open(
    path: str | os.PathLike[str],
    *,
    progress: Progress | None = None,
    executor: Executor | None = None,
) -> "Trace":
    """Opens an output folder, one file in it, a pack, a SEA folder or its parent, or Chrome JSON.

    While the files are being read, `progress` is called with the bytes read so far and the total.
    With an `executor`, its workers read the files in parallel. They must find them at this path.
    """
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise TypeError(f"executor must be a concurrent.futures.Executor, not {executor!r}")
    return Trace(Source(*discover(Path(path)), progress=progress, executor=executor))


class Trace:
    """One or more processes on one time axis. It holds no events: each call reads the files."""

    def __init__(self, source: Source) -> None:
        self._source = source

    @property
    def processes(self) -> list[Process]:
        return [recording.process for recording in self._source.recordings]

    @property
    def size(self) -> int:
        """The size of the files in bytes. Finding it does not read them."""
        return self._source.size

    @property
    def warnings(self) -> list[str]:
        """Says what is missing or damaged. This reads the files, unless they have been read."""
        return self._source.warnings()

    @property
    def cuts(self) -> list[str]:
        """The names of the trace's parts in order, from "(start)"; empty if it was never cut."""
        self._source.survey()
        parts = (part for one in self._source.recordings for part in one.parts(ALL_TIME))
        return list(dict.fromkeys(name for name, *_ in sorted(parts, key=lambda p: (p[1], p[0]))))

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
        """Returns a part of this trace.

        `domain` and `name` take patterns such as "aten::*". Times are in seconds, and `start` and
        `end` count from the first event. A task that crosses either of them is shortened to fit.
        With `domain` or `name`, only the samples that lie within the selected tasks are kept.
        """
        if start is not None and end is not None and end <= start:
            raise Error(f"the window's end ({end:g} s) must be later than its start ({start:g} s)")
        cuts = condition(cut)
        known = dict.fromkeys(self.cuts if cuts else ())
        if unknown := [one for wanted in cuts for one in wanted if one not in known]:
            listed = f"its cuts are {', '.join(list(known)[:20])}" if known else "it was never cut"
            raise Error(f"the trace has no cut named {unknown[0]!r}; {listed}")
        old = self._source.selection
        earliest, latest = old.window
        if start is not None:
            earliest = max(earliest, _nanoseconds(start, self._source.first_ns()))
        if end is not None:
            latest = min(latest, _nanoseconds(end, self._source.first_ns()))
        selection = dataclasses.replace(
            old,
            domains=old.domains + condition(domain),
            names=old.names + condition(name),
            cuts=old.cuts + cuts,
            window=(earliest, latest),
            min_duration_ns=max(old.min_duration_ns, _nanoseconds(min_duration)),
        )
        return Trace(dataclasses.replace(self._source, selection=selection))

    def events(self) -> Iterator[Event]:
        """Yields every event, one process after another, in the order of the calls.

        A task appears at the point where it ended.
        """
        named = set()
        for batch in self._source.as_of_now().batches(depth=Depth.EVENTS):
            recording = batch.scan.recording
            if recording not in named:
                named.add(recording)
                status = batch.scan.status
                time = status.first if status.first <= status.last else 0
                for tid, name in recording.stored_thread_names().items():
                    yield ThreadName(name, time, recording.process.pid, tid)
            yield from registry.every_event(batch)

    def tasks(self) -> list[Task]:
        """Returns all tasks, unfinished ones too, by start time. Parents precede their children."""
        tasks = self._every("task")
        tasks.sort(key=lambda one: (one.start_ns, one.depth))
        return tasks

    def markers(self) -> list[Marker]:
        """Returns the markers, sorted by time."""
        markers = self._every("marker")
        return sorted(markers, key=lambda one: one.time_ns)

    def counters(self) -> list[CounterSample]:
        """Returns the samples of every counter, sorted by time."""
        samples = self._every("counter")
        return sorted(samples, key=lambda sample: sample.time_ns)

    def samples(self) -> list[Sample]:
        """Returns the samples of Python's stacks, sorted by time."""
        return sorted(self._every("sample"), key=lambda sample: sample.time_ns)

    def _every(self, kind: str) -> list[Any]:
        return self._source.as_of_now().merged(
            functools.partial(_events_of_kind, kind), operator.iadd
        )

    def report(
        self,
        *,
        by: By | None = None,
        by_arg: str | None = None,
        tree: bool = False,
        sort: Sort | None = None,
        top: int | None = None,
    ) -> dict[str, Any]:
        """Returns what `pyittbind report --format json` prints."""
        return Analysis(self._source.as_of_now(), by, by_arg, tree, sort, top).report()

    def summary(
        self,
        *,
        by: By | None = None,
        by_arg: str | None = None,
        tree: bool = False,
        sort: Sort | None = None,
        top: int | None = 20,
    ) -> Summary:
        """Returns the report as tables, for a terminal or a notebook."""
        return Summary(Analysis(self._source.as_of_now(), by, by_arg, tree, sort, top))

    def explain(self) -> dict[str, Any]:
        """Returns what `pyittbind explain --format json` prints. Only a selection's times apply."""
        return explain.explain(self._source.as_of_now())

    def slowest(self, *, top: int = 10) -> dict[str, Any]:
        """Returns what `pyittbind slowest --format json` prints."""
        return slowest.slowest(self._source.as_of_now(), top)

    def top(self) -> dict[str, Any]:
        """Returns what `pyittbind top --format json` prints: what each thread is doing now.

        It ignores the selection. A later call reads only what the files have gained.
        """
        return self._top.look()

    @functools.cached_property
    def _top(self) -> Top:
        return Top.of_recordings(self._source.recordings, self._source.skipped)

    def diff(
        self,
        after: "_Run | Iterable[_Run]" = (),
        *,
        before: "_Run | Iterable[_Run]" = (),
        metric: Metric = "total",
        threshold: float | None = None,
        min_change: float = 0,
        fail_on: Presence | Iterable[Presence] = (),
        top: int | None = None,
    ) -> dict[str, Any]:
        """Returns what `pyittbind diff --format json` prints. `failures` is empty if it passes.

        This trace is the first run before the change or, without `after`, the one run after it.
        Each other run is a Trace, or the path of a trace or a saved report. `threshold` is a
        percentage, and `min_change` is in seconds.
        """
        rules = Rules.checked(metric, threshold, min_change, fail_on)
        old, new = _listed(before), _listed(after)
        (old if new else new).insert(0, self)
        return compare(_labelled(old, metric), _labelled(new, metric), rules, top)

    def to_arrow(self) -> Any:
        """Returns a `pyarrow.Table` with a row for each task, as in the Parquet export."""
        return parquet.table(self._source.as_of_now())

    def export(self, path: str | os.PathLike[str], *, format: str | None = None) -> None:
        """Writes a file, whole or not at all. Its name gives the format, unless `format` does."""
        formats.export(self._source.as_of_now(), Path(path), format)

    def pack(self, path: str | os.PathLike[str]) -> None:
        """Writes the selected part as one compressed file, whole or not at all. `open` reads it."""
        if Path(path).suffix == ".itt":
            raise Error(f"{path} would be taken for one process's file; end its name in .ittz")
        formats.write_file(self._source.as_of_now(), Path(path), pack.write)

    def view(self, *, port: int = 0) -> None:
        """Shows the timeline in Perfetto's UI: inline in a notebook, and elsewhere until Ctrl-C."""
        from pyittbind._viewer import _traces

        _traces.view(self, port)

    def __getstate__(self) -> dict[str, Any]:
        # A pickle holds the paths and the selection as plain values, so it names no private class.
        # It leaves out the executor, which belongs to this process.
        return _plain_state(self._source)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # With cloudpickle, version 0.1 saved the whole Source.
        saved = _plain_state(state["_source"]) if "_source" in state else state
        selection = Selection(**saved["selection"])
        self._source = Source(
            reopen(saved["paths"]), saved["skipped"], selection, saved["progress"]
        )

    def __repr__(self) -> str:
        return f"<Trace: {len(self._source.recordings)} processes, {self.size:,} bytes>"

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


_Run = Trace | str | os.PathLike[str]


def _listed(runs: _Run | Iterable[_Run]) -> list[_Run]:
    return [runs] if isinstance(runs, Trace | str | os.PathLike) else list(runs)


def _labelled(runs: list[_Run], metric: Metric) -> list[tuple[str, dict[str, Any]]]:
    reports = []
    for run in runs:
        if isinstance(run, Trace):
            label = os.path.commonpath(_plain_state(run._source)["paths"])
            reports.append((label, run.report()))
        elif saved_report.is_saved_report(path := Path(run)):
            reports.append((str(path), saved_report.read_saved_report(path, metric)))
        else:
            reports.append((str(path), open(path).report()))
    return reports


def _events_of_kind(kind: str, reading: Reading) -> list[Any]:
    decode = task.tasks if kind == "task" else registry.KINDS[kind].events
    return [event for batch in reading.batches() for event in decode(batch)]


def _plain_state(source: Source) -> dict[str, Any]:
    return {
        "paths": list(dict.fromkeys(recording.location for recording in source.recordings)),
        "skipped": source.skipped,
        "selection": dataclasses.asdict(source.selection),
        "progress": source.progress,
    }


def _nanoseconds(seconds: float, origin: int = 0) -> int:
    if not math.isfinite(seconds * 1e9):
        raise ValueError(f"a time must be finite, not {seconds}")
    return min(max(origin + round(seconds * 1e9), ALL_TIME[0]), ALL_TIME[1])


# Loading an old pickle imports this module directly. A new one must use the public names even then.
_public.publish("pyittbind.trace", [Summary, Trace, open])
