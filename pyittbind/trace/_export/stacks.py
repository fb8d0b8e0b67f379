"""Writes the call tree for flame graphs, as folded stacks or in speedscope's own format."""

import json
from collections.abc import Iterator
from typing import IO

from pyittbind._text import printable
from pyittbind.trace._analysis.task_totals import ROOT, TaskTotals
from pyittbind.trace._read.arrays import Numbering
from pyittbind.trace._read.layouts import Depth
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.recording import MAX_PATH_DEPTH
from pyittbind.trace._read.source import Source


def write_folded(source: Source, file: IO[bytes]) -> None:
    for names, nanoseconds in _stacks(source):
        # The format has no way to escape its separator, so use a full-width semicolon instead.
        frames = (printable(name).replace(";", "\N{FULLWIDTH SEMICOLON}") for name in names)
        stack = ";".join(frame if frame.strip() else "(unnamed)" for frame in frames)
        file.write(f"{stack} {nanoseconds}\n".encode())


def write_speedscope(source: Source, file: IO[bytes]) -> None:
    frames: Numbering[str] = Numbering()
    samples, weights = [], []
    for names, nanoseconds in _stacks(source):
        samples.append([frames(name) for name in names])
        weights.append(nanoseconds)
    profile = {"type": "sampled", "name": "Tasks", "unit": "nanoseconds"}
    document = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "pyittbind",
        "shared": {"frames": [{"name": name} for name in frames.keys]},
        "profiles": [
            profile
            | {"startValue": 0, "endValue": sum(weights), "samples": samples, "weights": weights}
        ],
    }
    file.write(json.dumps(document).encode())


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
