"""Writes samples and the call tree for flame graphs, as folded stacks or for speedscope."""

import collections
import json
import operator
from collections.abc import Iterable, Iterator, Sequence
from typing import IO, Any

from pyittbind._text import printable
from pyittbind.trace._analysis.task_totals import ROOT, TaskTotals
from pyittbind.trace._kinds.sample import StackTimes
from pyittbind.trace._read.arrays import Numbering
from pyittbind.trace._read.layouts import Depth
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.recording import MAX_PATH_DEPTH
from pyittbind.trace._read.source import Source

# Paths of names, outermost first, each with the time for which it was the whole stack.
_Profile = Iterable[tuple[Sequence[str], int]]
_Sampled = dict[str, collections.Counter[tuple[str, ...]]]


def write_folded(source: Source, file: IO[bytes]) -> None:
    """Writes the samples or, if there are none, the tasks. Both together would count time twice."""
    every: collections.Counter[tuple[str, ...]] = collections.Counter()
    for stacks in _samples(source).values():
        every.update(stacks)
    _fold(every.items() if every else _stacks(source), file)


def write_folded_tasks(source: Source, file: IO[bytes]) -> None:
    _fold(_stacks(source), file)


def _fold(profile: _Profile, file: IO[bytes]) -> None:
    for names, nanoseconds in profile:
        # The format has no way to escape its separator, so use a full-width semicolon instead.
        frames = (printable(name).replace(";", "\N{FULLWIDTH SEMICOLON}") for name in names)
        stack = ";".join(frame if frame.strip() else "(unnamed)" for frame in frames)
        file.write(f"{stack} {nanoseconds}\n".encode())


def write_speedscope(source: Source, file: IO[bytes]) -> None:
    frames: Numbering[str] = Numbering()

    def encoded(title: str, profile: _Profile) -> dict[str, Any]:
        samples, weights = [], []
        for names, nanoseconds in profile:
            samples.append([frames(name) for name in names])
            weights.append(nanoseconds)
        head = {"type": "sampled", "name": title, "unit": "nanoseconds", "startValue": 0}
        return head | {"endValue": sum(weights), "samples": samples, "weights": weights}

    profiles = [encoded(title, stacks.items()) for title, stacks in _samples(source).items()]
    tasks = encoded("Tasks", _stacks(source))
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "pyittbind",
        "shared": {"frames": [{"name": name} for name in frames.keys]},
        "profiles": [*profiles, tasks] if tasks["samples"] or not profiles else profiles,
    }
    file.write(json.dumps(document).encode())


def _samples(source: Source) -> _Sampled:
    """Returns the sampled stacks of each thread, by a title for the thread."""
    return source.merged(_samples_of, operator.ior)


def _samples_of(reading: Reading) -> _Sampled:
    # Only a selection by tasks needs the tasks themselves.
    needs_tasks = reading.selection.domains or reading.selection.names
    times = StackTimes(by_thread=True)
    for batch in reading.batches(Depth.TASKS if needs_tasks else Depth.SKIM):
        times.add(batch)
    recording = reading.recording
    threads: dict[int, collections.Counter[tuple[str, ...]]]
    threads = collections.defaultdict(collections.Counter)
    for tid, _, frames, time in times.take():
        threads[tid][tuple(map(str, reversed(frames)))] += time
    names, process = recording.thread_names, recording.process
    where = f"pid {process.pid}" if process.rank is None else f"rank {process.rank}"
    return {
        f"Samples of {names.get(tid, 'Thread')} {tid} ({where}, {process.host})": +threads[tid]
        for tid in sorted(threads, key=lambda tid: (tid != process.pid, tid))
        if +threads[tid]
    }


def _call_tree(reading: Reading) -> TaskTotals:
    totals = TaskTotals(reading, tree=True)
    for batch in reading.batches(Depth.CALL_TREE):
        totals.add(batch)
    totals.end_scan()
    return totals


def _stacks(source: Source) -> Iterator[tuple[list[str], int]]:
    """Yields each path of nested task names with its self time, including unfinished tasks."""
    totals = source.merged(_call_tree, TaskTotals.merge)

    # Merge the paths that differ only in kinds or domains, or only below MAX_PATH_DEPTH.
    paths: Numbering[tuple[int, str]] = Numbering()
    placed = {ROOT: (ROOT, 0)}
    parents, sites = totals.nodes()
    for node, (parent, site) in enumerate(zip(parents.tolist(), totals.sites(sites), strict=True)):
        path, depth = placed[parent]
        if depth < MAX_PATH_DEPTH:
            path, depth = paths((path, site.name)), depth + 1
        placed[node] = (path, depth)
    times = [0] * len(paths.keys)
    figures = totals.statistics.columns()
    for node, time in enumerate((figures["self_ns"] + figures["unfinished_self_ns"]).tolist()):
        times[placed[node][0]] += time

    for path, nanoseconds in enumerate(times):
        names = []
        while nanoseconds and path != ROOT:
            path, name = paths.keys[path]
            names.append(name)
        if names:
            yield names[::-1], nanoseconds
