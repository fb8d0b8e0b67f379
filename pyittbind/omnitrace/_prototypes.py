"""The ctypes form of native/omnitrace/hub.h and gate/gate.h."""

import ctypes
import functools
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p, py_object

from pyittbind import _lib, _paths
from pyittbind.omnitrace import _files
from pyittbind.omnitrace._operations import Operation

Table = c_void_p * len(Operation)


class Annotation(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("type", c_size_t), ("value", c_void_p))


USER_LIBRARY: _lib.Prototypes = {"omnitrace_user_error_string": (c_char_p, c_int)}

HUB: _lib.Prototypes = {
    "pyittbind_omnitrace_bridge_callbacks": (POINTER(Table),),
    "pyittbind_omnitrace_copies": (c_int,),
    "pyittbind_omnitrace_is_ours": (c_int, c_int),
    "pyittbind_omnitrace_read": (None, c_int, POINTER(Table)),
    "pyittbind_omnitrace_write": (None, c_int, POINTER(Table)),
    "pyittbind_omnitrace_emit": (c_int, c_int, c_char_p, c_void_p, c_size_t, POINTER(c_uint64)),
    "pyittbind_omnitrace_emit_plain": (c_int, c_int, c_char_p),
}

GATE: _lib.Prototypes = {
    "pyittbind_gate_entries": (POINTER(Table), c_int),
    "pyittbind_gate_chain": (None, c_int, POINTER(Table)),
    "pyittbind_gate_route": (None, c_uint32, POINTER(c_void_p), c_size_t),
    "pyittbind_gate_queue_create": (c_void_p, c_uint32, c_uint64),
    "pyittbind_gate_queue_wait": (c_int, c_void_p),
    "pyittbind_gate_queue_close": (None, c_void_p),
    "pyittbind_gate_queue_waiting": (c_uint64, c_void_p),
    "pyittbind_gate_queue_dropped": (c_uint64, c_void_p),
    "pyittbind_gate_queue_destroy": (None, c_void_p),
    "pyittbind_gate_before_fork": (None,),
    "pyittbind_gate_close": (c_int, c_int),
}

GATE_WITH_GIL: _lib.Prototypes = {
    "pyittbind_gate_open": (None, py_object, py_object),
    "pyittbind_gate_deliver": (None, c_void_p, py_object),
    "pyittbind_gate_origin": (c_int, POINTER(c_uint64), POINTER(c_int)),
    "pyittbind_gate_after_fork": (None,),
    "pyittbind_gate_evict": (None,),
}


@functools.cache
def hub() -> ctypes.CDLL:
    return _lib.load(_paths.built("lib", "libpyittbind-omnitrace.so"), HUB)


@functools.cache
def gate(*, keep_gil: bool = False) -> ctypes.CDLL:
    path = _paths.built("lib", "libpyittbind-omnitrace-gate.so")
    return _lib.load(path, GATE_WITH_GIL if keep_gil else GATE, keep_gil=keep_gil)


@functools.cache
def user_library() -> ctypes.CDLL:
    return _lib.load(_files.user_libraries()["omnitrace-user"], USER_LIBRARY)
