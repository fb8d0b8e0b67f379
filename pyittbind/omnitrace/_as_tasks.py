"""`task_begin` and `task_end` as the callbacks for regions.

They act on the thread that calls them, at that moment. A call that is queued, served or late was
made earlier and elsewhere, so its task must be given the time and place of its origin.
"""

import functools
import time
from collections.abc import Callable
from typing import Any

import pyittbind as itt
from pyittbind._attach import _binding
from pyittbind._core import _threads
from pyittbind.omnitrace import _gate

_Call = Callable[..., object]


def are_task_calls(push: _Call, pop: _Call) -> bool:
    """Whether these are `task_begin` and `task_end`, perhaps with keywords such as a domain."""
    return _function(push) is itt.task_begin and _function(pop) is itt.task_end


class OnTracks:
    """For calls that one thread delivers. Each thread that made them gets a track."""

    def __init__(self, begin: _Call, end: _Call) -> None:
        self._begin, self._end = begin, end

    def push(self, name: str) -> None:
        self._on_track(self._begin, name)

    def pop(self, name: str) -> None:
        self._on_track(self._end)

    @staticmethod
    def _on_track(call: _Call, *arguments: str) -> None:
        origin = _gate.origin()
        with itt.track(f"process {origin.pid}", f"thread {origin.tid}"):
            call(*arguments, **_at(origin.time_ns))


class OnThreads:
    """For calls that run their own callbacks, unless they are late."""

    def __init__(self, begin: _Call, end: _Call) -> None:
        self._begin, self._end = begin, end
        # Each thread's open regions. One whose push was late has an overlapped task, since any
        # thread can end that. The others have None.
        self._open: dict[int, list[itt.OverlappedTask | None]] = {}
        # The times of the late pops whose tasks only their own thread can end.
        self._owed: dict[int, list[int]] = {}

    def push(self, name: str) -> None:
        origin = _gate.origin()
        task = None
        if self._catch_up(origin.tid):
            self._begin(name)
        else:
            keywords = getattr(self._begin, "keywords", {}) | _at(origin.time_ns)
            task = itt.task_begin_overlapped(name, **keywords)
        self._open.setdefault(origin.tid, []).append(task)

    def pop(self, name: str) -> None:
        origin = _gate.origin()
        is_on_time, regions = self._catch_up(origin.tid), self._open.get(origin.tid)
        if not regions:
            return
        task = regions.pop()
        if not regions:
            del self._open[origin.tid]
        if task is not None:
            task.end(**_at(origin.time_ns))
        elif is_on_time:
            self._end()
        else:
            self._owed.setdefault(origin.tid, []).append(origin.time_ns)

    def _catch_up(self, tid: int) -> bool:
        """If this is the thread `tid`, ends the tasks that it owes and returns True."""
        if tid != _threads.unpatched.get_native_id():
            return False
        for time_ns in self._owed.pop(tid, ()):
            self._end(**_at(time_ns))
        return True


def _function(callback: _Call) -> _Call:
    is_bound = isinstance(callback, functools.partial) and not callback.args
    return callback.func if is_bound else callback  # type: ignore[attr-defined]


def _at(time_ns: int) -> dict[str, Any]:
    """The keywords that give an annotation this time. Only our collector counts in these units."""
    is_foreign = _binding.attached and not _binding.own_collector()
    return {"timestamp": time_ns, "clock": _monotonic_clock() if is_foreign else None}


@functools.cache
def _monotonic_clock() -> itt.ClockDomain:
    return itt.ClockDomain(lambda: (10**9, time.monotonic_ns()))
