"""Numbers the values that tasks have for one argument, so that tasks can be grouped by them."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from pyittbind.trace._kinds import task
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array, Column, Numbering, translated
from pyittbind.trace._read.keys import TextKeys
from pyittbind.trace._read.scan import Batch

_KEYS_NAMED = 20


class ArgumentValues:
    """The number 0 stands for a task without the argument. Equal numbers of any type are one."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._values: Numbering[Any] = Numbering()
        self._values(None)
        # A value as it is stored is its bytes and its type. Each distinct one is decoded only once.
        self._stored: dict[int, tuple[TextKeys, Column]] = {}
        self._keys_seen: dict[str, None] = {}

    def __getitem__(self, number: int) -> Any:
        """Returns a value in the form that JSON can hold."""
        return values.json_safe(self._values.keys[number])

    def of(self, batch: Batch) -> Array:
        """Returns the number of each task's value."""
        numbers = np.zeros(len(batch.tasks), np.int64)
        if not len(batch.attached):
            return numbers
        owners, keys, records = task.metadata_records(batch, *task.attached_records(batch))
        self._note_keys(keys.distinct)
        if self._key in keys.distinct:
            found = np.flatnonzero(keys.positions == keys.distinct.index(self._key))
            # If a task's argument was set twice, the last value counts.
            found = found[np.diff(owners[found], append=-1) != 0]
            types = records["type"][found]
            for value_type in np.unique(types).tolist():
                some = found[types == value_type]
                numbers[owners[some]] = self._numbered(value_type, records.take(some), batch.data)
        return numbers

    def end_scan(self) -> None:
        self._stored = {}

    def merge(self, later: "ArgumentValues") -> Array:
        """Returns the number that each value of `later` has here."""
        self._note_keys(list(later._keys_seen))
        return np.fromiter(map(self._values, later._values.keys), np.int64)

    def warnings(self) -> list[str]:
        if len(self._values.keys) > 1:
            return []
        keys = list(map(repr, self._keys_seen))
        listed = ", ".join(sorted(keys[:_KEYS_NAMED]) + ["..."] * (len(keys) > _KEYS_NAMED))
        others = f"the tasks have {listed}" if keys else "none has any argument"
        return [f"no task has the argument {self._key!r}; {others}"]

    def _note_keys(self, keys: list[str]) -> None:
        kept = itertools.islice(self._keys_seen | dict.fromkeys(keys), _KEYS_NAMED + 1)
        self._keys_seen = dict.fromkeys(kept)

    def _numbered(self, value_type: int, records: Array, data: bytes) -> Array:
        if value_type not in self._stored:
            self._stored[value_type] = TextKeys(), Column()
        stored, numbers = self._stored[value_type]
        positions = stored.add_ranges(data, records["data"], records["length"])
        new = stored.take(np.arange(len(numbers.values), len(stored)))
        decoded = [values.metadata(value_type, one) for one in new]
        if value_type in (layouts.FLOAT, layouts.DOUBLE):
            decoded = list(map(_with_named_nan, decoded))
        numbers.extend(list(map(self._values, decoded)))
        found: Array = numbers.values[positions]
        return found


def argument(batch: Batch, tasks: Array, key: str, number: Callable[[Any], int]) -> Array:
    """Returns `number(value)` for each task's argument. A missing one has the value None."""
    values = ArgumentValues(key)
    return translated(values.of(batch._replace(tasks=tasks)), lambda one: number(values[one]))


def whole_numbers(batch: Batch, tasks: Array, key: str) -> Array:
    """Returns each task's argument, or -1 unless that is a whole number from 0."""

    def number(value: Any) -> int:
        is_fit = isinstance(value, int | float) and 0 <= value < layouts.TIME_LIMIT
        return int(value) if is_fit and value == int(value) else -1

    return argument(batch, tasks, key, number)


def _with_named_nan(value: Any) -> Any:
    """NaN is not equal to itself, so each one would count as a value of its own."""
    return tuple(values.json_safe(value)) if isinstance(value, tuple) else values.json_safe(value)
