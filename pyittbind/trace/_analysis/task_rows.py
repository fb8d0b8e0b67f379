"""Turns task totals into the rows of a report: a list, a call tree, or a table of imbalance.

task_totals.py explains the words node, group and owner.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Literal

import numpy as np

from pyittbind.trace._analysis.task_totals import (
    ROOT,
    FamilyTest,
    Owner,
    TaskTotals,
    describe_owner,
)
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.families import role
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Site
from pyittbind.trace._read.stacks import FUNCTION_DOMAIN

Sort = Literal["total", "self", "count", "mean", "median", "p99", "max", "name"]

FIGURES = (
    *("count", "unfinished", "total_ns", "self_ns", "mean_ns", "median_ns", "p99_ns"),
    *("min_ns", "max_ns", "unfinished_ns"),
)
# The names that are shown share `top` rows for their values, but each may have this many.
_FEWEST_VALUES = 3
# Some rank always arrives last. A row says so only if that cost this share of the task's time, and
# this long. gloo reports a collective's end a little late, so the next task seems to wait a moment.
_LEAST_WAIT, _LEAST_WAIT_NS = 0.02, 1_000_000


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
        nodes, self._owners, self._values = totals.groups()
        self._owner_rows = [_describe(owner, totals, recordings) for owner in totals.owners.keys]
        self._sort = sort
        self._scores = np.zeros(totals.node_count, np.int64)
        if sort != "name":
            self._join_costs(self._scores, nodes, slice(None))
        used = np.flatnonzero(self._figures["count"] + self._figures["unfinished"])
        nodes = nodes[used]
        # Sort the groups by node. Those of node n are then _groups[_bounds[n] : _bounds[n + 1]].
        is_split = totals.by or totals.values is not None
        self._groups = used[np.argsort(nodes, kind="stable")] if is_split else used
        self._bounds = np.bincount(nodes + 1, minlength=totals.node_count + 1)
        self._is_used = self._bounds[1:] > 0
        np.cumsum(self._bounds, out=self._bounds)
        self._parents, self._sites = totals.nodes()

    def flat(self, top: int | None) -> list[Row]:
        return self._rows_of_top(self._is_used, top)

    def has(self, test: FamilyTest) -> bool:
        return bool(self._nodes_where(test).any())

    def part(self, top: int | None, test: FamilyTest) -> tuple[list[Row], int]:
        """Returns the rows of the `top` tasks that pass the test, and how many are left out."""
        among = self._nodes_where(test)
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
        most_values = self._most_values(map(int, np.flatnonzero(shown)), top)
        pending = [(*child, 0) for child in children[ROOT]]
        while pending:
            node, site, depth = pending.pop()
            if depth <= max_caller_depth or node in chosen:
                rows += ({"depth": depth} | row for row in self._rows(node, site, most_values))
            pending += ((*child, depth + 1) for child in children.pop(node, ()))
        return rows, len(self._groups) - sum(1 for row in rows if row["count"] or row["unfinished"])

    def imbalance(self, ranks: set[int]) -> list[Row]:
        """Compares each task's time between owners. A rank that never ran it counts as 0.

        A DataLoader's workers are compared only with each other, and each value only with itself.
        """
        rows, owners = [], self._owner_rows
        spent = self._figures["total_ns"] + self._figures["unfinished_ns"]
        waiting = self._figures["waiting_ns"]
        compared = self._is_used if len(ranks) > 1 else np.diff(self._bounds) > 1
        for node, site in self._named(np.flatnonzero(compared)):
            peers: dict[tuple[int, bool], dict[int, int]] = defaultdict(dict)
            for group in self._groups_of(node).tolist():
                owner = self._owners.item(group)
                if not ranks or owners[owner]["rank"] in ranks:
                    key = self._values.item(group), "role" in owners[owner]
                    peers[key][owner] = group
            for (value, _), groups in peers.items():
                times = {owner: spent.item(group) for owner, group in groups.items()}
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
                waits = {owner: waiting.item(group) for owner, group in groups.items()}
                if (awaited := _awaited(times, waits)) is not None:
                    least = max(_LEAST_WAIT * times[slowest], _LEAST_WAIT_NS)
                    if max(waits.values()) - waits[awaited] >= least:
                        spread["waited_for"] = True
                    slowest = awaited
                rows.append(site._asdict() | self._value(value) | spread | owners[slowest])
        return sorted(rows, key=lambda row: row["mean_ns"] - row["max_ns"])

    def _nodes_where(self, test: FamilyTest) -> Array:
        among: Array = self._is_used & self._totals.sites_where(test)[self._sites]
        return among

    def _named(self, nodes: Array) -> Iterator[tuple[int, Site]]:
        return zip(map(int, nodes), self._totals.sites(self._sites[nodes]), strict=True)

    def _groups_of(self, node: int) -> Array:
        return self._groups[self._bounds[node] : self._bounds[node + 1]]

    def _rows_of_top(self, among: Array, top: int | None) -> list[Row]:
        chosen = self._top(among, top)
        most_values = self._most_values((node for node, _ in chosen), top)
        return [row for node, site in chosen for row in self._rows(node, site, most_values)]

    def _most_values(self, nodes: Iterable[int], top: int | None) -> int | None:
        """Returns how many values each of these nodes may show."""
        if top is None or self._totals.values is None:
            return None
        counts = (len(np.unique(self._values[self._groups_of(node)])) for node in nodes)
        sharing = sum(count > _FEWEST_VALUES for count in counts)
        return min(max(top // max(sharing, 1), _FEWEST_VALUES), top)

    def _rows(self, node: int, named: Site, most_values: int | None) -> list[Row]:
        site = named._asdict()
        if named.domain == FUNCTION_DOMAIN and (place := self._totals.places.get(named.name)):
            site["file"], site["line"] = place
        places = self._places_of_values(self._groups_of(node), most_values)
        owners = {group: self._owner_rows[self._owners.item(group)] for group in places}
        order = sorted(
            places, key=lambda one: (places[one], [(v is None, v) for v in owners[one].values()])
        )
        return [
            site
            | self._value(self._values.item(group))
            | owners[group]
            | {name: self._figures[name].item(group) for name in FIGURES}
            for group in order
        ] or [site | self._value(0) | dict.fromkeys(FIGURES, 0)]

    def _value(self, number: int) -> Row:
        values = self._totals.values
        return {} if values is None else {"value": values[number]}

    def _places_of_values(self, groups: Array, most_values: int | None) -> dict[int, int]:
        """Returns the groups to show, each with the place of its value. The costliest has 0."""
        if self._totals.values is None or len(groups) < 2:
            return dict.fromkeys(groups.tolist(), 0)
        values, positions = np.unique(self._values[groups], return_inverse=True)
        costs = np.zeros(len(values), np.int64)
        self._join_costs(costs, positions, groups)
        places = np.argsort(np.argsort(-costs, kind="stable"))[positions]
        shown = places < (most_values or len(values))
        return dict(zip(groups[shown].tolist(), places[shown].tolist(), strict=True))

    def _join_costs(self, costs: Array, positions: Array, groups: Array | slice) -> None:
        """Joins the figure by which each group is sorted to the cost at that group's position."""
        sort = "total" if self._sort == "name" else self._sort
        figures = self._figures[figure_of(sort)][groups]
        if sort == "total" and self._totals.is_tree:
            # Count unfinished time too, or a caller that never ended would be listed last, along
            # with everything that it called.
            figures = figures + self._figures["unfinished_ns"][groups]
        (np.add if sort in ("total", "self", "count") else np.maximum).at(costs, positions, figures)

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


def _awaited(times: dict[int, int], waits: dict[int, int]) -> int | None:
    """Returns the owner that waited least, if waiting is the main difference between the times."""
    gap = max(waits.values()) - min(waits.values())
    is_main = gap and 2 * gap >= max(times.values()) - min(times.values())
    return min(waits, key=waits.__getitem__) if is_main else None


def _describe(owner: Owner, totals: TaskTotals, recordings: Sequence[ProcessRecording]) -> Row:
    if totals.by == "rank":
        return {"rank": owner[0]}
    if not owner:
        return {}
    recording = recordings[owner[0]]
    row = describe_owner(recording, *owner[1:])
    return row | {"role": name} if (name := role(recording)) else row
