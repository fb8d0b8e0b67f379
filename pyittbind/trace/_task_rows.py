"""Arranges summed-up tasks as a report shows them: flat, as a tree, or compared between owners."""

from collections import defaultdict
from typing import Literal

from pyittbind.trace._scan import Site
from pyittbind.trace._task_totals import ROOT, Owner, Row, TaskTotals

Sort = Literal["total", "self", "count", "mean", "median", "p99", "max", "name"]

FIGURES = (
    *("count", "unfinished", "total_ns", "self_ns", "mean_ns", "median_ns", "p99_ns"),
    *("min_ns", "max_ns", "unfinished_ns"),
)


def figure_of(metric: str) -> str:
    return metric if metric == "count" else f"{metric}_ns"


class TaskRows:
    def __init__(self, totals: TaskTotals, sort: Sort) -> None:
        self._totals, self._sort = totals, sort
        self._nodes = totals.nodes.keys
        self._owned: dict[int, list[tuple[Owner, Row]]] = defaultdict(list)
        for node, owner, figures in totals.totals():
            self._owned[node].append((owner, figures))
        self._ranking = sorted(self._owned, key=self._sort_key)

    def flat(self, top: int | None) -> list[Row]:
        return [row for node in self._ranking[:top] for row in self._rows(node)]

    def tree(self, top: int | None) -> list[Row]:
        """Parents before their children. The `top` nodes bring their ancestors with them."""
        children: dict[int, list[int]] = defaultdict(list)
        shown = {ROOT}
        for node in self._ranking[:top]:
            while node not in shown:
                shown.add(node)
                children[self._nodes[node][0]].append(node)
                node = self._nodes[node][0]
        rows: list[Row] = []
        pending = [(ROOT, -1)]
        while pending:
            node, depth = pending.pop()
            if node != ROOT:
                rows += ({"depth": depth} | row for row in self._rows(node))
            ordered = sorted(children[node], key=self._sort_key, reverse=True)
            pending += ((child, depth + 1) for child in ordered)
        return rows

    def imbalance(self, ranks: list[int]) -> list[Row]:
        """How unevenly owners share each task's time. Any of `ranks` that lacks it counts as 0."""
        rows = []
        for node, owned in self._owned.items():
            times = {owner: row["total_ns"] + row["unfinished_ns"] for owner, row in owned}
            if ranks:
                times = {(rank,): times.get((rank,), 0) for rank in ranks}
            if len(times) < 2 or not any(times.values()):
                continue
            slowest = max(times, key=times.__getitem__)
            mean = sum(times.values()) / len(times)
            spread = {
                "min_ns": min(times.values()),
                "mean_ns": round(mean),
                "max_ns": times[slowest],
                "max_over_mean": round(times[slowest] / mean, 3) if mean else 1.0,
            }
            rows.append(self._nodes[node][1]._asdict() | spread | self._totals.describe(slowest))
        return sorted(rows, key=lambda row: row["mean_ns"] - row["max_ns"])

    def _rows(self, node: int) -> list[Row]:
        site = self._nodes[node][1]._asdict()
        owned = self._owned.get(node) or [((), dict.fromkeys(FIGURES, 0))]
        described = [(self._totals.describe(owner), figures) for owner, figures in owned]
        described.sort(key=lambda pair: [(value is None, value) for value in pair[0].values()])
        return [site | owner | {name: row[name] for name in FIGURES} for owner, row in described]

    def _sort_key(self, node: int) -> tuple[int, str, Site]:
        site = self._nodes[node][1]
        if self._sort == "name":
            return 0, site.name, site
        values = [row[figure_of(self._sort)] for _, row in self._owned.get(node, ())]
        adds_up = self._sort in ("total", "self", "count")
        return -(sum(values) if adds_up else max(values, default=0)), site.name, site
