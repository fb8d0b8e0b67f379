"""Turns task totals into the rows of a report: a list, a call tree, or a table of imbalance.

task_totals.py explains the words node, group and owner.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np

from pyittbind.trace._analysis.task_totals import ROOT, TaskTotals
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.arrays import Array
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

    def __init__(self, totals: TaskTotals, sort: Sort) -> None:
        self._totals, self._nodes = totals, totals.nodes.keys
        nodes, self._figures = totals.figures()
        used = np.flatnonzero(self._figures["count"] + self._figures["unfinished"])
        # Sort the groups by node. Those of node n are then _groups[_bounds[n] : _bounds[n + 1]].
        self._groups = used[np.argsort(nodes[used], kind="stable")]
        self._bounds = np.searchsorted(nodes[self._groups], np.arange(len(self._nodes) + 1))
        self._used_nodes = np.flatnonzero(np.diff(self._bounds))
        self._scores = self._score(nodes, sort)

    def flat(self, top: int | None) -> list[Row]:
        return [row for node in self._top(self._used_nodes, top) for row in self._rows(node)]

    def part(self, top: int | None, *, frames: bool) -> tuple[list[Row], int]:
        """Returns the rows of the `top` frames or other tasks, and the number of rows left out."""
        is_frame = np.fromiter((site.kind == "frame" for _, site in self._nodes), bool)
        nodes = self._used_nodes[is_frame[self._used_nodes] == frames]
        rows = [row for node in self._top(nodes, top) for row in self._rows(node)]
        return rows, int(np.diff(self._bounds)[nodes].sum()) - len(rows)

    def tree(self, top: int | None, max_caller_depth: float = math.inf) -> tuple[list[Row], int]:
        """Returns the `top` nodes with their callers, parents first, and how many are left out."""
        children: dict[int, list[int]] = defaultdict(list)
        shown, chosen = {ROOT}, set(self._top(self._used_nodes, top))
        for node in chosen:
            while node not in shown:
                shown.add(node)
                children[self._nodes[node][0]].append(node)
                node = self._nodes[node][0]
        rows: list[Row] = []
        pending = [(ROOT, -1)]
        while pending:
            node, depth = pending.pop()
            if node != ROOT and (depth <= max_caller_depth or node in chosen):
                rows += ({"depth": depth} | row for row in self._rows(node))
            pending += ((child, depth + 1) for child in self._first(children[node], None)[::-1])
        return rows, len(self._groups) - sum(1 for row in rows if row["count"] or row["unfinished"])

    def imbalance(self, ranks: list[int]) -> list[Row]:
        """Compares each task's time between owners. A rank that never ran it counts as 0."""
        rows = []
        spent = self._figures["total_ns"] + self._figures["unfinished_ns"]
        for node in self._used_nodes.tolist():
            times = {
                self._totals.owner(group): int(spent[group]) for group in self._groups_of(node)
            }
            if ranks:
                times = {(rank,): times.get((rank,), 0) for rank in ranks}
            if len(times) < 2 or not sum(times.values()):
                continue
            slowest = max(times, key=times.__getitem__)
            mean = sum(times.values()) / len(times)
            spread = {
                "min_ns": min(times.values()),
                "mean_ns": round(mean),
                "max_ns": times[slowest],
                "max_over_mean": round(times[slowest] / mean, 3),
            }
            rows.append(self._site(node)._asdict() | spread | self._totals.describe(slowest))
        return sorted(rows, key=lambda row: row["mean_ns"] - row["max_ns"])

    def _site(self, node: int) -> Site:
        return self._nodes[node][1]

    def _groups_of(self, node: int) -> list[int]:
        groups: list[int] = self._groups[self._bounds[node] : self._bounds[node + 1]].tolist()
        return groups

    def _rows(self, node: int) -> list[Row]:
        site, totals = self._site(node)._asdict(), self._totals
        owners = {group: totals.describe(totals.owner(group)) for group in self._groups_of(node)}
        order = sorted(owners, key=lambda one: [(v is None, v) for v in owners[one].values()])
        return [
            site | owners[group] | {name: self._figures[name].item(group) for name in FIGURES}
            for group in order
        ] or [site | dict.fromkeys(FIGURES, 0)]

    def _score(self, nodes: Array, sort: Sort) -> Array:
        scores = np.zeros(len(self._nodes), np.int64)
        if sort == "name":
            return scores
        values = self._figures[figure_of(sort)]
        if sort == "total" and self._totals.is_tree:
            # Count unfinished time too, or a caller that never ended would be listed last, along
            # with everything that it called.
            values = values + self._figures["unfinished_ns"]
        (np.add if sort in ("total", "self", "count") else np.maximum).at(scores, nodes, values)
        return scores

    def _top(self, nodes: Array, top: int | None) -> list[int]:
        if top is not None and top < len(nodes):
            scores = self._scores[nodes]
            nodes = nodes[scores >= np.partition(scores, -top)[-top]]
        return self._first(nodes.tolist(), top)

    def _first(self, nodes: Iterable[int], top: int | None) -> list[int]:
        def key(node: int) -> tuple[int, str, Site]:
            site = self._nodes[node][1]
            return -self._scores.item(node), site.name, site

        return sorted(nodes, key=key) if top is None else heapq.nsmallest(top, nodes, key=key)
