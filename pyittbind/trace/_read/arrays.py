"""Small tools for working on whole NumPy arrays, which is much faster than a Python loop."""

import mmap
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
_Key = TypeVar("_Key", bound=Hashable)
_Item = TypeVar("_Item")


def columns(rows: Array, names: str) -> Iterator[tuple[Any, ...]]:
    """Yields a tuple for each row, of the fields that `names` lists with spaces between."""
    return zip(*(rows[name].tolist() for name in names.split()), strict=True)


def looked_up(table: Any, keys: Array) -> list[Any]:
    """Returns `table[key]` for each key."""
    return list(map(table.__getitem__, keys.tolist()))


def translated(keys: Array, translate: Callable[[int], int]) -> Array:
    """Returns `translate(key)` for each key, but calls it only once for equal keys."""
    if len(keys) and (keys == keys[0]).all():
        return np.full(len(keys), translate(int(keys[0])))
    distinct, positions = np.unique(keys, return_inverse=True)
    return np.array([translate(key) for key in distinct.tolist()], np.int64)[positions]


def paired(high: Array, low: Array) -> Array:
    """Packs pairs of 32-bit numbers into keys. `divmod(key, 1 << 32)` unpacks one."""
    keys: Array = high.astype(np.int64) << 32 | low
    return keys


def among(values: Array, known: Array) -> Array:
    """Returns a mask of the values that are in `known`, which must be sorted.

    `np.isin` would do the same, but would sort `known` again for each batch.
    """
    found: Array = np.searchsorted(known, values) < np.searchsorted(known, values, "right")
    return found


class Column:
    """An array of integers, `values`, that keeps spare room so that growing it is cheap."""

    def __init__(self, fill: int = 0, dtype: Any = np.int64) -> None:
        self._storage: Array = np.empty(0, dtype)
        self._fill = fill
        self.values = self._storage

    def grow_to(self, size: int) -> None:
        known = len(self.values)
        if size <= known:
            return
        if size > len(self._storage):
            self._storage = _allocate(known + size, self.values.dtype)
            self._storage[:known] = self.values
        self.values = self._storage[:size]
        self.values[known:] = self._fill

    def extend(self, values: Sequence[int] | Array) -> None:
        size = len(self.values)
        self.grow_to(size + len(values))
        self.values[size:] = values

    def shorten_to(self, size: int) -> None:
        self.values = self.values[:size]

    def __getstate__(self) -> dict[str, Any]:
        # Leave the spare room out of a pickle.
        return vars(self) | {"_storage": np.empty(0, self.values.dtype)}


def _allocate(count: int, dtype: np.dtype[Any]) -> Array:
    if count < 1 << 15:
        return np.empty(count, dtype)
    # Unlike malloc's, this memory is taken only when written to, and is given back when freed.
    return np.frombuffer(mmap.mmap(-1, count * dtype.itemsize, mmap.MAP_PRIVATE), dtype)


class Numbering(Generic[_Key]):
    """Gives each new key the next number, from 0, so that keys can serve as array indexes."""

    def __init__(self) -> None:
        self.keys: list[_Key] = []
        self._numbers: dict[_Key, int] = {}

    def __contains__(self, key: _Key) -> bool:
        return key in self._numbers

    def __call__(self, key: _Key) -> int:
        number = self._numbers.setdefault(key, len(self.keys))
        if number == len(self.keys):
            self.keys.append(key)
        return number


class LazyDict(dict[_Key, _Item]):
    """Like `defaultdict`, but the function that makes a missing item is given its key."""

    def __init__(self, make: Callable[[_Key], _Item]) -> None:
        self._make = make

    def __missing__(self, key: _Key) -> _Item:
        item = self[key] = self._make(key)
        return item
