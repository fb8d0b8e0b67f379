"""What is known about one recorded process, whatever the format of its files."""

import functools
import os
import struct
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyittbind._lib import ScanOptions, ScanStatus
from pyittbind.trace._read.arrays import Array, LazyDict, columns
from pyittbind.trace._read.keys import StoredNames
from pyittbind.trace._read.layouts import HASHED_INDEX, MAX_DATA, MAX_DEPTH, RecordKind
from pyittbind.trace._read.library import Handle, library
from pyittbind.trace._read.life import Evidence, Life, Moment, State
from pyittbind.trace._read.selection import Window, parts
from pyittbind.trace._read.stacks import Function, Stacks
from pyittbind.trace._read.symbols import Module, Symbols
from pyittbind.trace._read.values import text
from pyittbind.trace.events import Process, Track

# The longest path of nested tasks that is written out in full, as in a flame graph. Deeper tasks
# count towards their ancestor at this depth.
MAX_PATH_DEPTH = 1000
# About this many names, and as many sites, are kept as Python objects. The rest take far less room.
CACHED_NAMES = 4096

# The warning for each count in ScanStatus.
_PROBLEMS = {
    "damaged": "damaged or cut off (places: {}); some events are missing",
    "doubtful_names": "names that come from a damaged place, and may be wrong: {}",
    "overtaken": "the ring overwrote part of it during the reading; some events are missing",
    "truncated": f"names or values cut at the limit of {MAX_DATA >> 20} MiB: {{}}",
    "too_deep": f"tasks left out for nesting deeper than the limit of {MAX_DEPTH:,}: {{}}",
    "backwards": "tasks that end before they begin, shown with no duration: {}",
}
_GUESSED_AGES = (
    "it is running on another host, so the ages of its open tasks are right only if that host's "
    "clock agrees with this one's"
)


class MemoryUse(NamedTuple):
    """The heap blocks that were allocated directly inside one path of nested tasks."""

    path: tuple[str, ...]
    live_blocks: int
    live_bytes: int
    peak_blocks: int
    peak_bytes: int


class MemoryPath(NamedTuple):
    """The last task of a path, by name or by function address, and the path that leads to it."""

    parent: int
    name: int
    address: int


class Findings(NamedTuple):
    """What scans have found out about a recording, apart from its names and its events."""

    process: Process
    status: ScanStatus | None
    warnings: dict[str, None]
    thread_names: dict[int, str]
    cuts: dict[int, str]


class ProcessRecording:
    """One process's part of a trace, with the names that its records refer to by number.

    Each format has a subclass, which opens the native scan. Scans fill in the names as they meet
    them, unless the format stores them apart from the records.
    """

    # The attributes that depend on the trace's other recordings, and so must be given to a copy.
    _SET_BY_TRACE: tuple[str, ...] = ("offset", "followed_cuts", "job_start", "life")

    def __init__(self, process: Process, size: int) -> None:
        self.process = process
        self.size = size
        # Recordings with the same `boot` share a monotonic clock. `epoch` is the wall-clock time at
        # which that clock read 0, and `offset` is added to every time to align it with other hosts.
        self.boot = ""
        self.epoch: int | None = None
        self.offset = 0
        # The header's field `job`, or None if the format has none.
        self.job: int | None = None
        # Whether it is a ring that has one window with the rest of its job, and where that window
        # starts, on this recording's clock.
        self.shares_window = False
        self.job_start = 0
        # The pids of the processes that started it, the parent's first, if the format has them.
        self.ancestors: Sequence[int] = ()
        # Whether it was made from a selection by name or by duration.
        self.is_thinned = False
        self.life = Life()
        # What went wrong in the latest whole scan. It is None until one has finished.
        self.status: ScanStatus | None = None
        # For most formats `names` is only a cache of these, so it cannot be used to list them.
        self.stored_names = StoredNames()
        self.names: LazyDict[int, str] = LazyDict(self._stored_name)
        self.domains: LazyDict[int, str] = LazyDict(
            lambda number: self._undefined("domain", number) if number else ""
        )
        self.tracks: LazyDict[int, Track | None] = LazyDict(
            lambda number: Track(None, self._undefined("track", number)) if number else None
        )
        self.thread_names: dict[int, str] = {}
        self.cuts: dict[int, str] = {}
        # If it made no cut of its own, an ancestor's cuts divide it.
        self.followed_cuts: dict[int, str] = {}
        self.memory_paths: dict[int, MemoryPath] = {}
        self.stacks = Stacks()
        self.symbols = Symbols(self.warn)
        self._warnings: dict[str, None] = {}

    @property
    def location(self) -> str:
        """The path that opens this recording and no other."""
        return self.process.path

    @property
    def title(self) -> str:
        """What a warning calls this recording."""
        return self.process.path.rpartition("/")[2]

    @property
    def state(self) -> State:
        """Whether the process is alive. A pack says how it was when the pack was made."""
        return self.life.state

    def look_again(self, moment: Moment) -> None:
        """Renews `life`, if the process may still be writing the recording."""

    @property
    def dividing_cuts(self) -> dict[int, str]:
        return self.followed_cuts or self.cuts

    @property
    def name_count(self) -> int:
        """How many distinct names the scans have met."""
        return max(len(self.stored_names), len(self.names))

    def copier(self) -> Callable[[], "ProcessRecording"]:
        """Returns a function that opens this recording again. It can be sent to another process."""
        attributes = {name: getattr(self, name) for name in self._SET_BY_TRACE}
        return functools.partial(_copy, type(self), self._arguments(), attributes, self.findings())

    def _arguments(self) -> tuple[Any, ...]:
        """Returns what the subclass was constructed with."""
        raise NotImplementedError

    def findings(self) -> Findings:
        return Findings(
            self.process,
            self.status,
            dict(self._warnings),
            dict(self.thread_names),
            dict(self.cuts),
        )

    def learn(self, findings: Findings) -> None:
        self.process = findings.process
        self.status = findings.status or self.status
        self._warnings.update(findings.warnings)
        self.thread_names.update(findings.thread_names)
        self.cuts.update(findings.cuts)

    def forget_names(self) -> None:
        """Frees them now. The recording refers to itself, so it is only freed much later."""
        self.stored_names, self.stacks = StoredNames(), Stacks()
        self.names.clear()

    def ring_start(self) -> int:
        """Where the window of its own ring starts, on its own clock, or 0."""
        return 0

    def stored_extent(self) -> Window | None:
        """Returns the times of its first and last events, if those were left out of the file."""
        return None

    def held_parts(self, windows: Sequence[Window]) -> Sequence[Window]:
        """Returns the parts of these windows that were not left out when the file was made."""
        return windows

    def parts(self, window: Window) -> list[tuple[str, int, int]]:
        """Returns the name, start and end of each part in `window`, or none if there is no cut."""
        return parts(self.dividing_cuts, window) if self.dividing_cuts else []

    def blocks(self) -> Iterator[tuple[bytes | None, int]]:
        """For a scan that reads no file itself: yields its input, and what that took on disk.

        An input of None only reports progress.
        """
        return iter(())

    def open_scan(self, options: ScanOptions) -> Handle:
        scan = Handle(self._open(options), library().pyittbind_reader_close)
        library().pyittbind_reader_set_life(scan, self.life.until, self.life.evidence)
        return scan

    def _open(self, options: ScanOptions) -> int | None:
        raise NotImplementedError

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    def add_notes(self, lines: str) -> None:
        """Adds the warnings that the collector wrote into the recording, one on each line."""
        for line in filter(None, lines.split("\n")):
            self.warn(line)

    def warnings(self) -> Iterator[str]:
        yield from self._warnings
        if self.status is None:
            return
        for field, message in _PROBLEMS.items():
            if count := getattr(self.status, field):
                yield message.format(f"{count:,}")
        is_guessed = self.life.evidence == Evidence.WALL_CLOCK
        if is_guessed and self.status.last_alive > self.status.last_record:
            yield _GUESSED_AGES
        if self.status.error_number:
            yield f"could not be read in full: {os.strerror(self.status.error_number)}"

    def define(self, records: Array, data: bytes) -> None:
        """Stores the names, domains, tracks and the like that these records define."""
        if len(self.names) > CACHED_NAMES:
            self.names.clear()
        is_name = records["kind"] == RecordKind.NAME
        if is_name.any():
            self.stored_names.define(records[is_name], data)
            self.names.clear()  # It may hold stand-ins for names that were missing until now.
            self._define_functions(records[is_name & (records["name"] != 0)], data)
            records = records[~is_name]
        fields = "kind index name value address count shown data length"
        for kind, index, name, value, address, line, time, start, length in columns(
            records, fields
        ):
            content = data[start : start + length]
            if kind == RecordKind.DOMAIN:
                self.domains[index] = text(content)
            elif kind == RecordKind.TRACK and index:
                self.tracks[index] = self._track(name, value)
            elif kind == RecordKind.PATH and index & HASHED_INDEX:
                self.stacks.nodes[index] = (value, name, line)
            elif kind == RecordKind.PATH:
                self.memory_paths[index] = MemoryPath(value, name, address)
            elif kind == RecordKind.CUT:
                self.cuts[time] = self._cut(index, content)
        modules = records[records["kind"] == RecordKind.MODULE]
        for lowest, size, bias, *build_id, start, length in columns(
            modules, "address bytes value id1 id2 data length"
        ):
            path = os.fsdecode(data[start : start + length])
            # Version 1 gives neither a size nor a build id.
            end = lowest + size if size else 1 << 64
            self.symbols.add_module(lowest, Module(path, bias, end, struct.pack("<2Q", *build_id)))

    def _define_functions(self, records: Array, data: bytes) -> None:
        self.load_names(records["name"])
        fields = "index name value type data length"
        for index, file, line, is_library, start, length in columns(records, fields):
            name = text(data[start : start + length])
            self.stacks.add_function(
                index, Function(name, self.names[file], line, bool(is_library))
            )

    def load_names(self, handles: Array) -> None:
        """Puts these into `names`, which is much quicker than letting it look up each one."""
        if len(handles):
            self.names.update(self.stored_names.look_up(np.unique(handles)))

    def _stored_name(self, handle: int) -> str:
        found = self.stored_names.look_up(np.array([handle], np.uint64)) if handle else {0: ""}
        return found[handle] if found else self._undefined("name", handle)

    def _track(self, name: int, group: int) -> Track:
        return Track(self.names[group] if group else None, self.names[name])

    def _cut(self, index: int, content: bytes) -> str:
        return text(content)

    def sync_names(self, name: int, type_name: int) -> tuple[str, str]:
        """Returns the name of a new sync object, and the name of its type."""
        return self.names[name], self.names[type_name]

    def stored_thread_names(self) -> dict[int, str]:
        """Returns the thread names that the format stores apart from its records."""
        return {}

    def stored_memory(self) -> list[MemoryUse]:
        """Returns the heap statistics that the format stores apart from its records."""
        return []

    def _undefined(self, what: str, number: int) -> str:
        self.warn("some names are missing, and are shown by their numbers")
        return f"({what} {number})"


def _copy(
    kind: type[ProcessRecording],
    arguments: tuple[Any, ...],
    attributes: dict[str, Any],
    findings: Findings,
) -> ProcessRecording:
    recording = kind(*arguments)
    vars(recording).update(attributes)
    recording.learn(findings)
    return recording
