"""The rows and numbers that native/reader/ declares."""

import enum

import numpy as np


def _layout(*runs: tuple[str, str]) -> np.dtype[np.void]:
    return np.dtype([(name, code) for code, names in runs for name in names.split()])


RECORD = _layout(
    ("i8", "time shown"),
    ("u4", "kind stream tid order"),
    ("u8", "data domain name type began at track id1 id2 other1 other2 value address start"),
    ("u8", "index count bytes path_bytes flags before length within within_tid"),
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
