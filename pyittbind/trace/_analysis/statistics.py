"""Counts, sums and quantiles of task durations. Memory use does not grow with their number."""

from collections.abc import Iterator

import numpy as np

from pyittbind.trace._read.arrays import Array, Column
from pyittbind.trace._read.layouts import NEVER_ENDS, UNFINISHED

# Up to this many durations are kept, so their quantiles are exact. Beyond that, durations are only
# counted in buckets. A bucket is the upper 16 bits of the duration as a float32. That leaves 9
# significant bits, so the middle of a bucket is within 0.2% of any duration in it.
_EXACT_LIMIT = 250_000
_DROPPED_BITS, _BUCKET_BITS = 15, 16
# Once buckets are in use, this many durations are counted at a time, which fits in the CPU's cache.
_COUNTED_AT_ONCE = 32_768
# The counts are added up once they have doubled, but not while there are fewer than this.
_FEW_COUNTS = 1 << 19
# The quantiles of this many groups are found at a time, which bounds the temporary arrays.
_GROUPS_AT_ONCE = 32_768

_SUMS = (
    *("count", "total_ns", "self_ns", "waiting_ns"),
    *("unfinished", "unfinished_ns", "unfinished_self_ns"),
)
_QUANTILES = ("median_ns", "p99_ns")
# How two values of each figure are joined. A group gets its quantiles only once.
_JOINS = dict.fromkeys(_SUMS + _QUANTILES, np.add) | {"min_ns": np.minimum, "max_ns": np.maximum}


class Statistics:
    """Has figures for groups of tasks, which are numbered from 0."""

    def __init__(self) -> None:
        self._group_count = 0
        # A figure gets its column when it is first used.
        self._columns: dict[str, Column] = {}
        # The groups and durations that have not been counted in buckets.
        self._recent: list[tuple[Array, Array]] = []
        self._recent_count = 0
        # Keys that pack a group and a bucket, each with a count of durations.
        self._counted: list[tuple[Array, Array]] = []
        self._counted_size, self._add_up_at = 0, _FEW_COUNTS

    def add(self, groups: Array, tasks: Array, group_count: int) -> None:
        self._group_count = group_count
        unfinished = tasks["flags"] & UNFINISHED != 0
        if unfinished.any():
            self._join("unfinished", groups[unfinished], 1)
            self._join("unfinished_ns", groups[unfinished], tasks["duration"][unfinished])
            self._join("unfinished_self_ns", groups[unfinished], tasks["self"][unfinished])
            groups, tasks = groups[~unfinished], tasks[~unfinished]
        durations = tasks["duration"].copy()
        self._join("count", groups, 1)
        self._join("self_ns", groups, tasks["self"])
        for name in ("total_ns", "min_ns", "max_ns"):
            self._join(name, groups, durations)
        self._keep(groups, durations)

    def add_waiting(self, groups: Array, times: Array) -> None:
        """Takes the time that each task of the latest `add` waited for other ranks."""
        self._join("waiting_ns", groups, times)

    def merge(self, other: "Statistics", groups: Array, group_count: int) -> None:
        """Adds what `other` holds. `groups` gives the number that each of its groups has here."""
        self._group_count = group_count
        for name in other._columns:
            self._join(name, groups, other._column(name))
        for keys, counts in other._counted:
            buckets = keys % (1 << _BUCKET_BITS)
            self._keep_counts(groups[keys >> _BUCKET_BITS] << _BUCKET_BITS | buckets, counts)
        for theirs, durations in other._recent:
            self._keep(groups[theirs], durations)

    def settle(self) -> None:
        """Finds the quantiles and drops the durations. The groups must get no more tasks."""
        for groups, values, counts in self._sorted_durations():
            self._find_quantiles(groups, values, counts)

    def columns(self) -> dict[str, Array]:
        """Returns each figure for every group. Only the `unfinished` ones count open tasks."""
        self.settle()
        zeros = np.broadcast_to(np.int64(0), self._group_count)
        figures = {name: self._column(name) if name in self._columns else zeros for name in _JOINS}
        count = figures["count"]
        if "min_ns" in self._columns:
            figures["min_ns"][count == 0] = 0
        return figures | {"mean_ns": figures["total_ns"] // np.maximum(count, 1)}

    def _column(self, name: str) -> Array:
        if name not in self._columns:
            self._columns[name] = Column(NEVER_ENDS if name == "min_ns" else 0)
        self._columns[name].grow_to(self._group_count)
        return self._columns[name].values

    def _join(self, name: str, groups: Array, values: Array | int) -> None:
        _JOINS[name].at(self._column(name), groups, values)

    def _keep(self, groups: Array, durations: Array) -> None:
        if len(durations):
            self._recent.append((groups, durations))
            self._recent_count += len(durations)
        if self._recent_count > (_COUNTED_AT_ONCE if self._counted else _EXACT_LIMIT):
            self._count_in_buckets()

    def _take_recent(self) -> tuple[Array, Array]:
        groups, durations = zip(*self._recent, strict=True)
        self._recent, self._recent_count = [], 0
        return np.concatenate(groups), np.concatenate(durations)

    def _count_in_buckets(self) -> None:
        groups, durations = self._take_recent()
        buckets = durations.astype(np.float32).view(np.int32) >> _DROPPED_BITS
        self._keep_counts(*np.unique(groups << _BUCKET_BITS | buckets, return_counts=True))

    def _keep_counts(self, keys: Array, counts: Array) -> None:
        self._counted.append((keys, counts))
        self._counted_size += len(keys)
        if self._counted_size > self._add_up_at:
            self._add_up()

    def _add_up(self) -> None:
        """Leaves one array of counts, whose keys are sorted and distinct."""
        keys, counts = map(np.concatenate, zip(*self._counted, strict=True))
        self._counted.clear()
        counts = counts[np.argsort(keys, kind="stable")]
        keys.sort(kind="stable")
        if (keys[1:] == keys[:-1]).any():
            starts = _starts_of_runs(keys)
            keys, counts = keys[starts], np.add.reduceat(counts, starts)
        self._counted = [(keys, counts)]
        self._counted_size, self._add_up_at = len(keys), max(2 * len(keys), _FEW_COUNTS)

    def _sorted_durations(self) -> Iterator[tuple[Array, Array, Array]]:
        """Takes groups, durations and how often each occurred, sorted by the first two."""
        if self._recent and not self._counted:
            groups, durations = self._take_recent()
            if durations.max() < 1 << 32:
                # Sorting one key takes a tenth of the time of sorting two.
                groups, durations = np.divmod(np.sort(groups << 32 | durations), 1 << 32)
            else:
                order = np.lexsort((durations, groups))
                groups, durations = groups[order], durations[order]
            yield groups, durations, np.ones(len(groups), np.int64)
        if not self._counted:
            return
        if self._recent:
            self._count_in_buckets()
        self._add_up()
        keys, counts = self._counted.pop()
        self._counted_size = 0
        for first in range(0, self._group_count, _GROUPS_AT_ONCE):
            bounds = [group << _BUCKET_BITS for group in (first, first + _GROUPS_AT_ONCE)]
            part = slice(*np.searchsorted(keys, bounds))
            groups, buckets = np.divmod(keys[part], 1 << _BUCKET_BITS)
            middles = buckets.astype(np.int32) << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)
            if len(groups):
                yield groups, middles.view(np.float32).astype(np.int64), counts[part]

    def _find_quantiles(self, groups: Array, values: Array, counts: Array) -> None:
        starts, cumulative = _starts_of_runs(groups), np.cumsum(counts)
        groups, before = groups[starts], cumulative[starts] - counts[starts]
        count, least, most = (self._column(name)[groups] for name in ("count", "min_ns", "max_ns"))

        def ranked(rank: Array) -> Array:
            found = values[np.searchsorted(cumulative, before + rank)]
            found = np.where(rank == count, most, np.where(rank == 1, least, found))
            return np.clip(found, least, most)

        lower, upper = ranked((count + 1) // 2), ranked(count // 2 + 1)
        self._join("median_ns", groups, lower + (upper - lower) // 2)
        self._join("p99_ns", groups, ranked(-(-99 * count // 100)))


def _starts_of_runs(values: Array) -> Array:
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
