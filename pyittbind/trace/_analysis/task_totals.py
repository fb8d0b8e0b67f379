"""Sums up tasks by name or by call path, and optionally by thread, process or rank."""

from typing import Any, Literal

import numpy as np

from pyittbind.trace._analysis.statistics import Statistics
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.arrays import Array, Column, Numbering, paired, translated
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Scan, Site

By = Literal["thread", "process", "rank"]
# Whose tasks a row sums up: (rank,), (recording,), (recording, tid), or () for everyone's.
Owner = tuple[Any, ...]

ROOT = -1


class TaskTotals:
    """Totals the tasks of every batch that is added.

    A node is a site (a task's kind, domain and name) under a parent node. Unless `tree` is set,
    every parent is ROOT. A group is the tasks of one node that have the same owner, and it becomes
    one row of a report.
    """

    def __init__(self, by: By | None = None, *, tree: bool = False) -> None:
        self.nodes: Numbering[tuple[int, Site]] = Numbering()
        self._by, self.is_tree = by, tree
        self._groups: Numbering[tuple[int, Owner]] = Numbering()
        self._statistics = Statistics()
        self._scan: Scan | None = None
        # Each scan has its own numbers for sites and paths. This gives the node for each of them.
        self._scan_nodes = Column()

    def add(self, batch: Batch) -> None:
        self._number_nodes(batch)
        tasks, recording = batch.tasks, batch.scan.recording
        groups = self._scan_nodes.values[tasks["path"] - 1 if self.is_tree else tasks["site"]]
        if self._by == "thread":
            groups = translated(
                paired(groups, tasks["tid"]),
                lambda key: self._groups((key >> 32, (recording, key % (1 << 32)))),
            )
        elif self._by:
            owner = (recording.process.rank if self._by == "rank" else recording,)
            groups = translated(groups, lambda node: self._groups((node, owner)))
        self._statistics.add(groups, tasks, len((self._groups if self._by else self.nodes).keys))

    def figures(self) -> tuple[Array, dict[str, Array]]:
        """Returns the node of each group, and each figure with a value for each group."""
        nodes = (node for node, _ in self._groups.keys) if self._by else range(len(self.nodes.keys))
        return np.fromiter(nodes, np.int64), self._statistics.columns()

    def owner(self, group: int) -> Owner:
        return self._groups.keys[group][1] if self._by else ()

    def describe(self, owner: Owner) -> Row:
        if not owner:
            return {}
        if self._by == "rank":
            return {"rank": owner[0]}
        return describe_owner(*owner)

    def _number_nodes(self, batch: Batch) -> None:
        if batch.scan is not self._scan:
            self._scan, self._scan_nodes = batch.scan, Column()
        known = self._scan_nodes
        if not self.is_tree:
            known.extend([self.nodes((ROOT, site)) for site in batch.new_sites])
            return
        first = len(known.values)
        known.grow_to(first + len(batch.new_paths))
        for index, (parent, site) in enumerate(batch.new_paths.tolist(), first):
            parent_node = int(known.values[parent - 1]) if parent else ROOT
            known.values[index] = self.nodes((parent_node, batch.scan.sites[site]))


def describe_owner(recording: ProcessRecording, tid: int | None = None) -> Row:
    process = recording.process
    row: Row = {"host": process.host, "rank": process.rank, "pid": process.pid}
    if tid is None:
        return row
    return row | {"tid": tid, "thread": recording.thread_names.get(tid, "")}
