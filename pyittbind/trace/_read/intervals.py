"""Measures and stores stretches of time, which are rows with a `start` and an `end`."""

from typing import Any

import numpy as np

from pyittbind.trace._read.arrays import Array, Column


def interval_type(*more: str) -> np.dtype[np.void]:
    return np.dtype([(name, "i8") for name in ("start", "end", *more)])


def intervals(dtype: np.dtype[np.void], tasks: Array, **more: Any) -> Array:
    """Makes such rows from rows of layouts.TASK. A field that is not given is copied from those."""
    rows = np.empty(len(tasks), dtype)
    rows["end"] = tasks["start"] + tasks["duration"]
    for name in set(dtype.names or ()) - {"end"}:
        rows[name] = more[name] if name in more else tasks[name]
    return rows


def lengths(rows: Array) -> Array:
    found: Array = rows["end"] - rows["start"]
    return found


def longest(rows: Array, count: int) -> Array:
    return rows.take(np.argsort(-lengths(rows), kind="stable")[:count])


def covering(rows: Array, times: Array) -> Array:
    """Returns, for each time, the row that holds it and ends last, or -1."""
    if not len(rows):
        return np.full(len(times), -1)
    order = np.argsort(rows["start"], kind="stable")
    ends = rows["end"][order]
    is_latest = ends == np.maximum.accumulate(ends)
    latest = np.maximum.accumulate(np.arange(len(ends)) * is_latest)
    begun = np.searchsorted(rows["start"][order], times, "right")
    found = latest[begun - 1]
    return np.where((begun > 0) & (ends[found] > times), order[found], -1)


class Covered:
    """The time that some intervals cover. Where they overlap, it counts once."""

    def __init__(self, rows: Array | None = None) -> None:
        # Pieces that do not overlap, in order, and the time covered by the end of each.
        self._starts, self._ends, self._totals = Column(), Column(), Column()
        if rows is not None:
            self.extend(rows)

    @property
    def total(self) -> int:
        return int(self._totals.values[-1:].sum())

    def extend(self, rows: Array) -> None:
        """Of these, only the time after the end of the earlier ones counts."""
        if not len(rows):
            return
        order = np.argsort(rows["start"], kind="stable")
        starts = rows["start"][order]
        before = self._ends.values[-1:] if len(self._ends.values) else starts[:1]
        reached = np.maximum.accumulate(np.append(before, rows["end"][order]))
        starts = np.minimum(np.maximum(starts, reached[:-1]), reached[1:])
        self._totals.extend(self.total + np.cumsum(reached[1:] - starts))
        self._starts.extend(starts)
        self._ends.extend(reached[1:])

    def between(self, starts: Array, ends: Array) -> Array:
        if not len(self._starts.values):
            return np.zeros(len(starts), np.int64)
        times: Array = np.maximum(self._until(ends) - self._until(starts), 0)
        return times

    def within(self, rows: Array) -> Array:
        return self.between(rows["start"], rows["end"])

    def _until(self, times: Array) -> Array:
        last = np.searchsorted(self._starts.values, times, "right") - 1
        totals = self._totals.values[last] - np.maximum(self._ends.values[last] - times, 0)
        return np.where(last >= 0, totals, 0)


class Longest:
    """Collects rows. Beyond a limit it drops the shortest, so that its memory does not grow."""

    def __init__(self, dtype: np.dtype[np.void], limit: int = 100_000) -> None:
        self._parts, self._count, self._limit = [np.empty(0, dtype)], 0, limit

    def add(self, rows: Array) -> Array:
        """Returns the rows that it has dropped."""
        if len(rows):
            self._parts.append(rows)
            self._count += len(rows)
        if self._count < 2 * self._limit:
            return rows[:0]
        ordered = longest(self.rows(), self._count)
        self._parts, self._count = [ordered[: self._limit].copy()], self._limit
        return ordered[self._limit :]

    def rows(self) -> Array:
        if len(self._parts) > 1:
            self._parts = [np.concatenate(self._parts)]
        return self._parts[0]
