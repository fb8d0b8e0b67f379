"""Counts, sums and quantiles of task durations. Memory use does not grow with their number."""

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


class Statistics:
    def __init__(self) -> None:
        self._sums = {
            name: Column() for name in ("count", "unfinished", "total_ns", "self_ns", "max_ns")
        }
        self._sums |= {"unfinished_ns": Column(), "unfinished_self_ns": Column()}
        self._sums["min_ns"] = Column(NEVER_ENDS)
        self._recent: list[tuple[Array, Array]] = []
        self._recent_count = 0
        # Each key packs a group and a bucket. They are sorted, and each has a count of durations.
        self._keys: Array = np.empty(0, np.int64)
        self._counts: Array = np.empty(0, np.int64)

    def add(self, groups: Array, tasks: Array, group_count: int) -> None:
        for column in self._sums.values():
            column.grow_to(group_count)
        sums = {name: column.values for name, column in self._sums.items()}
        unfinished = tasks["flags"] & UNFINISHED != 0
        if unfinished.any():
            np.add.at(sums["unfinished"], groups[unfinished], 1)
            np.add.at(sums["unfinished_ns"], groups[unfinished], tasks["duration"][unfinished])
            np.add.at(sums["unfinished_self_ns"], groups[unfinished], tasks["self"][unfinished])
            groups, tasks = groups[~unfinished], tasks[~unfinished]
        durations = tasks["duration"].copy()
        np.add.at(sums["count"], groups, 1)
        np.add.at(sums["total_ns"], groups, durations)
        np.add.at(sums["self_ns"], groups, tasks["self"])
        np.minimum.at(sums["min_ns"], groups, durations)
        np.maximum.at(sums["max_ns"], groups, durations)
        self._recent.append((groups, durations))
        self._recent_count += len(durations)
        if self._recent_count > (
            max(_COUNTED_AT_ONCE, 2 * len(self._keys)) if len(self._keys) else _EXACT_LIMIT
        ):
            self._count_in_buckets()

    def columns(self) -> dict[str, Array]:
        """Returns each figure for every group. Only the `unfinished` ones count open tasks."""
        sums = {name: column.values for name, column in self._sums.items()}
        count = sums["count"]
        sums["min_ns"] = np.where(count > 0, sums["min_ns"], 0)
        sums["mean_ns"] = sums["total_ns"] // np.maximum(count, 1)
        if not count.any():
            return sums | {"median_ns": count, "p99_ns": count}
        values, cumulative = self._sorted_durations()
        before = np.cumsum(count) - count

        def ranked(rank: Array) -> Array:
            found = values[np.minimum(np.searchsorted(cumulative, before + rank), len(values) - 1)]
            found = np.where(rank == 1, sums["min_ns"], found)
            found = np.where(rank == count, sums["max_ns"], found)
            return np.clip(found, sums["min_ns"], sums["max_ns"])

        lower, upper = ranked((count + 1) // 2), ranked(count // 2 + 1)
        p99 = ranked(-(-99 * count // 100))
        return sums | {"median_ns": lower + (upper - lower) // 2, "p99_ns": p99}

    def _take_recent(self) -> tuple[Array, Array]:
        groups, durations = zip(*self._recent, strict=True)
        self._recent, self._recent_count = [], 0
        return np.concatenate(groups), np.concatenate(durations)

    def _count_in_buckets(self) -> None:
        groups, durations = self._take_recent()
        buckets = durations.astype(np.float32).view(np.int32) >> _DROPPED_BITS
        keys, counts = np.unique(groups << _BUCKET_BITS | buckets, return_counts=True)
        keys, counts = np.concatenate([self._keys, keys]), np.concatenate([self._counts, counts])
        order = np.argsort(keys, kind="stable")
        self._keys, starts = np.unique(keys[order], return_index=True)
        self._counts = np.add.reduceat(counts[order], starts)

    def _sorted_durations(self) -> tuple[Array, Array]:
        """Returns the durations, sorted by group and then by length, with a running task count."""
        if not len(self._keys):
            groups, durations = self._take_recent()
            return durations[np.lexsort((durations, groups))], np.arange(1, len(durations) + 1)
        if self._recent_count:
            self._count_in_buckets()
        buckets = (self._keys % (1 << _BUCKET_BITS)).astype(np.int32)
        middles = buckets << _DROPPED_BITS | 1 << (_DROPPED_BITS - 1)
        return middles.view(np.float32).astype(np.int64), np.cumsum(self._counts)
