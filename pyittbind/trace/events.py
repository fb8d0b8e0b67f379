"""The event model: what every reader yields and every subscriber receives.

Times are nanoseconds on the clock of `time.monotonic_ns()`.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

Number = int | float
Value = Number | str | bytes | tuple[Number, ...]
Id = tuple[int, int]
TaskKind = Literal["task", "overlapped", "region", "frame", "event"]
Scope = Literal["unknown", "global", "process", "thread", "task", "marker"]


class Process(NamedTuple):
    """One recorded process. A SEA folder knows no `host`, `rank` or arguments."""

    pid: int
    host: str
    rank: int | None
    command: tuple[str, ...]
    dropped: int
    path: str


class Track(NamedTuple):
    """A timeline that is not a thread. A `group` of None is the process itself."""

    group: str | None
    name: str


class Task(NamedTuple):
    """Anything with a begin and an end. An unfinished one lasts to its process's last event.

    One that `began_before_window` is cut to start where the ring or the selection does.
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


class CounterSample(NamedTuple):
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    value: Number
    stack: tuple[str, ...]


class Metadata(NamedTuple):
    """A key and a value. Those on a task are in its `args` as well."""

    domain: str
    key: str
    time_ns: int
    pid: int
    tid: int
    value: Value
    scope: Scope


class Relation(NamedTuple):
    """`head` is `name` to `tail`, as in "child_of". A head of None is the task open at the time."""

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
    """A block taken or given back. `bytes_in_use` is the function's total afterwards."""

    action: Literal["allocate", "free"]
    domain: str
    name: str
    time_ns: int
    pid: int
    tid: int
    address: int
    size: int
    bytes_in_use: int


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
    | ThreadName
)
