"""Tells from a process's samples when its threads were importing, idle or at work."""

import collections
import enum
import re
from collections.abc import Sequence

import numpy as np

from pyittbind.trace._kinds import sample
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict, translated
from pyittbind.trace._read.intervals import Longest, interval_type
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.stacks import Frame, Stacks, short_path

_SAMPLE = interval_type("tid", "index", "type")
BLOCKED = layouts.THREAD_STATES.index("blocked")


class Doing(enum.IntEnum):
    WORK = 0
    IMPORT = 1
    POLL = 2  # An event loop waits for something to do.
    LISTEN = 3  # It waits for a client or for another process.
    PARK = 4  # It waits for an event, a queue or a condition.
    JOIN = 5  # It waits for other threads, or for their results.


# These match the file and the function of a stack's innermost frame.
_WAITS = {
    Doing.POLL: re.compile(
        r"selectors\.py |asyncio/|uvloop/|gevent/hub\.py |trio/_core/|twisted/internet/"
    ),
    Doing.LISTEN: re.compile(r"socket\.py .*accept|subprocess\.py |multiprocessing/"),
    Doing.JOIN: re.compile(r"threading\.py .*(join|_wait_for_tstate_lock|_shutdown)"),
    Doing.PARK: re.compile(r"threading\.py |queue\.py |concurrent/futures/|gevent/_threading"),
}
# These wait through a Condition, and so are further out in a stack.
_RESULTS = re.compile(
    r"queue\.py (Queue\.)?join$|concurrent/futures/_base\.py ((Future\.)?result|wait|as_completed)$"
)


def doing(stack: Sequence[Frame]) -> Doing:
    """Any but the first two is true only if the thread is blocked."""
    if any(frame.function.file.startswith("<frozen importlib") for frame in stack):
        return Doing.IMPORT
    if not stack or not stack[0].function.is_library:
        return Doing.WORK
    places = [f"{short_path(one.function.file)} {one.function.name}" for one in stack[:3]]
    kind = next((kind for kind, words in _WAITS.items() if words.match(places[0])), Doing.WORK)
    return Doing.JOIN if kind == Doing.PARK and any(map(_RESULTS.match, places)) else kind


def sample_rows(batch: Batch) -> Array:
    """Returns the batch's samples as intervals. `stack_of` takes their `index`."""
    records = sample.KIND.rows(batch)
    rows = np.empty(len(records), _SAMPLE)
    rows["start"], rows["end"] = records["shown"], records["shown"] + records["count"].view("i8")
    rows["tid"], rows["index"], rows["type"] = (
        records["tid"],
        records["index"].view("i8"),
        records["type"],
    )
    return rows


def sample_store() -> Longest:
    return Longest(_SAMPLE)


def stack_of(stacks: Stacks, index: int) -> list[Frame]:
    return stacks.frames(index % 2**64)


def doings_of(stacks: Stacks) -> LazyDict[int, int]:
    """Gives `doing` by a sample's `index`."""
    return LazyDict(lambda index: doing(stack_of(stacks, index)))


class Sampled:
    def __init__(self, stacks: Stacks) -> None:
        self.has_any = False
        self.watchers_on = 0
        self.imports = sample_store()
        # For each thread: when its event loop was first and last seen idle.
        self.polls: dict[int, tuple[int, int]] = {}
        self._doings = doings_of(stacks)
        self._times = sample.StackTimes(by_thread=True)

    def add(self, batch: Batch, rows: Array) -> None:
        self.has_any = True
        self.watchers_on |= int(np.bitwise_or.reduce(sample.KIND.rows(batch)["bytes"]))
        self._times.add(batch)
        doings = translated(rows["index"], self._doings.__getitem__)
        self.imports.add(rows.compress(doings == Doing.IMPORT))
        polls = rows.compress((doings == Doing.POLL) & (rows["type"] == BLOCKED))
        for tid in np.unique(polls["tid"]).tolist():
            own = polls.compress(polls["tid"] == tid)
            self.polls[tid] = self.polls.get(tid, (int(own["start"][0]),))[0], int(own["start"][-1])

    def threads_held_up(self, main_thread: int) -> set[int]:
        """Returns the threads whose waits for the GIL came between stretches of work.

        An idle thread waits too, each time it wakes. But it does so in the stack where it sleeps.
        """
        times: dict[int, dict[str, collections.Counter[tuple[Frame, ...]]]]
        times = collections.defaultdict(lambda: collections.defaultdict(collections.Counter))
        for tid, state, frames, time in self._times.take():
            times[tid][state][tuple(frames)] += time
        found = set()
        for tid, states in times.items():
            waits, sleeps = states["gil_wait"], states["blocked"]
            at_work = sum(time for stack, time in waits.items() if time > 10 * sleeps[stack])
            hardly_sleeps = tid == main_thread and waits.total() > 2 * sleeps.total()
            if 2 * at_work > waits.total() or hardly_sleeps:
                found.add(tid)
        return found
