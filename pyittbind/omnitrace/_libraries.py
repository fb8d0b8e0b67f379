"""The native libraries behind this package, each loaded on first use."""

import ctypes
import functools

from pyittbind import _lib, _paths
from pyittbind.omnitrace import _files


@functools.cache
def hub() -> ctypes.CDLL:
    """The library that knows every copy of the user library, and bridges their calls to ITT."""
    return _lib.load(_paths.built("lib", "libpyittbind-omnitrace.so"), _lib.HUB)


@functools.cache
def gate(*, keep_gil: bool = False) -> ctypes.CDLL:
    """The library through which calls from C reach Python callbacks."""
    path = _paths.built("lib", "libpyittbind-omnitrace-gate.so")
    return _lib.load(path, _lib.GATE_WITH_GIL if keep_gil else _lib.GATE, keep_gil=keep_gil)


@functools.cache
def user_library() -> ctypes.CDLL:
    return _lib.load(_files.user_libraries()["omnitrace-user"], _lib.USER_LIBRARY)
