"""Pairs the steps of sync objects into times of waiting and of holding."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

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

    def add(self, syncs: list[Sync]) -> Iterator[Interval]:
        for sync in syncs:
            key = (sync.address, sync.tid)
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
        return list(self._waiting.values())
