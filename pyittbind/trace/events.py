"""The events that a `Trace` yields and a subscriber receives.

Times are nanoseconds on the clock of `time.monotonic_ns()`.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Number = int | float
Value = Number | str | bytes | tuple[Number, ...]
Id = tuple[int, int]
TaskKind = Literal["task", "overlapped", "region", "frame", "event"]
ThreadState = Literal["running", "gil_wait", "blocked"]
Scope = Literal["unknown", "global", "process", "thread", "task", "marker"]


class Process(NamedTuple):
    """One recorded process. A SEA folder has no `host`, and only the command's name."""

    pid: int
    host: str
    rank: int | None
    command: tuple[str, ...]
    dropped: int
    path: str


class Track(NamedTuple):
    """A place for tasks that is not a thread, such as a GPU queue. It need not be in a `group`."""

    group: str | None
    name: str


class Task(NamedTuple):
    """Anything with a begin and an end.

    Its parent is the task that it lies within in the flow of work, which may be on another thread.
    `depth` counts its ancestors, and `self_ns` leaves out the time that its children cover. The
    field `parent` is only an ITT id, and many tasks that have a parent have none.

    If it is not `finished`, it lasts until its process's last event. If it `began_before_window`,
    its start is moved to the start of the selection, or of what a ring has kept.
    """

    kind: TaskKind
    domain: str
    name: str
    start_ns: int
    duration_ns: int
    self_ns: int
    depth: int
    pid: int
    tid: int
    host: str
    rank: int | None
    finished: bool
    began_before_window: bool
    args: Mapping[str, Value]
    id: Id | None
    parent: Id | None
    track: Track | None
    stack: tuple[str, ...]
    group: str | None = None

    @property
    def end_ns(self) -> int:
        return self.start_ns + self.duration_ns


class Marker(NamedTuple):
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    scope: Scope
    id: Id | None
    track: Track | None


class _CounterFields(NamedTuple):
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    value: Number
    stack: tuple[str, ...]


class CounterSample(_CounterFields):
    """A counter's new value. The samples on each `track` form a series of their own.

    `track` is an attribute and no field of the tuple, because programs unpack its seven fields.
    """

    track: Track | None = None


class Metadata(NamedTuple):
    """A key and a value. If it belongs to a task, it is in that task's `args` as well."""

    domain: str
    key: str
    time_ns: int
    pid: int
    tid: int
    value: Value
    scope: Scope


class Relation(NamedTuple):
    """Says that `head` is, for example, a "child_of" `tail`.

    A `head` of None means the task that was open at the time.
    """

    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    head: Id | None
    tail: Id | None


class TaskGroup(NamedTuple):
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    id: Id | None
    parent: Id | None


class Histogram(NamedTuple):
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    x: tuple[Number, ...]
    y: tuple[Number, ...]


class Sync(NamedTuple):
    """One step in the life of a lock, barrier or the like."""

    action: Literal["create", "rename", "prepare", "cancel", "acquired", "releasing", "destroy"]
    name: str
    time_ns: int
    pid: int
    tid: int
    address: int
    type: str
    barrier: bool = False


class Allocation(NamedTuple):
    """A heap block that was allocated or freed. `bytes_in_use` is the function's new total."""

    action: Literal["allocate", "free"]
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    address: int
    size: int
    bytes_in_use: int


class Sample(NamedTuple):
    """Where a thread was in its Python code, from `time_ns` until it was next seen to move.

    Each frame of the `stack` reads "function (file:line)", and the innermost comes first.
    """

    time_ns: int
    duration_ns: int
    pid: int
    tid: int
    state: ThreadState
    stack: tuple[str, ...]


class ThreadName(NamedTuple):
    name: str
    time_ns: int
    pid: int
    tid: int


Event = (
    Task
    | Marker
    | CounterSample
    | Metadata
    | Relation
    | TaskGroup
    | Histogram
    | Sync
    | Allocation
    | Sample
    | ThreadName
)
