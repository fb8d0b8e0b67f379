"""Collects the arguments of many tasks or other events, in the form that the encoders take."""

from collections.abc import Callable

import numpy as np

from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, paired
from pyittbind.trace._read.grouping import Groups, Texts
from pyittbind.trace._read.layouts import ArgumentType

# One key for all, a key for each, or none, as the ends of arrows have.
_Key = str | Texts | None


class Arguments:
    """Each method adds one argument to each of `owners`, which are positions among the events."""

    def __init__(self) -> None:
        self._parts: list[tuple[Array, _Key, Array]] = []
        self._data: list[bytes] = []
        self._size = 0

    def add_stored(
        self,
        owners: Array,
        key: _Key,
        types: Array | int,
        starts: Array | int,
        lengths: Array | int,
        data: bytes,
    ) -> None:
        """Adds values that lie in `data`, and have a type of metadata or an ArgumentType."""
        if not len(owners):
            return
        rows = np.empty(len(owners), layouts.ARGUMENT)
        rows["type"], rows["data"], rows["length"] = types, starts, lengths
        rows["data"] += self._size
        self._parts.append((owners, key, rows))
        self._data.append(data)
        self._size += len(data)

    def add_metadata(self, owners: Array, key: _Key, records: Array, data: bytes) -> None:
        # A type from a later release is shown as bytes.
        types = records["type"] * (records["type"] <= layouts.TEXT_OR_BYTES)
        self.add_stored(owners, key, types, records["data"], records["length"], data)

    def add_numbers(self, owners: Array, key: _Key, types: Array | int, *words: Array) -> None:
        """Adds values that are made of a 64-bit number from each of `words`."""
        size, data = 8 * len(words), np.column_stack(words).tobytes()
        self.add_stored(owners, key, types, np.arange(0, len(data), size), size, data)

    def add_texts(self, owners: Array, key: _Key, texts: Texts) -> None:
        encoded = [text.encode() for text in texts.distinct]
        self.add_values(owners, key, layouts.TEXT, encoded, texts.positions)

    def add_values(
        self, owners: Array, key: _Key, kind: int, distinct: list[bytes], positions: Array
    ) -> None:
        """Gives each owner the value at its position among the distinct ones."""
        lengths = np.fromiter(map(len, distinct), np.int64)
        starts, data = np.cumsum(lengths) - lengths, b"".join(distinct)
        self.add_stored(owners, key, kind, starts[positions], lengths[positions], data)

    def add_flags(self, key: str, mask: Array) -> None:
        """Adds the value "true" wherever the mask is set."""
        self.add_stored(np.flatnonzero(mask), key, ArgumentType.TRUE, 0, 0, b"")

    def add_ids(self, key: str, first: Array, second: Array, shown: Array | bool = True) -> None:
        """Takes the halves of an id for every event, and leaves out ITT's null id."""
        if len(owners := np.flatnonzero((first | second != 0) & shown)):
            self.add_numbers(owners, key, ArgumentType.ID, first[owners], second[owners])

    def attach_to(self, slices: Array, label: Callable[[str], int]) -> tuple[Array, bytes]:
        """Points each slice to its rows of layouts.ARGUMENT. Returns those, and their data."""
        if not self._parts:
            return np.empty(0, layouts.ARGUMENT), b""
        for _, key, rows in self._parts:
            if isinstance(key, Texts):
                rows["key"] = key.numbered(label)
            else:
                rows["key"] = 0 if key is None else label(key)
        owners = np.concatenate([owners for owners, _, _ in self._parts])
        order = np.argsort(owners, kind="stable")
        rows = joined([rows for _, _, rows in self._parts]).take(order)
        owners, rows = _without_replaced(owners[order], rows)
        slices["arguments"] = counts = np.bincount(owners, minlength=len(slices))
        slices["first_argument"] = np.cumsum(counts) - counts
        return rows, b"".join(self._data)


def joined(parts: list[Array]) -> Array:
    """Concatenates arrays of structs as bytes, since NumPy would copy them field by field."""
    return np.concatenate([part.view(np.uint8) for part in parts]).view(parts[0].dtype)


def _without_replaced(owners: Array, rows: Array) -> tuple[Array, Array]:
    """Lets a later value take the place of an earlier one with its key, as in a dict."""
    keys = np.where(rows["key"], paired(owners, rows["key"]), -1 - np.arange(len(rows)))
    ordered = np.sort(keys)
    if (ordered[1:] != ordered[:-1]).all():
        return owners, rows
    kept = Groups(keys).lasts()
    return owners[kept], rows.take(kept)
