"""ITT and omnitrace annotations for Python, with a collector that records them for Perfetto."""

from pyittbind import (
    _accelerator,
    _binding,
    _blocks,
    _deferred,
    _handles,
    _overlapped,
    _tasks,
    _threads,
)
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
else:
    capi = _deferred.Submodule("pyittbind.capi")
    omnitrace = _deferred.Submodule("pyittbind.omnitrace")
    trace = _deferred.Submodule("pyittbind.trace")
    Recording = _deferred.Member("_recording", "Recording")
    cut = _deferred.Member("_recording", "cut")
    preload = _deferred.Member("_recording", "preload")
    record = _deferred.Member("_recording", "record")
    set_output = _deferred.Member("_recording", "set_output")
    set_ring = _deferred.Member("_recording", "set_ring")
    Status = _deferred.Member("_status", "Status")
    status = _deferred.Member("_status", "status")
    Subscription = _deferred.Member("_subscription", "Subscription")
    subscribe = _deferred.Member("_subscription", "subscribe")
del TYPE_CHECKING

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

if _accelerator.available:
    _accelerator.native.configure(
        _tasks.QuickTask,
        Domain,
        StringHandle,
        _handles.string,
        _handles.domain_state,
        _threads.introduce,
        Task._note,
        _overlapped.overlapped_by_frame,
        _blocks.NOTHING_OPEN,
    )
_binding.attach_named_collector()
