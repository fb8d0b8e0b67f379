"""Loads the native libraries, and holds the one table of ctypes prototypes."""

import ctypes
import gc
import sys
from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p
from types import FrameType, SimpleNamespace
from typing import Any

from pyittbind import _paths
from pyittbind._arguments import encode

# Per function: the result type, then the argument types.
Prototypes = Mapping[str, tuple[Any, ...]]


class QueuedBytes(ctypes.Structure):
    _fields_ = (("bytes", c_void_p), ("size", c_uint64), ("dropped", c_uint64))


class IttId(ctypes.Structure):
    _fields_ = (("d1", c_uint64), ("d2", c_uint64), ("d3", c_uint64))


class IttDomain(ctypes.Structure):
    _fields_ = (("flags", c_int),)  # The fields after it belong to the collector.


class IttString(ctypes.Structure):
    _fields_ = (
        ("text", c_char_p),
        ("wide_text", c_void_p),
        ("tag", c_int),
        ("owner", c_void_p),
        ("next", c_void_p),
    )

    def address(self) -> int:
        return ctypes.addressof(self)


class ClockReading(ctypes.Structure):
    _fields_ = (("frequency", c_uint64), ("ticks", c_uint64), ("monotonic_ns", c_uint64))


class Place(ctypes.Structure):
    _fields_ = (
        ("runners", POINTER(c_size_t)),
        *((name, c_size_t) for name in ("runner_count", "greenlet", "context")),
        ("context_task", c_uint64),
    )


class Beginning(ctypes.Structure):
    _fields_ = (
        ("kind", c_int),
        ("flags", c_int),
        *((name, c_void_p) for name in ("domain", "name", "function")),
        ("id", IttId),
        ("parent", IttId),
        ("clock", c_void_p),
        ("timestamp", c_uint64),
        *((name, c_size_t) for name in ("owner", "runner", "detail")),
        ("task", c_uint64),
    )


class ReplayedCall(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint64),
        ("time", c_uint64),
        ("domain", c_void_p),
        ("name", c_void_p),
        ("text", c_char_p),
        ("number", c_int64),
    )


class TaskFacts(ctypes.Structure):
    _fields_ = (
        *((name, c_int) for name in ("kind", "sent", "on_this_thread", "wants_words")),
        ("domain", c_void_p),
        ("id", IttId),
    )


class SharedCounter(ctypes.Structure):
    _fields_ = (
        ("domain", c_void_p),
        ("name_handle", c_void_p),
        ("name", c_char_p),
        ("domain_name", c_char_p),
        ("type", c_int),
        ("is_real", c_int),
        ("whole", c_uint64 * 2),
        ("real", ctypes.c_double),
        ("handles", c_void_p * 9 * 2),
    )


class TimeGiven(ctypes.Structure):
    _fields_ = (("clock", c_void_p), ("timestamp", c_uint64))


class ScanOptions(ctypes.Structure):
    _fields_ = (
        ("offset", c_int64),
        ("windows", c_void_p),
        ("window_count", c_uint64),
        ("depth", c_int64),
    )


class ScanStatus(ctypes.Structure):
    _fields_ = tuple(
        (name, c_int64)
        for name in (
            *("first", "last", "ring_start", "bytes_read"),
            *("damaged", "overtaken", "truncated", "too_deep", "backwards"),
            *("doubtful_names", "error_number", "has_flows", "last_record", "last_alive"),
        )
    )


class Bytes(ctypes.Structure):
    _fields_ = (("start", c_void_p), ("size", c_uint64))

    def copy(self) -> bytes:
        return ctypes.string_at(self.start, self.size)


class BatchView(ctypes.Structure):
    _fields_ = (
        *((name, Bytes) for name in ("tasks", "records", "attached", "sites", "paths", "data")),
        *((name, Bytes) for name in ("calls", "kinships")),
        ("status", ScanStatus),
    )


class EncoderInput(ctypes.Structure):
    _fields_ = tuple(
        (name, Bytes)
        for name in ("labels", "label_lengths", "tracks", "slices", "arguments", "data")
    )


class SeaFileName(ctypes.Structure):
    _fields_ = (
        ("path", c_char_p),
        *((name, c_uint32) for name in ("domain", "tid", "cut", "events", "repeats_begins")),
    )


class Annotation(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("type", c_size_t), ("value", c_void_p))


# omnitrace's struct of callbacks: one for each of its ten operations.
Callbacks = c_void_p * 10


class Text(c_char_p):
    """A `const char*` argument that also takes a str."""

    @classmethod
    def from_param(cls, value: Any) -> Any:
        return c_char_p.from_param(encode(value) if isinstance(value, str) else value)


Address = c_void_p
addressof = ctypes.addressof
_HANDLE = c_void_p
_TASK = c_uint64
_AT = (_HANDLE, _HANDLE, c_uint64)  # How every `_ex` call starts: a domain, a clock and a time.

# Every field of IttTable in native/include/itt_abi.h, in its order.
ENTRY_POINTS: Prototypes = {
    "api_version": (c_char_p,),
    "pause": (None,),
    "resume": (None,),
    "pause_scoped": (None, c_int),
    "resume_scoped": (None, c_int),
    "detach": (None,),
    "get_timestamp": (c_uint64,),
    "thread_set_name": (None, c_char_p),
    "thread_ignore": (None,),
    "domain_create": (_HANDLE, c_char_p),
    "string_handle_create": (_HANDLE, c_char_p),
    "id_create": (None, _HANDLE, IttId),
    "id_create_ex": (None, *_AT, IttId),
    "id_destroy": (None, _HANDLE, IttId),
    "id_destroy_ex": (None, *_AT, IttId),
    "task_begin": (None, _HANDLE, IttId, IttId, _HANDLE),
    "task_begin_ex": (None, *_AT, IttId, IttId, _HANDLE),
    "task_begin_fn": (None, _HANDLE, IttId, IttId, c_void_p),
    "task_begin_fn_ex": (None, *_AT, IttId, IttId, c_void_p),
    "task_end": (None, _HANDLE),
    "task_end_ex": (None, *_AT),
    "task_begin_overlapped": (None, _HANDLE, IttId, IttId, _HANDLE),
    "task_begin_overlapped_ex": (None, *_AT, IttId, IttId, _HANDLE),
    "task_end_overlapped": (None, _HANDLE, IttId),
    "task_end_overlapped_ex": (None, *_AT, IttId),
    "task_group": (None, _HANDLE, IttId, IttId, _HANDLE),
    "region_begin": (None, _HANDLE, IttId, IttId, _HANDLE),
    "region_end": (None, _HANDLE, IttId),
    "frame_begin_v3": (None, _HANDLE, POINTER(IttId)),
    "frame_end_v3": (None, _HANDLE, POINTER(IttId)),
    "frame_submit_v3": (None, _HANDLE, POINTER(IttId), c_uint64, c_uint64),
    "event_create": (c_int, c_char_p, c_int),
    "event_start": (c_int, c_int),
    "event_end": (c_int, c_int),
    "marker": (None, _HANDLE, IttId, _HANDLE, c_int),
    "marker_ex": (None, *_AT, IttId, _HANDLE, c_int),
    "metadata_add": (None, _HANDLE, IttId, _HANDLE, c_int, c_size_t, c_void_p),
    "metadata_str_add": (None, _HANDLE, IttId, _HANDLE, c_char_p, c_size_t),
    "metadata_add_with_scope": (None, _HANDLE, c_int, _HANDLE, c_int, c_size_t, c_void_p),
    "metadata_str_add_with_scope": (None, _HANDLE, c_int, _HANDLE, c_char_p, c_size_t),
    # Variadic in C. We always pass one string.
    "formatted_metadata_add": (None, _HANDLE, _HANDLE, c_char_p),
    "formatted_metadata_add_overlapped": (None, _HANDLE, IttId, _HANDLE, c_char_p),
    "relation_add": (None, _HANDLE, IttId, c_int, IttId),
    "relation_add_ex": (None, *_AT, IttId, c_int, IttId),
    "relation_add_to_current": (None, _HANDLE, c_int, IttId),
    "relation_add_to_current_ex": (None, *_AT, c_int, IttId),
    "counter_create": (_HANDLE, c_char_p, c_char_p),
    "counter_create_typed": (_HANDLE, c_char_p, c_char_p, c_int),
    "counter_create_v3": (_HANDLE, _HANDLE, c_char_p, c_int),
    "counter_destroy": (None, _HANDLE),
    "counter_set_value": (None, _HANDLE, c_void_p),
    "counter_set_value_ex": (None, *_AT, c_void_p),
    "counter_set_value_v3": (None, _HANDLE, c_void_p),
    "counter_inc": (None, _HANDLE),
    "counter_dec": (None, _HANDLE),
    "counter_inc_delta": (None, _HANDLE, c_uint64),
    "counter_dec_delta": (None, _HANDLE, c_uint64),
    "counter_inc_v3": (None, _HANDLE, _HANDLE),
    "counter_dec_v3": (None, _HANDLE, _HANDLE),
    "counter_inc_delta_v3": (None, _HANDLE, _HANDLE, c_uint64),
    "counter_dec_delta_v3": (None, _HANDLE, _HANDLE, c_uint64),
    "histogram_create": (_HANDLE, _HANDLE, c_char_p, c_int, c_int),
    "histogram_submit": (None, _HANDLE, c_size_t, c_void_p, c_void_p),
    "clock_domain_create": (_HANDLE, c_void_p, c_void_p),
    "clock_domain_reset": (None,),
    "track_group_create": (_HANDLE, _HANDLE, c_int),
    "track_create": (_HANDLE, _HANDLE, _HANDLE, c_int),
    "set_track": (None, _HANDLE),
    "sync_create": (None, c_void_p, c_char_p, c_char_p, c_int),
    "sync_rename": (None, c_void_p, c_char_p),
    "sync_destroy": (None, c_void_p),
    "sync_prepare": (None, c_void_p),
    "sync_cancel": (None, c_void_p),
    "sync_acquired": (None, c_void_p),
    "sync_releasing": (None, c_void_p),
    "heap_function_create": (_HANDLE, c_char_p, c_char_p),
    "heap_allocate_begin": (None, _HANDLE, c_size_t, c_int),
    "heap_allocate_end": (None, _HANDLE, POINTER(c_void_p), c_size_t, c_int),
    "heap_reallocate_begin": (None, _HANDLE, c_void_p, c_size_t, c_int),
    "heap_reallocate_end": (None, _HANDLE, c_void_p, POINTER(c_void_p), c_size_t, c_int),
    "heap_free_begin": (None, _HANDLE, c_void_p),
    "heap_free_end": (None, _HANDLE, c_void_p),
}

# native/shim/pyittbind_itt.h
SEA: Prototypes = {
    "itt_create_domain": (_HANDLE, Text),
    "itt_create_string": (_HANDLE, Text),
    "itt_marker": (None, _HANDLE, c_uint64, _HANDLE, c_int, c_uint64),
    "itt_task_begin": (None, _HANDLE, c_uint64, c_uint64, _HANDLE, c_uint64),
    "itt_task_end": (None, _HANDLE, c_uint64),
    "itt_task_begin_overlapped": (None, _HANDLE, c_uint64, c_uint64, _HANDLE, c_uint64),
    "itt_task_end_overlapped": (None, _HANDLE, c_uint64, c_uint64),
    "itt_metadata_add": (None, _HANDLE, c_uint64, _HANDLE, ctypes.c_double),
    "itt_metadata_add_str": (None, _HANDLE, c_uint64, _HANDLE, Text),
    "itt_metadata_add_blob": (None, _HANDLE, c_uint64, _HANDLE, c_void_p, c_uint32),
    "itt_counter_create": (_HANDLE, _HANDLE, _HANDLE),
    "itt_set_counter": (None, _HANDLE, ctypes.c_double, c_uint64),
    "itt_create_track": (_HANDLE, Text, Text),
    "itt_set_track": (None, _HANDLE),
    "itt_get_timestamp": (c_uint64,),
    "itt_write_time_sync_markers": (None,),
}

# native/shim/shim.h
SHIM: Prototypes = {
    "pyittbind_open": (_HANDLE, c_char_p, POINTER(c_char_p)),
    "pyittbind_symbol": (c_void_p, _HANDLE, c_char_p),
    "pyittbind_bind_static_part": (c_char_p, _HANDLE),
    "pyittbind_usable_collector": (_HANDLE, _HANDLE),
    "pyittbind_copy_table": (None, _HANDLE, c_void_p),
    "pyittbind_bind_directly": (None, _HANDLE),
    "pyittbind_expect_no_gil": (None,),
    "pyittbind_table": (c_void_p,),
    "pyittbind_listening": (c_void_p,),
    "pyittbind_marker": (None, *_AT, IttId, _HANDLE, c_int),
    "pyittbind_clock_create": (_HANDLE, POINTER(ClockReading)),
    "pyittbind_begin": (None, POINTER(Place), POINTER(Beginning)),
    "pyittbind_end": (None, _TASK, _HANDLE, c_uint64),
    "pyittbind_abandon": (None, POINTER(Beginning), ctypes.py_object),
    "pyittbind_end_innermost": (None, c_size_t, *_AT),
    "pyittbind_end_by_id": (None, c_int, _HANDLE, IttId, _HANDLE, c_uint64),
    "pyittbind_continue_in": (None, _TASK, POINTER(Beginning)),
    "pyittbind_find_current": (_TASK, POINTER(Place)),
    "pyittbind_find_owned": (_TASK, POINTER(Place), c_size_t, c_int),
    "pyittbind_forget_runner": (None, c_size_t, ctypes.py_object),
    "pyittbind_is_open": (c_int, _TASK),
    "pyittbind_generate_id": (c_uint64,),
    "pyittbind_describe": (c_int, _TASK, POINTER(TaskFacts)),
    "pyittbind_annotate": (None, _TASK, _HANDLE, c_int, c_size_t, c_char_p, c_size_t),
    "pyittbind_pause": (None, c_int, c_int),
    "pyittbind_count": (
        None,
        *(c_void_p, c_int, c_int64, c_uint64, ctypes.c_double, POINTER(TimeGiven)),
    ),
    "pyittbind_counter_destroy": (None, POINTER(SharedCounter)),
}

# native/include/collector_api.h. The attached collector may be of another release, so these are
# only the exports that the shim has checked for (NEEDED_EXPORTS in native/shim/own_collector.c).
COLLECTOR: Prototypes = {
    "pyittbind_collector_table": (c_void_p,),
    "pyittbind_collector_active": (c_void_p,),
    "pyittbind_collector_paused": (c_int,),
    "pyittbind_collector_note": (None, c_char_p),
    "pyittbind_collector_end_task": (None, _HANDLE, c_uint32),
    "pyittbind_collector_start": (c_uint64, POINTER(c_char_p)),
    "pyittbind_collector_stop": (None, c_uint64),
    "pyittbind_collector_control": (c_int, c_char_p, c_char_p),
    "pyittbind_collector_subscribe": (c_uint64, POINTER(c_char_p), c_uint64),
    "pyittbind_collector_drain": (c_int, c_uint64, POINTER(QueuedBytes)),
}

# What the package does without if the attached collector is of release 0.1.0.
RANKS: Prototypes = {"pyittbind_collector_rank": (None, c_int, c_int, c_char_p)}

# Of native/include/collector_steps.h, which interface 4 added. The probes call the rest.
STEPS: Prototypes = {
    "pyittbind_collector_replay": (None, c_uint32, POINTER(ReplayedCall), c_size_t),
}

# Interface 5 added this.
NVTX: Prototypes = {"pyittbind_collector_forward_to_nvtx": (c_char_p,)}

# What is asked only of the collector that was installed with this package.
INSTALLED_COLLECTOR: Prototypes = {
    **COLLECTOR,
    "pyittbind_collector_clock": (c_char_p,),
    "pyittbind_collector_check": (c_char_p, c_char_p, c_char_p),
    "pyittbind_collector_launcher": (POINTER(c_char_p),),
}

# native/reader/api.h
READER: Prototypes = {
    "pyittbind_reader_open_packed": (c_void_p, POINTER(ScanOptions), c_char_p, c_int64),
    "pyittbind_reader_follow_packed": (c_void_p, POINTER(ScanOptions), c_char_p),
    "pyittbind_reader_ring_start": (c_int64, c_char_p),
    "pyittbind_reader_open_sea": (c_void_p, POINTER(ScanOptions), POINTER(SeaFileName), c_uint64),
    "pyittbind_reader_open_pack": (c_void_p, POINTER(ScanOptions), c_int64),
    "pyittbind_reader_open_live": (c_void_p, POINTER(ScanOptions)),
    "pyittbind_reader_feed": (c_int, c_void_p, c_char_p, c_uint64),
    "pyittbind_reader_plan_flows": (None, c_void_p, c_void_p, c_uint64, c_void_p, c_uint64),
    "pyittbind_reader_set_life": (None, c_void_p, c_int64, c_int64),
    "pyittbind_reader_next": (c_int, c_void_p, c_int, POINTER(BatchView)),
    "pyittbind_reader_view_sites": (None, c_void_p, POINTER(Bytes)),
    "pyittbind_reader_close": (None, c_void_p),
    "pyittbind_reader_open_encoder": (c_void_p,),
    "pyittbind_reader_encode_calls": (c_int64, c_void_p, c_void_p, c_uint64, c_char_p),
    "pyittbind_reader_get_column": (c_int, c_void_p, c_uint64, POINTER(Bytes)),
    "pyittbind_reader_close_encoder": (None, c_void_p),
    "pyittbind_reader_open_keys": (c_void_p, c_uint64),
    "pyittbind_reader_add_keys": (c_int64, c_void_p, c_void_p, c_void_p, c_uint64, c_void_p),
    "pyittbind_reader_add_paths": (c_int64, c_void_p, c_void_p, c_uint64, c_void_p, c_uint64),
    "pyittbind_reader_find_keys": (None, c_void_p, c_void_p, c_uint64, c_void_p),
    "pyittbind_reader_view_keys": (None, c_void_p, POINTER(Bytes), POINTER(Bytes)),
    "pyittbind_reader_close_keys": (None, c_void_p),
    "pyittbind_reader_open_lanes": (c_void_p,),
    "pyittbind_reader_place": (c_int, c_void_p, c_void_p, c_uint64),
    "pyittbind_reader_close_lanes": (None, c_void_p),
    "pyittbind_reader_open_exporter": (c_void_p, c_int, c_int64),
    "pyittbind_reader_export": (c_int, c_void_p, POINTER(EncoderInput), POINTER(Bytes)),
    "pyittbind_reader_close_exporter": (None, c_void_p),
    "pyittbind_reader_open_waits": (c_void_p,),
    "pyittbind_reader_pair": (c_int, c_void_p, c_void_p, c_uint64, c_int, POINTER(Bytes)),
    "pyittbind_reader_close_waits": (None, c_void_p),
}

# vendor/omnitrace_user/
USER_LIBRARY: Prototypes = {"omnitrace_user_error_string": (c_char_p, c_int)}

# native/omnitrace/hub.h
HUB: Prototypes = {
    "pyittbind_omnitrace_bridge_callbacks": (POINTER(Callbacks),),
    "pyittbind_omnitrace_copies": (c_int,),
    "pyittbind_omnitrace_is_ours": (c_int, c_int),
    "pyittbind_omnitrace_read": (None, c_int, POINTER(Callbacks)),
    "pyittbind_omnitrace_write": (None, c_int, POINTER(Callbacks)),
    "pyittbind_omnitrace_emit": (c_int, c_int, c_char_p, c_void_p, c_size_t, POINTER(c_uint64)),
    "pyittbind_omnitrace_emit_plain": (c_int, c_int, c_char_p),
}

# native/omnitrace/gate/gate.h
GATE: Prototypes = {
    "pyittbind_gate_limit_waits": (None,),
    "pyittbind_gate_newest_late": (c_uint64,),
    "pyittbind_gate_has_delivered": (c_int, c_uint64),
    "pyittbind_gate_entries": (POINTER(Callbacks), c_int),
    "pyittbind_gate_chain": (None, c_int, POINTER(Callbacks)),
    "pyittbind_gate_route": (None, c_uint32, POINTER(c_void_p), c_size_t),
    "pyittbind_gate_queue_create": (c_void_p, c_uint32, c_uint64),
    "pyittbind_gate_queue_wait": (c_int, c_void_p),
    "pyittbind_gate_queue_close": (None, c_void_p),
    "pyittbind_gate_queue_discard": (c_uint64, c_void_p),
    "pyittbind_gate_queue_dropped": (c_uint64, c_void_p),
    "pyittbind_gate_queue_destroy": (None, c_void_p),
    "pyittbind_gate_receiver_create": (c_int, c_uint32, c_uint64, c_int, POINTER(c_void_p)),
    "pyittbind_gate_receiver_address": (c_char_p, c_void_p),
    "pyittbind_gate_receiver_close": (c_uint64, c_void_p),
    "pyittbind_gate_receiver_destroy": (None, c_void_p),
    "pyittbind_gate_before_fork": (None,),
    "pyittbind_gate_close": (None,),
    "pyittbind_gate_others_inside": (c_size_t,),
}

# The gate's functions that must be called with the GIL held.
GATE_WITH_GIL: Prototypes = {
    "pyittbind_gate_open": (None, ctypes.py_object, ctypes.py_object, ctypes.py_object),
    "pyittbind_gate_deliver": (None, c_void_p, ctypes.py_object),
    "pyittbind_gate_receive": (c_int, c_void_p, ctypes.py_object),
    "pyittbind_gate_origin": (c_int, POINTER(c_uint64), POINTER(c_int), POINTER(c_int)),
    "pyittbind_gate_discard_late": (c_uint64,),
    "pyittbind_gate_after_fork": (None,),
    "pyittbind_gate_evict": (None,),
}

LIBC: Prototypes = {"prctl": (c_int, c_int, ctypes.c_ulong), "getenv": (c_char_p, c_char_p)}


def load(path: str, prototypes: Prototypes, *, keep_gil: bool = False) -> ctypes.CDLL:
    """Opens a library and declares its functions. Short calls are faster with `keep_gil`."""
    library = ctypes.PyDLL(path) if keep_gil else ctypes.CDLL(path)
    for name, (result, *arguments) in prototypes.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library


def collector() -> ctypes.CDLL:
    """The collector that was installed with this package. Loading it starts no recording."""
    return load(_paths.collector(), INSTALLED_COLLECTOR)


def shim() -> ctypes.CDLL:
    """The shim. Its calls do nothing until `_binding` has attached a collector."""
    return load(_paths.built("lib", "libpyittbind-shim.so"), {**SEA, **SHIM}, keep_gil=True)


def text_array(texts: Sequence[bytes]) -> ctypes.Array[c_char_p]:
    """A `const char* const*` that ends in NULL."""
    return (c_char_p * (len(texts) + 1))(*texts)


def addresses(numbers: Sequence[int]) -> ctypes.Array[c_size_t]:
    return (c_size_t * len(numbers))(*numbers)


def generator_of(frame: FrameType) -> object:
    """The generator or coroutine that runs `frame`, which Python code has no way to ask for."""
    if sys.version_info < (3, 11):
        # `f_gen` is the tenth word of a frame, after the header that every object has.
        offset = object.__basicsize__ + 9 * ctypes.sizeof(c_void_p)
        return ctypes.py_object.from_address(id(frame) + offset).value
    prototype = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
    return prototype(("PyFrame_GetGenerator", ctypes.pythonapi))(frame)


def garbage_collector_flag() -> c_int:
    """A number that is not 0 while a garbage collection runs, where that can be inside C code."""
    if sys.version_info < (3, 12):
        # The interpreter's state has it just before these two lists, and Python does not export it.
        state = ctypes.PYFUNCTYPE(c_void_p)(("PyInterpreterState_Get", ctypes.pythonapi))()
        words = list((c_size_t * 512).from_address(state))
        for index in range(2, len(words)):
            if words[index - 1 : index + 1] == [id(gc.garbage), id(gc.callbacks)]:
                return c_int.from_address(state + (index - 2) * ctypes.sizeof(c_size_t))
    return c_int(0)


def absent(*arguments: object) -> int:
    """Stands for an entry point that the collector lacks."""
    return 0


def entry_points(table: int) -> SimpleNamespace:
    """The functions of the IttTable at the address `table`, by name."""
    addresses = (c_void_p * len(ENTRY_POINTS)).from_address(table)
    functions = {
        name: ctypes.PYFUNCTYPE(*prototype)(address) if address else absent
        for (name, prototype), address in zip(ENTRY_POINTS.items(), addresses, strict=True)
    }
    return SimpleNamespace(**functions)


def __getattr__(name: str) -> type[ScanStatus]:
    """A Trace that cloudpickle saved under release 0.1.0 has this struct by its old name."""
    if name != "Status":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return ScanStatus
