"""Annotations for every vendor's profiler, and a collector that records them for Perfetto.

PYTEST_DONT_REWRITE: without that word, pytest warns if a package with a plugin is already imported.
"""

import sys as _sys

from pyittbind import _public, capi, omnitrace, trace
from pyittbind._annotations import _events, _frames, _regions, _sync
from pyittbind._annotations._control import detach, pause, paused, resume
from pyittbind._annotations._counters import Counter
from pyittbind._annotations._domain import Domain
from pyittbind._annotations._events import event, event_end, event_start
from pyittbind._annotations._frames import frame, frame_begin, frame_end, frame_submit
from pyittbind._annotations._heap import HeapFunction
from pyittbind._annotations._histograms import Histogram
from pyittbind._annotations._markers import marker
from pyittbind._annotations._metadata import annotate, formatted_metadata, metadata
from pyittbind._annotations._nested import task_begin, task_begin_function, task_end
from pyittbind._annotations._overlapped import (
    OverlappedTask,
    task_begin_overlapped,
    task_end_overlapped,
    task_group,
)
from pyittbind._annotations._regions import region, region_begin, region_end
from pyittbind._annotations._relations import relation
from pyittbind._annotations._sync import SyncObject
from pyittbind._annotations._tasks import Task, task
from pyittbind._annotations._tracks import track
from pyittbind._attach import _accelerator, _binding
from pyittbind._attach._status import Status, status
from pyittbind._auto._functions import trace_functions
from pyittbind._core import _blocks, _flow, _handles, _table
from pyittbind._core._clocks import ClockDomain, timestamp
from pyittbind._core._handles import StringHandle
from pyittbind._core._ids import Id
from pyittbind._core._spans import Span
from pyittbind._core._threads import ignore_thread, set_thread_name
from pyittbind._errors import Error
from pyittbind._record._ranks import set_rank
from pyittbind._record._recording import Recording, cut, preload, record, set_output, set_ring
from pyittbind._record._subscription import Subscription, subscribe

# Every module that is imported here must import quickly. So each sets TYPE_CHECKING itself, since
# importing `typing` takes longer than the whole package, and leaves slow imports to its functions.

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
    "set_rank",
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
    "trace_functions",
    "track",
]

_public.publish(__name__, [globals()[_name] for _name in __all__])
_sys.meta_path.append(_public.OldModuleFinder)

if _accelerator.available:
    _accelerator.native.configure(
        # The classes whose objects it makes or reads.
        Block=_blocks.Block,
        Task=Task,
        Region=_regions.Region,
        Frame=_frames.Frame,
        Event=_events.Event,
        Span=Span,
        OverlappedTask=OverlappedTask,
        Domain=Domain,
        StringHandle=StringHandle,
        Id=Id,
        Counter=Counter,
        Holding=_sync.Holding,
        modules=_sys.modules,
        open_steps=_blocks.open_steps,
        # What it leaves to Python, because it is rare or cached.
        string_handle=_handles.lasting_string,
        domain_state=_handles.domain_state,
        introduce_thread=_handles.introduce_thread,
        call_site=_flow.call_site,
        find_holder=_flow.find_holder,
        note_exception=_table.note_exception,
    )
_binding.attach_named_collector()
if _binding.attached:
    from pyittbind._record import _startup

    _startup.prepare()


def _adapt_to_dynamo() -> None:
    try:
        from pyittbind._auto import _compiling

        _compiling.adapt()
    except (AttributeError, TypeError) as error:
        # PyTorch has changed. That must not keep the program from importing it.
        _binding.warn(f"this release of torch._dynamo is not supported ({error})")


_public.when_imported("torch._dynamo", _adapt_to_dynamo)


def _add_magic(shell: object) -> None:
    from pyittbind._notebook import _extension

    _extension.load(shell)


def load_ipython_extension(shell: object) -> None:
    """Adds the magic `%%pyittbind`, and preloads. IPython calls this for `%load_ext pyittbind`."""
    _add_magic(shell)
    if _binding.own or not _binding.attached:
        preload()


if _shell := getattr(_sys.modules.get("IPython"), "get_ipython", lambda: None)():
    _add_magic(_shell)
