"""Loads the native libraries, and holds the one table of ctypes prototypes."""

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_uint64, c_void_p
from typing import Any

from pyittbind import _paths

# Per function: the result type, then the argument types.
Prototypes = Mapping[str, tuple[Any, ...]]


class Batch(ctypes.Structure):
    _fields_ = (("bytes", c_void_p), ("size", c_uint64), ("dropped", c_uint64))


COLLECTOR: Prototypes = {
    "pyittbind_collector_table": (c_void_p,),
    "pyittbind_collector_active": (c_void_p,),
    "pyittbind_collector_serves": (c_int, c_void_p),
    "pyittbind_collector_clock": (c_char_p,),
    "pyittbind_collector_check": (c_char_p, c_char_p, c_char_p),
    "pyittbind_collector_start": (c_uint64, POINTER(c_char_p)),
    "pyittbind_collector_stop": (None, c_uint64),
    "pyittbind_collector_control": (c_int, c_char_p, c_char_p),
    "pyittbind_collector_subscribe": (c_uint64, POINTER(c_char_p), c_uint64),
    "pyittbind_collector_drain": (c_int, c_uint64, c_int, POINTER(Batch)),
}


def load(path: str, prototypes: Prototypes, *, keep_gil: bool = False) -> ctypes.CDLL:
    """Opens a library and declares its functions. Keeping the GIL makes short calls cheaper."""
    library = ctypes.PyDLL(path) if keep_gil else ctypes.CDLL(path)
    for name, (result, *arguments) in prototypes.items():
        function = getattr(library, name)
        function.restype = result
        function.argtypes = arguments
    return library


def collector(path: str | None = None) -> ctypes.CDLL:
    """Our collector. Loading it records nothing and changes nothing."""
    return load(path or _paths.collector(), COLLECTOR)
