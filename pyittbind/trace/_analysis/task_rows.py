"""Arranges summed-up tasks as a report shows them: flat, as a tree, or compared between owners."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

import numpy as np

from pyittbind.trace._native import Rows
from pyittbind.trace._scan import Site
from pyittbind.trace._task_totals import ROOT, Row, TaskTotals

Sort = Literal["total", "self", "count", "mean", "median", "p99", "max", "name"]

FIGURES = (
    *("count", "unfinished", "total_ns", "self_ns", "mean_ns", "median_ns", "p99_ns"),
    *("min_ns", "max_ns", "unfinished_ns"),
)


def figure_of(metric: str) -> str:
    return metric if metric == "count" else f"{metric}_ns"


class TaskRows:
    """Makes only the rows that are asked for, since a trace can have a million names."""

    def __init__(self, totals: TaskTotals, sort: Sort) -> None:
        self._totals, self._nodes = totals, totals.nodes.keys
        nodes, self._figures = totals.figures()
        used = np.flatnonzero(self._figures["count"] + self._figures["unfinished"])
        # A node's groups, one for each owner, lie between its bound and the next.
        self._groups = used[np.argsort(nodes[used], kind="stable")]
        self._bounds = np.searchsorted(nodes[self._groups], np.arange(len(self._nodes) + 1))
        self._used_nodes = np.flatnonzero(np.diff(self._bounds))
        self._scores = self._score(nodes, sort)

    def flat(self, top: int | None) -> list[Row]:
        return [row for node in self._top(self._used_nodes, top) for row in self._rows(node)]

    def part(self, top: int | None, *, frames: bool) -> tuple[list[Row], int]:
        """The rows of the `top` frames, or of the other tasks, and how many more rows there are."""
        is_frame = np.fromiter((site.kind == "frame" for _, site in self._nodes), bool)
        nodes = self._used_nodes[is_frame[self._used_nodes] == frames]
        rows = [row for node in self._top(nodes, top) for row in self._rows(node)]
        return rows, int(np.diff(self._bounds)[nodes].sum()) - len(rows)

    def tree(self, top: int | None, max_caller_depth: float = math.inf) -> tuple[list[Row], int]:
        """The `top` nodes under their callers, parents first, and how many more rows there are."""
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
        """How unevenly owners share each task's time. Any of `ranks` that lacks it counts as 0."""
        rows = []
        spent = self._figures["total_ns"] + self._figures["unfinished_ns"]
        for node in self._used_nodes.tolist():
            times = {self._totals.owner(group): int(spent[group]) for group in self._of(node)}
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

    def _of(self, node: int) -> list[int]:
        groups: list[int] = self._groups[self._bounds[node] : self._bounds[node + 1]].tolist()
        return groups

    def _rows(self, node: int) -> list[Row]:
        site, totals = self._site(node)._asdict(), self._totals
        owners = {group: totals.describe(totals.owner(group)) for group in self._of(node)}
        order = sorted(owners, key=lambda one: [(v is None, v) for v in owners[one].values()])
        return [
            site | owners[group] | {name: self._figures[name].item(group) for name in FIGURES}
            for group in order
        ] or [site | dict.fromkeys(FIGURES, 0)]

    def _score(self, nodes: Rows, sort: Sort) -> Rows:
        scores = np.zeros(len(self._nodes), np.int64)
        if sort == "name":
            return scores
        values = self._figures[figure_of(sort)]
        if sort == "total" and self._totals.is_tree:
            # Or an unfinished root would sink, with everything that it called.
            values = values + self._figures["unfinished_ns"]
        (np.add if sort in ("total", "self", "count") else np.maximum).at(scores, nodes, values)
        return scores

    def _top(self, nodes: Rows, top: int | None) -> list[int]:
        if top is not None and top < len(nodes):
            scores = self._scores[nodes]
            nodes = nodes[scores >= np.partition(scores, -top)[-top]]
        return self._first(nodes.tolist(), top)

    def _first(self, nodes: Iterable[int], top: int | None) -> list[int]:
        def key(node: int) -> tuple[int, str, Site]:
            site = self._nodes[node][1]
            return -self._scores.item(node), site.name, site

        return sorted(nodes, key=key) if top is None else heapq.nsmallest(top, nodes, key=key)
