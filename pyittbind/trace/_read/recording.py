"""What the formats have in common: one process's recording, and the names that it defines."""

import os
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeVar

from pyittbind._lib import ScanOptions, ScanStatus
from pyittbind.trace._layouts import Kind
from pyittbind.trace._native import Handle, Rows, columns, library
from pyittbind.trace._symbols import Module, Symbols
from pyittbind.trace._values import text
from pyittbind.trace.events import Process, Track

_Key = TypeVar("_Key")
_Item = TypeVar("_Item")

# Where a path of tasks is written out whole, deeper tasks count towards their ancestor here.
MAX_PATH_DEPTH = 1000

_PROBLEMS = {
    "damaged": "damaged or cut off (places: {}); some events are missing",
    "overtaken": "the ring overwrote part of it during the reading; some events are missing",
    "truncated": "names or values cut at the limit of 16 MiB: {}",
    "too_deep": "tasks left out for nesting deeper than the limit of 100,000: {}",
    "backwards": "tasks that end before they begin, shown with no duration: {}",
}


class Table(dict[_Key, _Item]):
    """A dict that makes, and keeps, what it lacks."""

    def __init__(self, make: Callable[[_Key], _Item]) -> None:
        self._make = make

    def __missing__(self, key: _Key) -> _Item:
        item = self[key] = self._make(key)
        return item


class MemoryUse(NamedTuple):
    """The blocks allocated directly inside one path of tasks."""

    path: tuple[str, ...]
    live_blocks: int
    live_bytes: int
    peak_blocks: int
    peak_bytes: int


class MemoryPath(NamedTuple):
    parent: int
    name: int
    address: int


class Recording:
    """A subclass opens the native scan, and may find names elsewhere than in its records."""

    def __init__(self, process: Process, size: int) -> None:
        self.process = process
        self.size = size
        # Recordings with one `boot` share a clock. `epoch` is the wall time at that clock's 0.
        self.boot = ""
        self.epoch: int | None = None
        self.offset = 0
        self.status: ScanStatus | None = None
        self.names: Table[int, str] = Table(
            lambda number: self._undefined("name", number) if number else ""
        )
        self.domains: Table[int, str] = Table(
            lambda number: self._undefined("domain", number) if number else ""
        )
        self.tracks: Table[int, Track | None] = Table(
            lambda number: Track(None, self._undefined("track", number)) if number else None
        )
        self.thread_names: dict[int, str] = {}
        self.cuts: dict[int, str] = {}
        self.memory_paths: dict[int, MemoryPath] = {}
        self.symbols = Symbols(self.warn)
        self._warnings: dict[str, None] = {}

    def open_scan(self, options: ScanOptions) -> Handle:
        return Handle(self._open(options), library().pyittbind_reader_close)

    def _open(self, options: ScanOptions) -> int | None:
        raise NotImplementedError

    def warn(self, message: str) -> None:
        self._warnings[message] = None

    def add_notes(self, lines: str) -> None:
        """The collector's own warnings."""
        for line in filter(None, lines.split("\n")):
            self.warn(line)

    def warnings(self) -> Iterator[str]:
        yield from self._warnings
        if self.status is None:
            return
        for field, message in _PROBLEMS.items():
            if count := getattr(self.status, field):
                yield message.format(f"{count:,}")
        if self.status.error_number:
            yield f"could not be read in full: {os.strerror(self.status.error_number)}"

    def define(self, records: Rows, data: bytes) -> None:
        fields = "kind index name value address shown data length"
        for kind, index, name, value, address, time, start, length in columns(records, fields):
            content = data[start : start + length]
            if kind == Kind.NAME:
                self.names[index] = text(content)
            elif kind == Kind.DOMAIN:
                self.domains[index] = text(content)
            elif kind == Kind.TRACK and index:
                self.tracks[index] = self._track(name, value)
            elif kind == Kind.MODULE:
                self.symbols.add_module(address, Module(os.fsdecode(content), value))
            elif kind == Kind.PATH:
                self.memory_paths[index] = MemoryPath(value, name, address)
            elif kind == Kind.CUT:
                self.cuts[time] = self._cut(index, content)

    def _track(self, name: int, group: int) -> Track:
        return Track(self.names[group] if group else None, self.names[name])

    def _cut(self, index: int, content: bytes) -> str:
        return text(content)

    def sync_names(self, name: int, type_name: int) -> tuple[str, str]:
        """A new sync object's name, and that of its type."""
        return self.names[name], self.names[type_name]

    def stored_thread_names(self) -> dict[int, str]:
        """Those that are not among the records."""
        return {}

    def stored_memory(self) -> list[MemoryUse]:
        """The heap statistics that are not among the records."""
        return []

    def _undefined(self, what: str, number: int) -> str:
        self.warn("some names are missing, and are shown by their numbers")
        return f"({what} {number})"
