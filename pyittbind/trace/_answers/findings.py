"""What a finding holds, and the words that the findings share."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.intervals import longest
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.stacks import Frame

MILLISECOND, SECOND = 10**6, 10**9
# No smaller loss is reported, since a healthy job on a busy machine has such.
LEAST_LOSS = 150 * MILLISECOND
# Nothing shorter is called a hang.
LEAST_HANG = 2 * SECOND

Kind = Literal["straggler", "hang", "input", "gc", "gil", "blocked_loop"]
# What has become of the process that a hang is blamed on.
State = Literal["stuck", "running", "dead", "exited", "unknown"]

_LISTED = 6


class Finding(NamedTuple):
    kind: Kind
    text: str
    lost_ns: int
    # The position of the recording that is to blame, if there is one.
    process: int | None
    # The time that shows it best.
    window: tuple[int, int]
    steps: Sequence[int] = ()
    stack: Sequence[Frame] = ()  # The innermost comes first.
    ranks: Sequence[int] = ()  # All that are to blame, if there are several.
    state: State | None = None


def longest_window(rows: Array) -> tuple[int, int]:
    first = longest(rows, 1)[0]
    return int(first["start"]), int(first["end"])


def listed(items: Iterable[object], last: str = " and ") -> str:
    """Gives "7, 19 and 23", or the first few and how many more there are."""
    words = list(map(str, items))
    if len(words) > _LISTED:
        words[_LISTED - 1 :] = [f"{len(words) - _LISTED + 1:,} more"]
    return last.join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def numbered(noun: str, numbers: Sequence[int]) -> str:
    return f"{noun}{'s' * (len(numbers) > 1)} {listed(numbers)}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def share(part: int, whole: int) -> str:
    fraction = part / max(whole, part, 1)
    return f"{fraction:.0%}" if fraction >= 0.01 else "under 1%"


def sentences(*parts: str) -> str:
    return " ".join(f"{part[0].upper()}{part[1:]}." for part in parts if part)


def plural(count: int) -> Callable[[str, str], str]:
    """Returns a function that chooses between a word's two forms."""
    return lambda one, many: one if count == 1 else many


class Cast:
    """Names the processes and threads of a trace."""

    def __init__(self, recordings: Sequence[ProcessRecording], leaders: dict[int, int]) -> None:
        """`leaders` gives the position of each rank's main process."""
        self.recordings, self.leaders = recordings, leaders
        # For each position, the first of the same process. torch.profiler may write it many files.
        firsts: dict[object, int] = {}
        self.first_file = [
            firsts.setdefault((one.process.host, one.process.pid, one.process.rank), position)
            for position, one in enumerate(recordings)
        ]

    def rank(self, process: int) -> int | None:
        return self.recordings[process].process.rank

    def name(self, *processes: int) -> str:
        ranks = {self.first_file[process]: self.rank(process) for process in processes}
        if all(
            rank is not None and self.first_file[self.leaders[rank]] == one
            for one, rank in ranks.items()
        ):
            return numbered("rank", sorted(rank or 0 for rank in ranks.values()))
        if not any(self.first_file):
            return "the process"
        pids = sorted(self.recordings[process].process.pid for process in ranks)
        return f"process{'es' * (len(pids) > 1)} {listed(pids)}"

    def prefix(self, process: int) -> str:
        """Starts a sentence about one process, unless the trace has no other."""
        return f"in {self.name(process)}, " if any(self.first_file) else ""

    def thread(self, process: int, tid: int) -> str:
        recording = self.recordings[process]
        if tid == recording.process.pid:
            return "the main thread"
        name = recording.thread_names.get(tid)
        is_unique = sum(one == name for one in recording.thread_names.values()) == 1
        return f"the thread {name!r}" if name and is_unique else f"thread {tid}"
