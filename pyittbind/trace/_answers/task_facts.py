"""Picks the tasks of some sites out of each batch, and reads their arguments."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pyittbind.trace._analysis.argument_values import ArgumentValues
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, translated
from pyittbind.trace._read.grouping import Groups
from pyittbind.trace._read.scan import Batch, Site


class SiteLabels:
    """Gives each site of one scan a small number. It must see every batch."""

    def __init__(self, label: Callable[[Site], int]) -> None:
        self._label, self._labels = label, Column(dtype=np.int8)

    def add(self, batch: Batch) -> Array:
        """Returns the label of each task of the batch."""
        self._labels.extend(list(map(self._label, batch.new_sites)))
        labels: Array = self.values[batch.tasks["site"]]
        return labels

    @property
    def values(self) -> Array:
        return self._labels.values


def sums_by_thread(tids: Array, times: Array) -> dict[int, int]:
    if not len(tids):
        return {}
    threads = Groups(tids)
    return {tid: time for (tid,), time in zip(threads, threads.sums(times), strict=True)}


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
