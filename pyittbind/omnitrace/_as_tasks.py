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
from pyittbind._core import _clocks, _table, _threads
from pyittbind.omnitrace import _gate

_Call = Callable[..., object]


def adapted(push: _Call, pop: _Call, *, queued: bool) -> "OnTracks | OnThreads | None":
    """Returns None unless these are `task_begin` and `task_end`, perhaps those of a domain."""
    begin, end = _as_partial(push), _as_partial(pop)
    if begin.func is not itt.task_begin or end.func is not itt.task_end or begin.args or end.args:
        return None
    return OnTracks(begin, end) if queued else OnThreads(begin, end)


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

    def __init__(self, begin: "functools.partial[object]", end: _Call) -> None:
        self._begin, self._end = begin, end
        # Each thread's open regions. One whose push was late has an overlapped task, since it was
        # begun on another thread. The others have their handles in the table of open tasks.
        self._open: dict[int, list[itt.OverlappedTask | int]] = {}

    def push(self, name: str) -> None:
        origin = _gate.origin()
        task: itt.OverlappedTask | int
        if origin.tid == _threads.unpatched.get_native_id():
            self._begin(name)
            task = _table.current() if _binding.attached else 0
        else:
            keywords = self._begin.keywords | _at(origin.time_ns)
            task = itt.task_begin_overlapped(name, **keywords)
        self._open.setdefault(origin.tid, []).append(task)

    def pop(self, name: str) -> None:
        origin = _gate.origin()
        regions = self._open.get(origin.tid)
        if not regions:
            return
        task = regions.pop()
        if not regions:
            del self._open[origin.tid]
        if not isinstance(task, int):
            task.end(**_at(origin.time_ns))
        elif origin.tid == _threads.unpatched.get_native_id():
            self._end()
        elif task:
            _table.end(task, _clocks.checked(**_at(origin.time_ns)))


def _as_partial(callback: _Call) -> "functools.partial[object]":
    """Gives a domain's method, and a plain function, the form of a function with keywords."""
    domain = getattr(callback, "__self__", None)
    if isinstance(domain, itt.Domain):
        for name in ("task_begin", "task_end"):
            if callback == getattr(domain, name):
                return functools.partial(getattr(itt, name), domain=domain)
    return functools.partial(callback)  # This merges with a partial function that it is given.


def _at(time_ns: int) -> dict[str, Any]:
    """The keywords that give an annotation this time. Only our collector counts in these units."""
    is_foreign = _binding.attached and not _binding.own_collector()
    return {"timestamp": time_ns, "clock": _monotonic_clock() if is_foreign else None}


@functools.cache
def _monotonic_clock() -> itt.ClockDomain:
    return itt.ClockDomain(lambda: (10**9, time.monotonic_ns()))
