"""Pairs the steps of sync objects into times of waiting and of holding."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from pyittbind.trace._layouts import IRREGULAR, UNFINISHED
from pyittbind.trace._native import Rows
from pyittbind.trace.events import Sync

# Some clients acquire without ever releasing.
_MAX_RECURSION = 64


class Interval(NamedTuple):
    kind: Literal["wait", "hold"]
    begin: Sync
    end_ns: int


def label(sync: Sync) -> str:
    return sync.name or sync.type or "(unnamed)"


class Waits:
    """Of one scan."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, int], Sync] = {}
        self._holding: dict[int, dict[int, list[Sync]]] = {}
        self._signals: set[int] = set()
        self._last_active: dict[int, int] = {}

    def add(self, syncs: list[Sync]) -> Iterator[Interval]:
        for sync in syncs:
            key = (sync.address, sync.tid)
            self._last_active[sync.tid] = sync.time_ns
            if sync.action == "prepare":
                self._waiting.setdefault(key, sync)
            elif sync.action in ("cancel", "acquired"):
                if wait := self._waiting.pop(key, None):
                    yield Interval("wait", wait, sync.time_ns)
                if sync.action == "acquired" and self._is_lock(sync, waited=bool(wait)):
                    held = self._holding.setdefault(sync.address, {}).setdefault(sync.tid, [])
                    held.append(sync)
                    del held[:-_MAX_RECURSION]
            elif sync.action == "releasing":
                if held := self._holding.get(sync.address, {}).get(sync.tid, []):
                    yield Interval("hold", held.pop(), sync.time_ns)
                else:
                    self._signals.add(sync.address)
            elif sync.action != "rename":
                self._holding.pop(sync.address, None)
                self._signals.discard(sync.address)

    def _is_lock(self, sync: Sync, *, waited: bool) -> bool:
        """TBB hands work over by releasing a nameless address that another thread then acquires."""
        is_signal = sync.address in self._signals and not (waited or sync.name or sync.type)
        return not (sync.barrier or is_signal)

    def still_waiting(self) -> list[Sync]:
        """Some clients never answer a `prepare`, so only a thread that then stood still counts."""
        return [one for one in self._waiting.values() if one.time_ns >= self._last_active[one.tid]]

    def note_activity(self, tasks: Rows) -> None:
        """Takes a batch's tasks, after its syncs."""
        if not self._waiting:
            return
        ended_here = tasks["flags"] & (IRREGULAR | UNFINISHED) == 0
        tids, positions = np.unique(tasks["tid"], return_inverse=True)
        times = np.zeros(len(tids), np.int64)
        np.maximum.at(times, positions, tasks["start"] + tasks["duration"] * ended_here)
        for tid, time in zip(tids.tolist(), times.tolist(), strict=True):
            self._last_active[tid] = max(time, self._last_active.get(tid, 0))
