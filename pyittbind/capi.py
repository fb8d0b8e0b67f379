"""SEA's sixteen `itt_*` functions as ctypes functions; `pyittbind_itt.h` describes each.

They reach whichever collector is attached. Text may be bytes or a str. As in C, a handle that is
created while there is no collector is None, and calls with it do nothing.
"""

from pyittbind import _public

__all__ = [
    "itt_counter_create",
    "itt_create_domain",
    "itt_create_string",
    "itt_create_track",
    "itt_get_timestamp",
    "itt_marker",
    "itt_metadata_add",
    "itt_metadata_add_blob",
    "itt_metadata_add_str",
    "itt_set_counter",
    "itt_set_track",
    "itt_task_begin",
    "itt_task_begin_overlapped",
    "itt_task_end",
    "itt_task_end_overlapped",
    "itt_write_time_sync_markers",
]


def _import_sources() -> list[object]:
    from pyittbind import _lib

    return [_lib.shim()]


# `import pyittbind` imports this file, and must not bring ctypes with it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from ctypes import _NamedFuncPointer as _Function

    itt_create_domain: _Function
    itt_create_string: _Function
    itt_marker: _Function
    itt_task_begin: _Function
    itt_task_end: _Function
    itt_task_begin_overlapped: _Function
    itt_task_end_overlapped: _Function
    itt_metadata_add: _Function
    itt_metadata_add_str: _Function
    itt_metadata_add_blob: _Function
    itt_counter_create: _Function
    itt_set_counter: _Function
    itt_create_track: _Function
    itt_set_track: _Function
    itt_get_timestamp: _Function
    itt_write_time_sync_markers: _Function
else:
    _public.load_on_first_use(__name__, __all__, _import_sources)
del TYPE_CHECKING
