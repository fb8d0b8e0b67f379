"""Numbers many keys at a time, in a fraction of the memory that a dict of them would take.

A trace can have millions of distinct names. native/reader/key_table.h holds the tables.
"""

import ctypes
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from pyittbind._lib import Bytes
from pyittbind.trace._read.arrays import Array, Column, columns
from pyittbind.trace._read.grouping import spread
from pyittbind.trace._read.layouts import PATH
from pyittbind.trace._read.library import Handle, checked, library
from pyittbind.trace._read.values import text

# Beyond this many bytes a key, Python's slices are quicker than an index for each byte.
_LONG_KEY = 32


def borrowed(view: Bytes, dtype: Any) -> Array:
    """Returns native memory as an array. It is no copy, so use it before that memory changes."""
    buffer = (ctypes.c_char * view.size).from_address(view.start) if view.size else b""
    return np.frombuffer(buffer, dtype)


class _Table:
    def __init__(self, width: int) -> None:
        reader = library()
        self._handle = Handle(
            reader.pyittbind_reader_open_keys(width), reader.pyittbind_reader_close_keys
        )
        self._count = 0

    def __len__(self) -> int:
        return self._count

    def _add(self, keys: Array, sizes: Array | None) -> Array:
        numbers = np.empty(len(keys if sizes is None else sizes), np.int64)
        size_address = None if sizes is None else sizes.ctypes.data
        self._count = checked(
            library().pyittbind_reader_add_keys(
                self._handle, keys.ctypes.data, size_address, len(numbers), numbers.ctypes.data
            )
        )
        return numbers

    def _contents(self, dtype: Any) -> tuple[Array, Array]:
        keys, ends = Bytes(), Bytes()
        library().pyittbind_reader_view_keys(self._handle, keys, ends)
        return borrowed(keys, dtype), borrowed(ends, np.int64)


class NumberKeys(_Table):
    """Gives each distinct 64-bit key a number, from 0."""

    def __init__(self) -> None:
        super().__init__(8)

    def add(self, keys: Array) -> Array:
        return self._add(np.ascontiguousarray(keys), None)

    def add_paths(self, paths: Array, numbers: Column) -> None:
        """Adds rows of layouts.PATH, and appends their numbers to those of the earlier paths."""
        known, paths = len(numbers.values), np.ascontiguousarray(paths, PATH)
        numbers.grow_to(known + len(paths))
        self._count = checked(
            library().pyittbind_reader_add_paths(
                self._handle, paths.ctypes.data, len(paths), numbers.values.ctypes.data, known
            )
        )

    def find(self, keys: Array) -> Array:
        """Returns the number of each key, or -1 if it has none."""
        keys, numbers = np.ascontiguousarray(keys), np.empty(len(keys), np.int64)
        library().pyittbind_reader_find_keys(
            self._handle, keys.ctypes.data, len(keys), numbers.ctypes.data
        )
        return numbers

    def take(self, numbers: Array) -> Array:
        keys: Array = self._contents(np.int64)[0][numbers]
        return keys

    def keys(self, dtype: Any = np.int64) -> Array:
        return self._contents(dtype)[0].copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return NumberKeys, (), (self.keys(),)

    def __setstate__(self, state: tuple[Array]) -> None:
        self.add(*state)


class TextKeys(_Table):
    """Gives each distinct string of bytes a number, from 0."""

    def __init__(self) -> None:
        super().__init__(0)

    def add(self, keys: Sequence[bytes]) -> Array:
        sizes = np.fromiter(map(len, keys), np.int64, len(keys))
        return self._add(np.frombuffer(b"".join(keys), np.uint8), sizes)

    def add_ranges(self, data: bytes, starts: Array, lengths: Array) -> Array:
        """Like `add`, for keys that lie in `data`."""
        starts, lengths = starts.astype(np.int64), lengths.astype(np.int64)
        if lengths.sum() > _LONG_KEY * len(lengths):
            ranges = zip(starts.tolist(), (starts + lengths).tolist(), strict=True)
            return self.add([data[start:end] for start, end in ranges])
        return self._add(np.frombuffer(data, np.uint8)[spread(starts, lengths)[1]], lengths)

    def add_all(self, other: "TextKeys") -> Array:
        """Returns the number that each key of `other` has here."""
        return self._add(*other._joined())

    def take(self, numbers: Array) -> list[bytes]:
        keys, ends = self._contents(np.uint8)
        bounds = np.where(numbers > 0, ends[numbers - 1], 0).tolist(), ends[numbers].tolist()
        view = keys.data
        return [bytes(view[start:end]) for start, end in zip(*bounds, strict=True)]

    def _joined(self) -> tuple[Array, Array]:
        keys, ends = self._contents(np.uint8)
        return keys, np.diff(ends, prepend=0)

    def __reduce__(self) -> tuple[Any, ...]:
        keys, sizes = self._joined()
        return TextKeys, (), (keys.copy(), sizes)

    def __setstate__(self, state: tuple[Array, Array]) -> None:
        self._add(*state)


class StoredNames:
    """The texts that a recording has defined, by their handles. Threads may share it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._handles = NumberKeys()
        self._numbers = Column(dtype=np.int32)  # For each of `_handles`, the number of its text.
        self.texts = TextKeys()

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredNames, ()

    def __len__(self) -> int:
        return len(self._handles)

    def define(self, records: Array, data: bytes) -> None:
        """Takes NAME records. A definition that repeats an earlier one takes no memory."""
        texts = [data[start : start + length] for start, length in columns(records, "data length")]
        with self._lock:
            positions = self._handles.add(records["index"])
            self._numbers.grow_to(len(self._handles))
            self._numbers.values[positions] = self.texts.add(texts)

    def look_up(self, handles: Array) -> dict[int, str]:
        """Returns the text of each handle that is defined."""
        with self._lock:
            positions = self._handles.find(handles)
            defined = positions >= 0
            texts = self.texts.take(self._numbers.values[positions[defined]])
        return dict(zip(handles[defined].tolist(), map(text, texts), strict=True))
