"""The struct layouts and the numbers that Python copies from the C headers.

tests/trace/test_layouts.py checks each name here against its header, and fails for a name that
it has no check for. The headers say what the fields mean.
"""

import enum

import numpy as np

from pyittbind.trace.events import TaskKind


def _layout(*runs: tuple[str, str]) -> np.dtype[np.void]:
    """Builds a struct from runs of fields: a NumPy type, and names with spaces between."""
    return np.dtype([(name, code) for code, names in runs for name in names.split()])


# From native/include/packed_format.h.

MAGIC = b"\x89ITT\r\n\x1a\n"
VERSION = 2
FILE_HEADER = _layout(
    ("S8", "magic"),
    ("u4", "version block_size pid"),
    ("i4", "rank"),
    ("u8", "monotonic_ns realtime_ns ended dropped ring_ns evicted_until size"),
    ("S48", "boot_id"),
    ("S68", "host"),
    ("u4", "parent grandparent great_grandparent"),
    ("u8", "job ring_size removed_until found_closed"),
    ("u4", "chunks_placed chunks_evicted"),
    ("u8", "checksum"),
    ("S1792", "command"),
    ("S2048", "notes"),
)
# A code address has the generation of its module in the bits from here up.
GENERATION_SHIFT = 48
# A path whose index has this bit is a sampled stack.
HASHED_INDEX = 1 << 63
MAX_DATA = 16 << 20
MAX_DEPTH = 100_000
# The flags of a record that belongs to a task, whether that is on a thread or not.
ON_TASK, ON_SPAN = 2, 4
ON_TASK_OR_SPAN = ON_TASK | ON_SPAN
# The types of metadata that are not numbers.
TEXT, FORMATTED = 9, 10
HEAP_ALLOCATE = 0
# In these three, a name's position is its number in the file.
TASK_KINDS: tuple[TaskKind, ...] = ("task", "overlapped", "region", "frame", "event")
SYNC_ACTIONS = ("create", "rename", "prepare", "cancel", "acquired", "releasing", "destroy")
THREAD_STATES = ("gone", "running", "gil_wait", "blocked")


class RecordKind(enum.IntEnum):
    """The records that a scan handles itself. Each module in _kinds/ has its own number."""

    # These define the names and the like that later records refer to by number.
    NAME = 1
    DOMAIN = 2
    TRACK = 3
    MODULE = 4
    PATH = 5
    CUT = 6

    THREAD_NAME = 8
    TASK_BEGIN = 16
    TASK_END = 17
    SPAN_BEGIN = 18
    SPAN_END = 19
    # This and every higher number is an event.
    METADATA = 20
    # A pack must know which of their fields hold names and stacks, or Chrome's JSON has them too.
    MARKER = 21
    COUNTER = 22
    RELATION = 23
    GROUP = 24
    SYNC = 26
    HEAP = 27
    SAMPLE = 28
    PULSE = 29


# From native/include/itt_abi.h, and Intel's ittnotify.h.

SCOPES = {0: "unknown", 1: "global", 2: "process", 3: "thread", 4: "task", 5: "marker"}
RELATIONS = {
    1: "dependent_on",
    2: "sibling_of",
    3: "parent_of",
    4: "continuation_of",
    5: "child_of",
    6: "continued_by",
    7: "predecessor_to",
}
# Each of ITT's number types, with its format character for the `struct` module.
NUMBER_CODES = {1: "Q", 2: "q", 3: "I", 4: "i", 5: "H", 6: "h", 7: "f", 8: "d"}
U64, S64, U32, FLOAT, DOUBLE = 1, 2, 3, 7, 8
# The attribute of a sync object that is a barrier.
BARRIER = 1

# From native/include/collector_tasks.h.

GENERATED_ID = 0x646E696274746970

# From pyittbind/_auto/torch. An id with this first half is unique in its job, so a relation may
# name a task of another process by it.

SHARED_ID = 0x626F6A7474697970

# From native/reader/rows.h.

RECORD = _layout(
    ("i8", "time shown"),
    ("u4", "kind stream tid order"),
    ("u8", "data domain name type began at track id1 id2 other1 other2 value address start"),
    ("u8", "index count bytes path_bytes flags before length within within_tid"),
)
TASK = _layout(
    ("i8", "start duration self"),
    ("u8", "began id1 id2 parent1 parent2 group"),
    ("u4", "site path tid track depth flags order first_attached attached outer"),
)
SITE = _layout(("u8", "name domain"), ("u4", "kind naming"))
PATH = _layout(("u4", "parent site"))
KINSHIP = _layout(("u4", "task other is_alias"))
TIME_LIMIT = 1 << 61
# The flags of a task.
UNFINISHED, BEGAN_BEFORE, IRREGULAR, CLIPPED = 1, 2, 4, 8
IN_FLOW, OUTLIVES_PARENT, CONTINUED, ON_FLOW_LANE, HIDDEN_TASK = 16, 32, 64, 128, 256
# The flag of a record that lies outside the selected time, but gives a name that is needed inside.
OUTSIDE_WINDOW = 1 << 32
# The flag of an end whose begin is missing.
BEGIN_LOST = 1 << 33
# The flags of the records that join a task to a parent which it is not drawn under.
FROM_PARENT, TO_CHILD = 1 << 34, 1 << 35
# The flag of a record that a pack holds only because selected events depend on it.
HIDDEN = 1 << 36
# This and every higher kind of call is the reader's own, and no event.
LOST_KIND = 256
SAMPLE_START_KIND = 258
# The type of metadata from a SEA folder, which does not say whether its data is text.
TEXT_OR_BYTES = 11
# What the `name` of a site holds, if it is not the number of a name.
BY_ADDRESS, NAME_LOST = 1, 2


class Depth(enum.IntEnum):
    """How much work a scan does."""

    SKIM = 0
    TASKS = 1
    CALL_TREE = 2
    EVENTS = 3
    CALLS = 4


# From native/reader/timeline.h.

SLICE = _layout(
    ("i8", "start end"),
    ("u4", "band lane name category depth flags nests shape first_argument arguments"),
)
ARGUMENT = _layout(("u8", "data length"), ("u4", "key type"))
TRACK = _layout(("u4", "kind parent name pid tid"))
NEVER_ENDS = (1 << 63) - 1


class Shape(enum.IntEnum):
    BAR = 0
    INSTANT = 1
    SAMPLE = 2
    STACK = 3


class ArgumentType(enum.IntEnum):
    """The types that an argument may have besides those of metadata."""

    TRUE = 12
    ID = 13
    ARROW_SOURCE = 14
    ARROW_TARGET = 15
    ARROW_WITHOUT_WIDTH = 16
    LIST = 32


class TrackKind(enum.IntEnum):
    PROCESS = 0
    THREAD = 1
    GROUP = 2
    LANE = 3
    COUNTER = 4
    BYTES = 5


class Encoding(enum.IntEnum):
    PERFETTO = 0
    CHROME = 1
    ARGUMENTS = 2


# From native/reader/waits.h.

STEP = _layout(
    ("i8", "time"), ("u8", "address"), ("u4", "tid action object window is_barrier is_named")
)
PERIOD = _layout(("i8", "start end"), ("u4", "tid object"), ("u8", "is_hold address"))
