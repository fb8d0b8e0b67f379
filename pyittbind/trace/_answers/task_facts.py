"""Picks the tasks of some sites out of each batch, and adds up their times."""

from collections.abc import Callable

import numpy as np

from pyittbind.trace._read.arrays import Array, Column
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
