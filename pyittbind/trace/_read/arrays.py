"""Owns the reader library's objects, and helps with the rows that it returns."""

import ctypes
import functools
import weakref
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pyittbind import _lib, _paths

Rows = NDArray[Any]


@functools.cache
def library() -> ctypes.CDLL:
    return _lib.load(_paths.built("lib", "libpyittbind-reader.so"), _lib.READER)


class Handle:
    """A native object, closed when this is collected."""

    def __init__(self, address: int | None, close: Callable[[int], None]) -> None:
        if not address:
            raise MemoryError
        self._as_parameter_ = ctypes.c_void_p(address)
        # A subscriber's decoder is still in use while `atexit` handlers run.
        weakref.finalize(self, close, address).atexit = False


def checked(result: int) -> int:
    if result < 0:
        raise MemoryError
    return result


def columns(rows: Rows, names: str) -> Iterator[tuple[Any, ...]]:
    """The fields with these space-separated names, a tuple for each row."""
    return zip(*(rows[name].tolist() for name in names.split()), strict=True)


def translated(keys: Rows, translate: Callable[[int], int]) -> Rows:
    """`translate` of every key, with one call for each distinct key."""
    if len(keys) and (keys == keys[0]).all():
        return np.full(len(keys), translate(int(keys[0])))
    distinct, positions = np.unique(keys, return_inverse=True)
    return np.array([translate(key) for key in distinct.tolist()], np.int64)[positions]


def paired(high: Rows, low: Rows) -> Rows:
    """One key from two 32-bit numbers; `divmod(key, 1 << 32)` parts them."""
    keys: Rows = high.astype(np.int64) << 32 | low
    return keys


class Column:
    """An array of integers that grows at amortised cost."""

    def __init__(self, fill: int = 0) -> None:
        self._storage: Rows = np.empty(0, np.int64)
        self._fill = fill
        self.values = self._storage

    def grow_to(self, size: int) -> None:
        if size > len(self._storage):
            self._storage = np.concatenate([self._storage, np.full(size, self._fill)])
        self.values = self._storage[:size]

    def extend(self, values: list[int]) -> None:
        size = len(self.values)
        self.grow_to(size + len(values))
        self.values[size:] = values
