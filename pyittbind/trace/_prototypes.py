"""The reader library's functions, and the layouts that native/reader/ declares."""

import ctypes
import enum
from ctypes import POINTER, c_char_p, c_int, c_int64, c_uint32, c_uint64, c_void_p

import numpy as np

from pyittbind._lib import Prototypes


def _layout(*runs: tuple[str, str]) -> np.dtype[np.void]:
    return np.dtype([(name, code) for code, names in runs for name in names.split()])


RECORD = _layout(
    ("i8", "time shown"),
    ("u4", "kind stream tid order"),
    ("u8", "data domain name type began at track id1 id2 other1 other2 value address start"),
    ("u8", "index count bytes path_bytes flags before length"),
)
TASK = _layout(
    ("i8", "start duration self"),
    ("u8", "began id1 id2 parent1 parent2"),
    ("u4", "site path tid track depth group flags order first_attached attached"),
)
SITE = _layout(("u8", "name domain"), ("u4", "kind naming"))
PATH = _layout(("u4", "parent site"))
SLICE = _layout(
    ("i8", "start end"),
    ("u8", "id1 id2 parent1 parent2"),
    ("u4", "row lane name category depth flags nests extra"),
)

TIME_LIMIT = 1 << 61
NEVER_ENDS = (1 << 63) - 1
# A task's flags.
UNFINISHED, BEGAN_BEFORE, IRREGULAR, CLIPPED = 1, 2, 4, 8
# A record's flags.
ON_TASK_OR_SPAN, OUTSIDE_WINDOW = 2 | 4, 1 << 32
# A site's naming.
BY_HANDLE, BY_ADDRESS, NAME_LOST = range(3)


class Kind(enum.IntEnum):
    NAME = 1
    DOMAIN = 2
    TRACK = 3
    MODULE = 4
    PATH = 5
    CUT = 6
    THREAD_NAME = 8
    TASK_BEGIN = 16
    SPAN_BEGIN = 18
    METADATA = 20
    MARKER = 21
    COUNTER = 22
    RELATION = 23
    GROUP = 24
    HISTOGRAM = 25
    SYNC = 26
    HEAP = 27


class Depth(enum.IntEnum):
    SKIM = 0
    TASKS = 1
    CALL_TREE = 2


class Options(ctypes.Structure):
    _fields_ = tuple((name, c_int64) for name in ("offset", "start", "end", "depth"))


class Status(ctypes.Structure):
    _fields_ = tuple(
        (name, c_int64)
        for name in (
            *("first", "last", "ring_start", "bytes_read"),
            *("damaged", "overtaken", "truncated", "too_deep", "backwards", "error_number"),
        )
    )


class Bytes(ctypes.Structure):
    _fields_ = (("start", c_void_p), ("size", c_uint64))

    def copy(self) -> bytes:
        return ctypes.string_at(self.start, self.size)


class BatchView(ctypes.Structure):
    _fields_ = (
        *((name, Bytes) for name in ("tasks", "records", "attached", "sites", "paths", "data")),
        ("status", Status),
    )


class SeaFileName(ctypes.Structure):
    _fields_ = (
        ("path", c_char_p),
        *((name, c_uint32) for name in ("domain", "tid", "cut", "events")),
    )


READER: Prototypes = {
    "pyittbind_reader_open_packed": (c_void_p, POINTER(Options), c_char_p),
    "pyittbind_reader_open_sea": (c_void_p, POINTER(Options), POINTER(SeaFileName), c_uint64),
    "pyittbind_reader_open_live": (c_void_p, POINTER(Options)),
    "pyittbind_reader_feed": (None, c_void_p, c_char_p, c_uint64),
    "pyittbind_reader_next": (c_int, c_void_p, c_int, POINTER(BatchView)),
    "pyittbind_reader_close": (None, c_void_p),
    "pyittbind_reader_open_timeline": (c_void_p,),
    "pyittbind_reader_place": (c_int, c_void_p, c_void_p, c_uint64),
    "pyittbind_reader_encode": (
        c_int,
        *(c_void_p, c_void_p, c_uint64, c_char_p, c_void_p, POINTER(Bytes)),
    ),
    "pyittbind_reader_close_timeline": (None, c_void_p),
}
