"""Groups and joins the rows of arrays, so that Python runs once for each group and not each row."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from pyittbind.trace._read.arrays import Array, Numbering


class Groups:
    """The rows that agree in all of some columns. Groups are in the order of their first rows."""

    def __init__(self, *keys: Array) -> None:
        self._keys = keys
        varied = [key for key in keys if (key != key[:1]).any()]
        self._order = np.lexsort(varied) if varied else np.arange(len(keys[0]))
        is_first = np.zeros(len(self._order), bool)
        is_first[:1] = True
        for key in varied:
            ordered = key[self._order]
            is_first[1:] |= ordered[1:] != ordered[:-1]
        self._starts = np.flatnonzero(is_first)
        self._sizes = np.append(self._starts[1:], len(is_first))[: len(self)] - self._starts
        self._by_appearance = np.argsort(self._order[self._starts])
        self.firsts: Array = self._order[self._starts[self._by_appearance]]

    def __len__(self) -> int:
        return len(self._starts)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """Yields what each group has in the columns."""
        return zip(*(key[self.firsts].tolist() for key in self._keys), strict=True)

    def numbers(self) -> Array:
        """Returns the number of each row's group."""
        numbers = np.empty(len(self._order), np.int64)
        numbers[self._order] = np.repeat(np.argsort(self._by_appearance), self._sizes)
        return numbers

    def counts(self) -> list[int]:
        return list(self._sizes[self._by_appearance].tolist())

    def lasts(self, times: Array | None = None) -> Array:
        """Returns the last row of each group, or the last of those with its highest time."""
        order = self._order
        if times is not None:
            order = order[np.lexsort((times[order], np.repeat(self._starts, self._sizes)))]
        lasts: Array = order[(self._starts + self._sizes - 1)[self._by_appearance]]
        return lasts

    def reduced(self, operation: np.ufunc, values: Array) -> list[Any]:
        """Combines the values of each group, such as into their maximum."""
        combined = operation.reduceat(values[self._order], self._starts)
        return list(combined[self._by_appearance].tolist())

    def sums(self, values: Array) -> list[int]:
        # Python's integers cannot overflow.
        return self.reduced(np.add, values.astype(object))

    def counted_so_far(self, mask: Array) -> Array:
        """Returns how many rows of its group are in the mask, up to and including each row."""
        ordered = mask[self._order]
        totals = np.cumsum(ordered)
        counts = np.empty(len(mask), np.int64)
        counts[self._order] = totals - np.repeat((totals - ordered)[self._starts], self._sizes)
        return counts


def mapped(function: Callable[..., int], *keys: Array) -> Array:
    """Returns `function(*key)` for each row of the columns, but calls it once for equal rows."""
    if len(keys[0]) and all((key == key[0]).all() for key in keys):
        return np.full(len(keys[0]), function(*(key[0].item() for key in keys)), np.int64)
    groups = Groups(*keys)
    results: Array = np.array([function(*key) for key in groups], np.int64)
    return results.take(groups.numbers())


class Texts(NamedTuple):
    """A text for each row, as a position in the list of the distinct ones."""

    distinct: list[str]
    positions: Array

    @staticmethod
    def of(text: Callable[..., str], *keys: Array) -> "Texts":
        """Takes `text(*key)` for each row of the columns."""
        texts: Numbering[str] = Numbering()
        return Texts(texts.keys, mapped(lambda *key: texts(text(*key)), *keys))

    @staticmethod
    def listed(every: Iterable[str]) -> "Texts":
        texts: Numbering[str] = Numbering()
        return Texts(texts.keys, np.fromiter(map(texts, every), np.int64))

    def each(self) -> list[str]:
        return list(map(self.distinct.__getitem__, self.positions.tolist()))

    def numbered(self, number: Callable[[str], int]) -> Array:
        """Returns `number(text)` for each row."""
        return np.fromiter(map(number, self.distinct), np.int64).take(self.positions)


def spread(firsts: Array, counts: Array) -> tuple[Array, Array]:
    """Lists the members of some ranges. Returns the number of each one's range, and the members."""
    counts = counts.astype(np.int64)
    ranges = np.repeat(np.arange(len(counts)), counts)
    return ranges, np.arange(len(ranges)) + (firsts - (np.cumsum(counts) - counts))[ranges]


def last_by_thread(tids: Array, times: Array) -> dict[int, int]:
    if not len(tids):
        return {}
    threads = Groups(tids)
    lasts = threads.reduced(np.maximum, times)
    return {tid: time for (tid,), time in zip(threads, lasts, strict=True)}


def latest(keys: list[Array], times: Array, wanted_keys: list[Array], wanted_times: Array) -> Array:
    """Finds, for each wanted key and time, the row with that key that came last by that time.

    If none is that early, it gives the first with the key. If none has the key, it gives -1.
    """
    count = len(times)
    if not count or not len(wanted_times):
        return np.full(len(wanted_times), -1)
    numbers = Groups(*map(np.concatenate, zip(keys, wanted_keys, strict=True))).numbers()
    # NumPy can search by only one number, so join a row's key with the rank of its time.
    by_time = np.argsort(times, kind="stable")
    known = np.sort(numbers[by_time] * count + np.arange(count))
    lowest = numbers[count:] * count
    passed = np.searchsorted(times[by_time], wanted_times, "right")
    found = np.maximum(np.searchsorted(known, lowest + passed) - 1, np.searchsorted(known, lowest))
    key, rank = np.divmod(known.take(found, mode="clip"), count)
    return np.where(key == numbers[count:], by_time[rank], -1)
