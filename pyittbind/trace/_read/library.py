"""Loads the native reader library, and owns the objects that it creates."""

import ctypes
import functools
import weakref
from collections.abc import Callable

from pyittbind import _lib, _paths


@functools.cache
def library() -> ctypes.CDLL:
    return _lib.load(_paths.built("lib", "libpyittbind-reader.so"), _lib.READER)


class Handle:
    """Owns a native object, and closes it when the handle is garbage collected."""

    def __init__(self, address: int | None, close: Callable[[int], None]) -> None:
        if not address:
            raise MemoryError
        self._as_parameter_ = ctypes.c_void_p(address)
        # Do not close it at exit: a subscriber is still decoding while `atexit` handlers run.
        weakref.finalize(self, close, address).atexit = False


def checked(result: int) -> int:
    """Returns the result of a library call, which is negative if memory ran out."""
    if result < 0:
        raise MemoryError
    return result
