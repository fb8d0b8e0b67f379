"""Turns task totals into the rows of a report: a list, a call tree, or a table of imbalance.

task_totals.py explains the words node, group and owner.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np

from pyittbind.trace._analysis.task_totals import ROOT, Owner, TaskTotals, describe_owner
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Site

Sort = Literal["total", "self", "count", "mean", "median", "p99", "max", "name"]

FIGURES = (
    *("count", "unfinished", "total_ns", "self_ns", "mean_ns", "median_ns", "p99_ns"),
    *("min_ns", "max_ns", "unfinished_ns"),
)


def figure_of(metric: str) -> str:
    """Returns the key under which a row holds `metric`, such as "total_ns" for "total"."""
    return metric if metric == "count" else f"{metric}_ns"


class TaskRows:
    """Makes only the rows that are asked for, since a trace can have a million names."""

    def __init__(
        self, totals: TaskTotals, sort: Sort, recordings: Sequence[ProcessRecording]
    ) -> None:
        self._totals = totals
        self._figures = totals.statistics.columns()
        nodes, self._owners = totals.groups()
        self._owner_rows = [_describe(owner, totals, recordings) for owner in totals.owners.keys]
        self._scores = self._score(nodes, sort)
        used = np.flatnonzero(self._figures["count"] + self._figures["unfinished"])
        nodes = nodes[used]
        # Sort the groups by node. Those of node n are then _groups[_bounds[n] : _bounds[n + 1]].
        self._groups = used[np.argsort(nodes, kind="stable")] if totals.by else used
        self._bounds = np.bincount(nodes + 1, minlength=totals.node_count + 1)
        self._is_used = self._bounds[1:] > 0
        np.cumsum(self._bounds, out=self._bounds)
        self._parents, self._sites = totals.nodes()

    def flat(self, top: int | None) -> list[Row]:
        return self._rows_of_top(self._is_used, top)

    def part(self, top: int | None, *, frames: bool) -> tuple[list[Row], int]:
        """Returns the rows of the `top` frames or other tasks, and the number of rows left out."""
        among = self._is_used & (self._totals.frames()[self._sites] == frames)
        rows = self._rows_of_top(among, top)
        return rows, int(np.diff(self._bounds).sum(where=among)) - len(rows)

    def tree(self, top: int | None, max_caller_depth: float = math.inf) -> tuple[list[Row], int]:
        """Returns the `top` nodes with their callers, parents first, and how many are left out."""
        chosen = {node for node, _ in self._top(self._is_used, top)}
        shown = np.zeros(self._totals.node_count, bool)
        for node in chosen:
            while node != ROOT and not shown[node]:
                shown[node] = True
                node = self._parents.item(node)
        children: dict[int, list[tuple[int, Site]]] = defaultdict(list)
        for node, site in self._top(shown, None)[::-1]:
            children[self._parents.item(node)].append((node, site))
        rows: list[Row] = []
        pending = [(*child, 0) for child in children[ROOT]]
        while pending:
            node, site, depth = pending.pop()
            if depth <= max_caller_depth or node in chosen:
                rows += ({"depth": depth} | row for row in self._rows(node, site))
            pending += ((*child, depth + 1) for child in children.pop(node, ()))
        return rows, len(self._groups) - sum(1 for row in rows if row["count"] or row["unfinished"])

    def imbalance(self, ranks: set[int]) -> list[Row]:
        """Compares each task's time between owners. A rank that never ran it counts as 0."""
        rows, owners = [], self._owner_rows
        spent = self._figures["total_ns"] + self._figures["unfinished_ns"]
        compared = self._is_used if len(ranks) > 1 else np.diff(self._bounds) > 1
        for node, site in self._named(np.flatnonzero(compared)):
            times = {self._owners.item(group): spent.item(group) for group in self._groups_of(node)}
            if ranks:
                times = {one: time for one, time in times.items() if owners[one]["rank"] in ranks}
            count, total = len(ranks or times), sum(times.values())
            if count < 2 or not total:
                continue
            slowest, mean = max(times, key=times.__getitem__), total / count
            spread = {
                "min_ns": min(times.values()) if len(times) == count else 0,
                "mean_ns": round(mean),
                "max_ns": times[slowest],
                "max_over_mean": round(times[slowest] / mean, 3),
            }
            rows.append(site._asdict() | spread | owners[slowest])
        return sorted(rows, key=lambda row: row["mean_ns"] - row["max_ns"])

    def _named(self, nodes: Array) -> Iterator[tuple[int, Site]]:
        return zip(map(int, nodes), self._totals.sites(self._sites[nodes]), strict=True)

    def _groups_of(self, node: int) -> list[int]:
        groups: list[int] = self._groups[self._bounds[node] : self._bounds[node + 1]].tolist()
        return groups

    def _rows_of_top(self, among: Array, top: int | None) -> list[Row]:
        return [row for node, site in self._top(among, top) for row in self._rows(node, site)]

    def _rows(self, node: int, named: Site) -> list[Row]:
        site = named._asdict()
        owners = {one: self._owner_rows[self._owners.item(one)] for one in self._groups_of(node)}
        order = sorted(owners, key=lambda one: [(v is None, v) for v in owners[one].values()])
        return [
            site | owners[group] | {name: self._figures[name].item(group) for name in FIGURES}
            for group in order
        ] or [site | dict.fromkeys(FIGURES, 0)]

    def _score(self, nodes: Array, sort: Sort) -> Array:
        scores = np.zeros(self._totals.node_count, np.int64)
        if sort == "name":
            return scores
        values = self._figures[figure_of(sort)]
        if sort == "total" and self._totals.is_tree:
            # Count unfinished time too, or a caller that never ended would be listed last, along
            # with everything that it called.
            values = values + self._figures["unfinished_ns"]
        (np.add if sort in ("total", "self", "count") else np.maximum).at(scores, nodes, values)
        return scores

    def _top(self, among: Array, top: int | None) -> list[tuple[int, Site]]:
        """Returns the first of the nodes that the mask `among` selects, in the report's order."""

        def key(named: tuple[int, Site]) -> tuple[int, str, Site]:
            node, site = named
            return -self._scores.item(node), site.name, site

        if top is None or top >= among.sum():
            return sorted(self._named(np.flatnonzero(among)), key=key)
        scores = self._scores[among]
        scores.partition(-top)
        candidates = np.flatnonzero(among & (self._scores >= scores[-top]))
        return heapq.nsmallest(top, self._named(candidates), key=key)


def _describe(owner: Owner, totals: TaskTotals, recordings: Sequence[ProcessRecording]) -> Row:
    if totals.by == "rank":
        return {"rank": owner[0]}
    return describe_owner(recordings[owner[0]], *owner[1:]) if owner else {}
