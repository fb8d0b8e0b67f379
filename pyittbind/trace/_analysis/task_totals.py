"""Sums up tasks by name or by call path, and optionally by owner and by an argument's value."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import numpy as np

from pyittbind.trace._analysis.argument_values import ArgumentValues
from pyittbind.trace._analysis.collectives import WaitingTimes
from pyittbind.trace._analysis.statistics import Statistics
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.arrays import Array, Column, Numbering, looked_up, paired, translated
from pyittbind.trace._read.keys import NumberKeys
from pyittbind.trace._read.layouts import PATH
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Site
from pyittbind.trace._read.stacks import add_place
from pyittbind.trace.events import TaskKind

By = Literal["thread", "process", "rank"]
# Whose tasks a row sums up: (rank,), (process,), (process, tid), or () for everyone's. A process is
# given by the position of its recording in the trace.
Owner = tuple[Any, ...]
# Chooses tasks by their kind and domain.
FamilyTest = Callable[[TaskKind, str], bool]

ROOT = -1

_SITES_AT_ONCE = 4096


class TaskTotals:
    """Totals the tasks of one scan. Those of other scans can then be merged into it.

    A node is a site (a task's kind, domain and name) under a parent node. Unless `tree` is set,
    every parent is ROOT. A group is the tasks of one node that have the same owner and the same
    value of the argument `by_arg`. It becomes one row of a report.
    """

    def __init__(
        self,
        reading: Reading,
        by: By | None = None,
        by_arg: str | None = None,
        *,
        tree: bool = False,
    ) -> None:
        self.by, self.is_tree, self._process = by, tree, reading.number
        self.statistics = Statistics()
        self.owners: Numbering[Owner] = Numbering()
        self.values = None if by_arg is None else ArgumentValues(by_arg)
        self._waiting = WaitingTimes() if by else None
        # A site's key pairs the numbers of its name and its family. The names are most of a large
        # report's memory, so we take over the recording's table of them, and do not copy it.
        self._names = reading.recording.stored_names.texts
        # The file and line of each traced function, by its name.
        self.places = reading.recording.stacks.places
        self._families: Numbering[tuple[TaskKind, str]] = Numbering()
        self._sites = NumberKeys()
        self._paths = NumberKeys()  # Only in a tree. Otherwise a node's number is its site's.
        # `by` pairs each node with an owner, and `by_arg` pairs the result with a value. Without
        # either, a group's number is its node's.
        self._owned, self._valued = NumberKeys(), NumberKeys()
        # The scan has its own numbers for sites and paths. These give ours for each of them.
        self._scan_sites, self._scan_paths = Column(dtype=np.int32), Column()

    @property
    def node_count(self) -> int:
        return len(self._paths if self.is_tree else self._sites)

    def add(self, batch: Batch) -> None:
        if batch.new_sites:
            names = self._names.add([site.name.encode() for site in batch.new_sites])
            families = np.array([self._families(site[:2]) for site in batch.new_sites])
            self._scan_sites.extend(self._sites.add(paired(names, families)))
        tasks = batch.tasks
        if self.is_tree:
            self._add_paths(batch.new_paths, self._scan_sites.values, self._scan_paths)
            groups = self._scan_paths.values[tasks["path"] - 1]
        else:
            groups = self._scan_sites.values[tasks["site"]].astype(np.int64)
        if self.by == "thread":
            owners = translated(tasks["tid"], lambda tid: self.owners((self._process, tid)))
            groups = self._owned.add(paired(groups, owners))
        elif self.by:
            whose = batch.scan.recording.process.rank if self.by == "rank" else self._process
            groups = self._owned.add(groups << 32 | self.owners((whose,)))
        if self.values is not None:
            groups = self._valued.add(paired(groups, self.values.of(batch)))
        self.statistics.add(groups, tasks, self._group_count())
        if self._waiting and (waits := self._waiting.of(batch)) is not None:
            self.statistics.add_waiting(groups, waits)

    def end_scan(self) -> None:
        self._scan_sites, self._scan_paths, self._waiting = Column(), Column(), None
        if self.values is not None:
            self.values.end_scan()

    def merge(self, later: "TaskTotals") -> "TaskTotals":
        for name, place in later.places.items():
            add_place(self.places, name, place)
        names = self._names.add_all(later._names)
        families = np.array(list(map(self._families, later._families.keys)), np.int64)
        their_names, their_families = np.divmod(later._sites.keys(), 1 << 32)
        numbers = self._sites.add(paired(names[their_names], families[their_families]))
        if self.is_tree:
            nodes = Column()
            self._add_paths(later._paths.keys(PATH), numbers, nodes)
            numbers = nodes.values
        if self.by:
            owners = np.array(list(map(self.owners, later.owners.keys)), np.int64)
            their_nodes, their_owners = np.divmod(later._owned.keys(), 1 << 32)
            numbers = self._owned.add(paired(numbers[their_nodes], owners[their_owners]))
        if self.values is not None and later.values is not None:
            values = self.values.merge(later.values)
            theirs, their_values = np.divmod(later._valued.keys(), 1 << 32)
            numbers = self._valued.add(paired(numbers[theirs], values[their_values]))
        self.statistics.merge(later.statistics, numbers, self._group_count())
        return self

    def groups(self) -> tuple[Array, Array, Array]:
        """Returns the node of each group, the number of its owner, and that of its value."""
        if self.by:
            nodes, owners = np.divmod(self._owned.keys(), 1 << 32)
        else:
            nodes = np.arange(self.node_count)
            owners = np.broadcast_to(self.owners(()), self.node_count)
        if self.values is None:
            return nodes, owners, np.broadcast_to(0, len(nodes))
        owned, values = np.divmod(self._valued.keys(), 1 << 32)
        return nodes[owned], owners[owned], values

    def nodes(self) -> tuple[Array, Array]:
        """Returns the parent of each node, and the number of its site."""
        if not self.is_tree:
            return np.broadcast_to(ROOT, self.node_count), np.arange(self.node_count)
        paths = self._paths.keys(PATH)
        return paths["parent"].astype(np.int64) - 1, paths["site"].astype(np.int64)

    def sites(self, numbers: Array) -> Iterator[Site]:
        for first in range(0, len(numbers), _SITES_AT_ONCE):
            keys = self._sites.take(numbers[first : first + _SITES_AT_ONCE])
            families = looked_up(self._families.keys, keys % (1 << 32))
            for (kind, domain), name in zip(families, self._names.take(keys >> 32), strict=True):
                yield Site(kind, domain, name.decode())

    def sites_where(self, test: FamilyTest) -> Array:
        """Returns a mask of the sites that pass the test."""
        passes = np.array([test(*family) for family in self._families.keys], bool)
        if not passes.any():
            return np.broadcast_to(False, len(self._sites))
        mask: Array = passes[self._sites.keys() % (1 << 32)]
        return mask

    def _group_count(self) -> int:
        if self.values is not None:
            return len(self._valued)
        return len(self._owned) if self.by else self.node_count

    def _add_paths(self, paths: Array, sites: Array, numbers: Column) -> None:
        paths = paths.copy()
        paths["site"] = sites[paths["site"]]
        self._paths.add_paths(paths, numbers)


def describe_owner(recording: ProcessRecording, tid: int | None = None) -> Row:
    process = recording.process
    row: Row = {"host": process.host, "rank": process.rank, "pid": process.pid}
    if tid is None:
        return row
    return row | {"tid": tid, "thread": recording.thread_names.get(tid, "")}
