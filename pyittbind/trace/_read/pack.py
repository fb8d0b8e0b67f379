"""Opens a pack: one compressed file that holds a whole trace. docs/format.md specifies it."""

import bisect
import contextlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple, get_args

from pyittbind._errors import Error
from pyittbind._lib import ScanOptions
from pyittbind.trace._read import pack_frames
from pyittbind.trace._read.layouts import TIME_LIMIT
from pyittbind.trace._read.library import library
from pyittbind.trace._read.life import Life, State
from pyittbind.trace._read.pack_frames import Frame, FrameKind
from pyittbind.trace._read.packed import UnreadableError
from pyittbind.trace._read.recording import MemoryUse, ProcessRecording
from pyittbind.trace._read.selection import ALL_TIME, Window
from pyittbind.trace._read.symbols import Symbols
from pyittbind.trace.events import Process

_DAMAGED = "the pack is damaged or cut off; some events are missing"
# What turning a frame's JSON into one of the tuples below may raise.
_MALFORMED = (ValueError, TypeError, LookupError, OverflowError, RecursionError)


class Start(NamedTuple):
    """What a pack says about a process before its events. Times are on the process's own clock."""

    title: str
    pid: int
    host: str
    rank: int | None
    command: Sequence[str]
    dropped: int
    boot: str
    epoch: int | None
    job: int | None
    ancestors: Sequence[int]
    ring_start: int
    shared_start: int | None  # For a ring that shares its job's window: where its own starts.
    windows: Sequence[Window] | None  # The time that was selected, or None for all of it.
    thinned: bool  # Whether tasks were selected by name or by duration.
    state: State = "unknown"  # At the time when the pack was made.


class End(NamedTuple):
    """What a pack says about a process after its events."""

    warnings: Sequence[str] = ()
    thread_names: Sequence[tuple[int, str]] = ()
    memory: Sequence[MemoryUse] = ()
    extent: Window | None = None  # The first and last times, of unselected events too.


class _StoredSymbols(Symbols):
    """In a pack, a stack holds the numbers of its frames' names in place of addresses."""

    def __init__(self, recording: ProcessRecording) -> None:
        super().__init__(recording.warn)
        self._names = recording.names

    def look_up_stacks(self, stacks: Iterable[Iterable[int]]) -> None:
        pass

    def stack(self, return_addresses: Iterable[int]) -> tuple[str, ...]:
        return tuple(map(self._names.__getitem__, return_addresses))


class PackRecording(ProcessRecording):
    def __init__(self, path: str, start: Start, blocks: list[Frame], end: End, size: int) -> None:
        command = tuple(start.command)
        process = Process(start.pid, start.host, start.rank, command, start.dropped, path)
        super().__init__(process, size)
        self._start, self._blocks, self._end = start, blocks, end
        self.boot, self.epoch = start.boot, start.epoch
        self.job, self.ancestors = start.job, start.ancestors
        self.shares_window = start.shared_start is not None
        self.is_thinned = start.thinned
        self.life = Life(start.state)
        self.symbols = _StoredSymbols(self)
        self.thread_names.update(end.thread_names)
        for warning in end.warnings:
            self.warn(warning)

    def _arguments(self) -> tuple[Any, ...]:
        return self.process.path, self._start, self._blocks, self._end, self.size

    @property
    def title(self) -> str:
        return self._start.title

    def _open(self, options: ScanOptions) -> int | None:
        # The job's window matters only if the process was packed apart from the rest of its job.
        is_earlier = self._end.extent and self._end.extent[0] < self.job_start
        start = (
            max(self.job_start, self._start.ring_start) if is_earlier else self._start.ring_start
        )
        scan: int | None = library().pyittbind_reader_open_pack(options, start)
        return scan

    def ring_start(self) -> int:
        return max(self._start.shared_start or 0, self._start.ring_start)

    def stored_extent(self) -> Window | None:
        if self._end.extent is None:
            return None
        first, last = self._end.extent
        first = max(first, self.job_start or first)
        return shifted([(first, last)], self.offset)[0] if first <= last else None

    def blocks(self) -> Iterator[tuple[bytes, int]]:
        with open(self.process.path, "rb") as file:
            sequence = 1
            for frame in self._blocks:
                if frame.sequence != sequence:
                    yield b"", 0
                sequence = frame.sequence + 1
                yield pack_frames.read_content(file, frame), frame.size

    def held_parts(self, windows: Sequence[Window]) -> Sequence[Window]:
        held = self._held()
        return windows if held is None else [part for one in windows for part in _within(held, one)]

    def parts(self, window: Window) -> list[tuple[str, int, int]]:
        held = self._held()
        return [one for one in super().parts(window) if held is None or _within(held, one[1:])]

    def _held(self) -> list[Window] | None:
        windows = self._start.windows
        return None if windows is None else shifted(windows, self.offset)

    def warnings(self) -> Iterator[str]:
        # The scan's other counts were known when the pack was made, and are among its warnings.
        if self.status and self.status.damaged:
            self.warn(_DAMAGED)
        return iter(list(self._warnings))

    def stored_thread_names(self) -> dict[int, str]:
        return dict(self._end.thread_names)

    def stored_memory(self) -> list[MemoryUse]:
        return list(self._end.memory)


def shifted(windows: Iterable[Window], offset: int) -> list[Window]:
    def shift(time: int) -> int:
        return time if time in ALL_TIME else min(max(time + offset, ALL_TIME[0]), ALL_TIME[1])

    return [(shift(start), shift(end)) for start, end in windows]


def _within(held: list[Window], window: Window) -> list[Window]:
    first = bisect.bisect_right(held, window[0], key=lambda one: one[1])
    after = bisect.bisect_left(held, window[1], key=lambda one: one[0])
    return [(max(start, window[0]), min(end, window[1])) for start, end in held[first:after]]


def is_pack(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == pack_frames.MAGIC[:4]


def open_pack(path: Path) -> tuple[list[ProcessRecording], list[str]]:
    """Returns the pack's recordings, and the warnings that concern none of them."""
    recordings: list[ProcessRecording] = []
    with path.open("rb") as file:
        _check(file.read(pack_frames.FILE_HEADER.size), path)
        by_process = defaultdict(list)
        count, warnings = None, []
        for frame in pack_frames.find_frames(file):
            if frame.kind != FrameKind.TRACE:
                by_process[frame.process].append(frame)
                continue
            with contextlib.suppress(*_MALFORMED):
                facts = _json(file, frame)
                count, warnings = int(facts["processes"]), list(map(str, facts["warnings"]))
        for frames in by_process.values():
            with contextlib.suppress(*_MALFORMED):
                recordings.append(_open_process(str(path.absolute()), file, frames))
        size = file.seek(0, 2)
    if not recordings:
        raise UnreadableError(f"{path} is damaged or cut short, and no process can be read from it")
    if len(recordings) != count:
        missing = "may be" if count is None else "are"
        warnings.append(f"{path} is damaged or cut off; some processes {missing} missing")
    # Count the headers too, so that the trace has the size of the file.
    recordings[0].size += size - sum(one.size for one in recordings)
    return recordings, warnings


def _check(header: bytes, path: Path) -> None:
    if len(header) < pack_frames.FILE_HEADER.size:
        raise UnreadableError(f"{path} is cut short inside its header, at {len(header)} bytes")
    magic, version = pack_frames.FILE_HEADER.unpack(header)
    if magic != pack_frames.MAGIC or not version:
        raise UnreadableError(f"{path} is not a pack, or was changed on its way, as text might be")
    if version > pack_frames.VERSION:
        raise Error(
            f"{path} is a pack of version {version}, and this pyittbind reads up to "
            f"{pack_frames.VERSION}; upgrade pyittbind"
        )


def _json(file: IO[bytes], frame: Frame) -> Any:
    return json.loads(pack_frames.read_content(file, frame))


def _open_process(path: str, file: IO[bytes], frames: list[Frame]) -> PackRecording:
    start = _start(_json(file, frames[0]))
    blocks = [frame for frame in frames if frame.kind == FrameKind.BLOCK]
    end, is_whole = End(), False
    with contextlib.suppress(*_MALFORMED):
        end = _end(_json(file, frames[-1]))
        is_whole = frames[-1].sequence == len(frames) - 1
    recording = PackRecording(path, start, blocks, end, sum(frame.size for frame in frames))
    if not is_whole:
        recording.warn(_DAMAGED)
    return recording


def _number(value: Any, limit: int = 2 * TIME_LIMIT) -> int:
    if not abs(number := int(value)) <= limit:
        raise ValueError(number)
    return number


def _start(facts: dict[str, Any]) -> Start:
    rank, epoch, windows = facts["rank"], facts["epoch"], facts["windows"]
    shared = facts.get("shared_start")
    if windows is not None:
        windows = [(_number(start), _number(end)) for start, end in windows]
        times = [time for window in windows for time in window]
        if times != sorted(times):
            raise ValueError(times)
    return Start(
        title=str(facts["title"]),
        pid=_number(facts["pid"], 1 << 32),
        host=str(facts["host"]),
        rank=None if rank is None else _number(rank, (1 << 31) - 1),
        command=list(map(str, facts["command"])),
        dropped=int(facts["dropped"]),
        boot=str(facts["boot"]),
        epoch=None if epoch is None else _number(epoch),
        job=None if facts.get("job") is None else _number(facts["job"], 1 << 64),
        ancestors=[_number(pid) for pid in facts.get("ancestors", ())],
        ring_start=_number(facts["ring_start"]),
        shared_start=None if shared is None else _number(shared),
        windows=windows,
        thinned=bool(facts.get("thinned")),
        state=facts["state"] if facts.get("state") in get_args(State) else "unknown",
    )


def _end(facts: dict[str, Any]) -> End:
    extent = facts.get("extent")
    return End(
        list(map(str, facts["warnings"])),
        [(_number(tid), str(name)) for tid, name in facts["thread_names"]],
        [MemoryUse(tuple(map(str, path)), *map(int, rest)) for path, *rest in facts["memory"]],
        None if extent is None else (_number(extent[0]), _number(extent[1])),
    )
