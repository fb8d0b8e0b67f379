"""Sums up the forward and backward passes of a PyTorch model's layers."""

from collections import defaultdict
from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from pyittbind.trace._analysis.argument_values import ArgumentValues
from pyittbind.trace._kinds.base import Row, Section, add_rows, largest_first, zeroed_rows
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, among
from pyittbind.trace._read.grouping import Groups, latest
from pyittbind.trace._read.scan import Batch

LAYER_DOMAIN = "torch.module"

_BACKWARD = " backward"
_FIGURES = ("calls", "forward_ns", "backward_ns", "own_ns")


class Layers(Section):
    key, title = "layers", "Layers"
    columns: ClassVar[Mapping[str, str]] = {
        "path": "Layer",
        "class": "Class",
        "calls": "Calls",
        "forward_ns": "Forward",
        "backward_ns": "Backward",
        "own_ns": "Own",
    }
    text_columns = ("path", "class")
    spare_columns = ("class",)

    def __init__(self) -> None:
        self._sites = Column()  # Those of the layers, in ascending order.
        self._classes = ArgumentValues("class")
        self._threads: dict[int, _Nesting] = defaultdict(_Nesting)
        # Two models may have layers with the same path, so the class is a part of the key.
        self._rows = zeroed_rows(*_FIGURES, keys=("path", "class"))

    def add(self, batch: Batch) -> None:
        self._sites.extend([number for number, _ in batch.new_sites_in(LAYER_DOMAIN)])
        if not len(self._sites.values) or batch.scan.is_thinned:
            return
        finished = batch.tasks["flags"] & layouts.UNFINISHED == 0
        tasks = batch.tasks.compress(among(batch.tasks["site"], self._sites.values) & finished)
        if not len(tasks):
            return
        own = tasks["duration"].copy()
        for tid in np.unique(tasks["tid"]).tolist():
            chosen = (tasks["tid"] == tid) & (tasks["duration"] > 0)
            if chosen.any():
                own[chosen] = self._threads[tid].own_times(tasks.compress(chosen))
        groups = Groups(tasks["site"], self._classes.of(batch._replace(tasks=tasks)))
        figures = groups.counts(), groups.sums(tasks["duration"]), groups.sums(own)
        for (site, class_number), count, total, own_ns in zip(groups, *figures, strict=True):
            name = batch.scan.sites[site].name
            row = self._rows[name.removesuffix(_BACKWARD), str(self._classes[class_number] or "")]
            row["own_ns"] += own_ns
            if name.endswith(_BACKWARD):
                row["backward_ns"] += total
            else:
                row["forward_ns"] += total
                row["calls"] += count

    def end_scan(self) -> None:
        self._threads = {}
        self._classes.end_scan()

    def merge(self, later: "Layers") -> None:
        add_rows(self._rows, later._rows)

    def rows(self) -> list[Row]:
        # A ring may have overwritten a call's arguments. Its layer is still known from other calls.
        classes: dict[str, list[str]] = defaultdict(list)
        for path, name in self._rows:
            classes[path] += [name] if name else []
        for path, names in classes.items():
            if len(names) == 1 and (path, "") in self._rows:
                add_rows(self._rows, {(path, names[0]): self._rows.pop((path, ""))})
        return largest_first(self._rows, "own_ns")


class _Nesting:
    """Finds the layers directly inside each layer of one thread, whatever other tasks lie between.

    A task is read when it ends, so the layers inside it may have come in earlier batches.
    """

    def __init__(self) -> None:
        # The layers that lie in none of those read so far, in the order of time.
        self._starts, self._ends = Column(), Column()

    def own_times(self, tasks: Array) -> Array:
        """Takes the thread's next layers, which must each have a duration."""
        kept = int(np.searchsorted(self._ends.values, tasks["start"].min(), "right"))
        starts = np.append(tasks["start"], self._starts.values[kept:])
        ends = np.append(tasks["start"] + tasks["duration"], self._ends.values[kept:])
        # The depth decides between layers with the same times. Those read earlier are the inner.
        depths = np.append(tasks["depth"], np.full(len(starts) - len(tasks), layouts.MAX_DEPTH))
        order = np.lexsort((depths, -ends, starts))
        starts, ends, positions = starts[order], ends[order], np.arange(len(order))

        # The layers around one are those that began before it, less those that have ended by then.
        levels = positions - np.searchsorted(np.sort(ends), starts, "right")
        inner = np.flatnonzero(levels)
        outer = latest([levels], positions, [levels[inner] - 1], inner)
        own = ends - starts
        np.subtract.at(
            own, outer, np.maximum(np.minimum(ends[inner], ends[outer]) - starts[inner], 0)
        )

        for column, times in ((self._starts, starts), (self._ends, ends)):
            column.shorten_to(kept)
            column.extend(times[levels == 0])
        own_times: Array = np.maximum(own, 0)[np.argsort(order)[: len(tasks)]]
        return own_times
