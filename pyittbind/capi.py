"""SEA's sixteen `itt_*` functions as ctypes functions; `pyittbind_itt.h` describes each.

They reach whichever collector is attached. Text may be bytes or a str. As in C, a handle that is
created while there is no collector is None, and calls with it do nothing.
"""

from pyittbind import _lib

_shim = _lib.shim()

itt_create_domain = _shim.itt_create_domain
itt_create_string = _shim.itt_create_string
itt_marker = _shim.itt_marker
itt_task_begin = _shim.itt_task_begin
itt_task_end = _shim.itt_task_end
itt_task_begin_overlapped = _shim.itt_task_begin_overlapped
itt_task_end_overlapped = _shim.itt_task_end_overlapped
itt_metadata_add = _shim.itt_metadata_add
itt_metadata_add_str = _shim.itt_metadata_add_str
itt_metadata_add_blob = _shim.itt_metadata_add_blob
itt_counter_create = _shim.itt_counter_create
itt_set_counter = _shim.itt_set_counter
itt_create_track = _shim.itt_create_track
itt_set_track = _shim.itt_set_track
itt_get_timestamp = _shim.itt_get_timestamp
itt_write_time_sync_markers = _shim.itt_write_time_sync_markers
