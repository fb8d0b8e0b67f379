"""ITT and omnitrace annotations for Python, with a collector that records them for Perfetto."""

from pyittbind import _accelerator, _binding, _handles, _tasks, _threads
from pyittbind._clocks import ClockDomain, timestamp
from pyittbind._control import detach, pause, paused, resume
from pyittbind._counters import Counter
from pyittbind._domain import Domain
from pyittbind._errors import Error
from pyittbind._events import event, event_end, event_start
from pyittbind._frames import frame, frame_begin, frame_end, frame_submit
from pyittbind._handles import StringHandle
from pyittbind._heap import HeapFunction
from pyittbind._histograms import Histogram
from pyittbind._ids import Id
from pyittbind._markers import marker
from pyittbind._metadata import annotate, formatted_metadata, metadata
from pyittbind._nested import task_begin, task_begin_function, task_end
from pyittbind._overlapped import (
    OverlappedTask,
    task_begin_overlapped,
    task_end_overlapped,
    task_group,
)
from pyittbind._regions import region, region_begin, region_end
from pyittbind._relations import relation
from pyittbind._spans import Span
from pyittbind._sync import SyncObject
from pyittbind._tasks import Task, task
from pyittbind._threads import ignore_thread, set_thread_name
from pyittbind._tracks import track

# Importing `typing` would take longer than the whole package, here and in every annotation module.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind import capi, omnitrace, trace
    from pyittbind._recording import Recording, cut, preload, record, set_output, set_ring
    from pyittbind._status import Status, status
    from pyittbind._subscription import Subscription, subscribe

__all__ = [
    "ClockDomain",
    "Counter",
    "Domain",
    "Error",
    "HeapFunction",
    "Histogram",
    "Id",
    "OverlappedTask",
    "Recording",
    "Span",
    "Status",
    "StringHandle",
    "Subscription",
    "SyncObject",
    "Task",
    "annotate",
    "capi",
    "cut",
    "detach",
    "event",
    "event_end",
    "event_start",
    "formatted_metadata",
    "frame",
    "frame_begin",
    "frame_end",
    "frame_submit",
    "ignore_thread",
    "marker",
    "metadata",
    "omnitrace",
    "pause",
    "paused",
    "preload",
    "record",
    "region",
    "region_begin",
    "region_end",
    "relation",
    "resume",
    "set_output",
    "set_ring",
    "set_thread_name",
    "status",
    "subscribe",
    "task",
    "task_begin",
    "task_begin_function",
    "task_begin_overlapped",
    "task_end",
    "task_end_overlapped",
    "task_group",
    "timestamp",
    "trace",
    "track",
]

_SUBMODULES = ("capi", "omnitrace", "trace")
_LAZY = {
    "Recording": "_recording",
    "cut": "_recording",
    "preload": "_recording",
    "record": "_recording",
    "set_output": "_recording",
    "set_ring": "_recording",
    "Status": "_status",
    "status": "_status",
    "Subscription": "_subscription",
    "subscribe": "_subscription",
}

if not TYPE_CHECKING:  # Or type checkers would accept any misspelt name.

    def __getattr__(name: str) -> object:
        from importlib import import_module

        if name in _SUBMODULES:
            return import_module(f"{__name__}.{name}")
        if name in _LAZY:
            return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


del TYPE_CHECKING


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


if _accelerator.available:
    _accelerator.native.configure(
        _tasks.QuickTask,
        Domain,
        StringHandle,
        _handles.string,
        _handles.domain_state,
        _threads.introduce,
        Task._note,
        _tasks.overlapped_by_frame,
    )
_binding.attach_named_collector()
