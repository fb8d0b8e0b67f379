"""Recognises the tasks in which a rank waits for others, and measures that waiting."""

import collections
import enum
import re
from typing import NamedTuple

import numpy as np

from pyittbind.trace._read.arrays import Array, Column
from pyittbind.trace._read.intervals import Covered, interval_type, intervals
from pyittbind.trace._read.scan import Batch, Site


class Origin(enum.IntEnum):
    """What recorded a collective. One collective may have been recorded in several ways."""

    HOOK = 0  # Our own hook in PyTorch.
    ANNOTATION = 1
    GLOO = 2
    KERNEL = 3  # NCCL's kernel on a GPU.
    # These two cover only the launch of NCCL's kernel.
    NCCL_RANGE = 4
    NCCL_OPERATOR = 5


class Pattern(enum.IntEnum):
    EVERYONE = 0  # No rank finishes before all have arrived.
    ROOTED = 1  # Every rank calls it, but some may finish early.
    PAIR = 2  # Only some ranks call it.


class Collective(NamedTuple):
    name: str
    origin: Origin
    pattern: Pattern


# These match the start of a name, in lower case and without its punctuation.
_PATTERNS = {
    Pattern.EVERYONE: re.compile("allreduce|allgather|alltoall|reducescatter|(monitored)?barrier"),
    Pattern.ROOTED: re.compile("broadcast|bcast|reduce|gather|scatter|(ex)?scan"),
    Pattern.PAIR: re.compile("s?send|recv|receive|wait(all|any|some|$)|probe"),
}
_PREFIX = re.compile(r"(?i:mpi)[_.]|gloo:|nccl:|nccl(?:Dev)?Kernel_|nccl")
_BY_PREFIX = {"gloo:": Origin.GLOO, "nccl:": Origin.NCCL_OPERATOR}
_BY_DOMAIN = {
    "torch.collective": Origin.HOOK,
    "collective": Origin.ANNOTATION,
    "kernel": Origin.KERNEL,
    "NCCL": Origin.NCCL_RANGE,
}
_INTERVAL = interval_type()


def pattern_of(name: str) -> Pattern | None:
    letters = re.sub("[^a-z]", "", name.lower())
    return next((pattern for pattern, start in _PATTERNS.items() if start.match(letters)), None)


def recognise(site: Site) -> Collective | None:
    origin, prefix = _BY_DOMAIN.get(site.domain), _PREFIX.match(site.name)
    if origin in (Origin.HOOK, Origin.ANNOTATION):
        pattern = pattern_of(site.name[prefix.end() if prefix else 0 :])
        return Collective(site.name, origin, pattern or Pattern.EVERYONE)
    # torch.profiler repeats NCCL's operators on the GPU's rows.
    if not prefix or site.domain == "gpu_user_annotation":
        return None
    if origin is None:
        origin = Origin.ANNOTATION if prefix[0][0] in "mM" else _BY_PREFIX.get(prefix[0])
    pattern = pattern_of(site.name[prefix.end() :])
    if origin is None or pattern is None:
        return None
    return Collective(site.name.partition("(")[0], origin, pattern)


class CollectiveSites:
    """Knows which sites of one scan are collectives. It must see every batch."""

    def __init__(self) -> None:
        self.known: list[Collective] = []
        self._positions = Column(dtype=np.int32)

    def find(self, batch: Batch) -> Array | None:
        """Returns each task's position in `known`, or -1. It is None while nothing is known."""
        positions = []
        for found in map(recognise, batch.new_sites):
            positions.append(len(self.known) if found else -1)
            self.known += [found] if found else []
        self._positions.extend(positions)
        return self._positions.values[batch.tasks["site"]] if self.known else None


class WaitingTimes:
    """Finds how much of each task its thread spent in collectives, even if those are unselected."""

    def __init__(self) -> None:
        self._sites = CollectiveSites()
        self._threads: dict[int, Covered] = collections.defaultdict(Covered)

    def of(self, batch: Batch) -> Array | None:
        every, tasks = batch.every_task, batch.tasks
        positions = self._sites.find(batch._replace(tasks=every))
        if positions is None:
            return None
        waits = every.compress(positions >= 0)
        for tid in np.unique(waits["tid"]).tolist():
            self._threads[tid].extend(intervals(_INTERVAL, waits.compress(waits["tid"] == tid)))
        times = np.zeros(len(tasks), np.int64)
        for tid in self._threads.keys() & np.unique(tasks["tid"]).tolist():
            is_own = tasks["tid"] == tid
            times[is_own] = self._threads[tid].within(intervals(_INTERVAL, tasks.compress(is_own)))
        return times
