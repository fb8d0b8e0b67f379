"""Opens a folder in Intel SEA's format, and reads its names, modules and heap statistics.

The native reader decodes the .sea files, which hold the records. docs/sea.md lists the files.
"""

import contextlib
import ctypes
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from pyittbind._lib import ScanOptions, SeaFileName
from pyittbind.trace._read import values
from pyittbind.trace._read.arrays import LazyDict, columns
from pyittbind.trace._read.layouts import MAX_DATA, Depth, RecordKind
from pyittbind.trace._read.library import library
from pyittbind.trace._read.recording import MAX_PATH_DEPTH, MemoryUse, ProcessRecording
from pyittbind.trace._read.scan import Scan
from pyittbind.trace._read.selection import FIRST_CUT
from pyittbind.trace._read.symbols import Module
from pyittbind.trace._read.values import text
from pyittbind.trace.events import Process, Track

# The name of a file of records: the tid, then maybe "!" and a cut, then maybe which half of a ring.
_RECORDS = re.compile(r"(\d{1,9})(?:!(.*?))?(-[01])?\.(sea|open)", re.ASCII | re.DOTALL)
_THREAD = re.compile(r"(\d{1,9}),(-?\d+)\.tid", re.ASCII)
_MODULE = re.compile(r"(\d+)\.mdl", re.ASCII)
PROCESS_NAME_KEY = "__process__"
_OWN_DOMAIN, _EVENTS_FOLDER = "IntelSEAPI", "sea_events"
_ELF_AT_FIXED_ADDRESS = re.compile(rb"\x7fELF.{12}\x02\x00", re.DOTALL)
_OUR_PROCESS_FILE = b"{'time_freq':1000000000, 'bits':64}"

_File = tuple[SeaFileName, re.Match[str]]
# The name handles of a path of tasks, and a (block size, live blocks, peak blocks) for each size.
_MemoryNode = tuple[tuple[int, ...], list[tuple[int, ...]]]


def is_sea_folder(path: Path) -> bool:
    if (path / "process.dct").is_file():
        return True
    return any(_RECORDS.fullmatch(file.name) for file in path.glob("*/*.sea"))


class SeaRecording(ProcessRecording):
    """Reads one process's folder or, if `only` is given, just that .sea file in it."""

    def __init__(self, folder: Path, only: Path | None = None) -> None:
        self._folder = folder = Path(os.path.abspath(folder))
        self._only = only
        entries = _entries(folder)
        super().__init__(Process(_pid(folder, entries), "", None, (), 0, str(folder)), 0)
        self.names = LazyDict(self._name)
        files: list[_File] = []
        self._stored_thread_names: dict[int, str] = {}
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                files += self._add_domain(Path(entry), only)
            elif (thread := _THREAD.fullmatch(entry.name)) and int(thread[2]) >= 0:
                self._stored_thread_names[int(thread[2])] = self._text(entry.name, 0)
            elif module := _MODULE.fullmatch(entry.name):
                self._add_module(int(module[1]), os.fsdecode(self._read(entry.name) or b""))
        self._cut_names = self._number_cuts(files)
        self._files = [file for file, _ in files]
        self.thread_names.update(self._stored_thread_names)
        self.process = self.process._replace(command=self._command())
        if (rank := self._read("rank.txt", limit=10)) and rank.isdigit():
            self.process = self.process._replace(rank=int(rank))
        if (notes := self._read("warnings.txt")) is not None:
            self.add_notes(text(notes) or "the disk was full; the rest is missing")

    @property
    def location(self) -> str:
        return str(self._only or self._folder)

    def _arguments(self) -> tuple[Path, Path | None]:
        return self._folder, self._only

    def _add_domain(self, folder: Path, only: Path | None) -> Iterator[_File]:
        number = len(self.domains) + 1
        holds_events = folder.name == _EVENTS_FOLDER
        name = self._read(f"{folder.name}.domain")
        if name is None:
            name = b"events" if holds_events else os.fsencode(folder.name)
        self.domains[number] = text(name)
        for entry in _entries(folder):
            parts = _RECORDS.fullmatch(entry.name)
            chosen = not only or (only.parent.name, only.name) == (folder.name, entry.name)
            if parts and chosen and entry.is_file():
                # A ring that is still being written may have removed the file since we listed it.
                with contextlib.suppress(FileNotFoundError):
                    self.size += entry.stat().st_size
                holds = (holds_events, parts[4] == "open")
                yield SeaFileName(os.fsencode(entry), number, int(parts[1]), 0, *holds), parts

    def _number_cuts(self, files: list[_File]) -> list[str]:
        """Gives each file the number of its cut, from 1, and returns the names of the cuts."""
        # An ending of -0 or -1 marks a half of a ring, but may also be part of a cut's name. It is
        # a ring if our collector wrote the folder, since that puts no "-" in a cut's name. It is
        # also a ring if a file from before the first cut has the ending, or if all files have it.
        in_cuts = [parts for _, parts in files if parts[2] is not None]
        has_ring = (
            self._read("process.dct") == _OUR_PROCESS_FILE
            or any(parts[3] for _, parts in files if parts[2] is None)
            or (len(in_cuts) == len(files) and all(parts[3] for parts in in_cuts))
        )
        if has_ring and any(parts[3] == "-1" for _, parts in files):
            self.warn("written as a ring, so earlier events are missing")
        numbers: dict[str, int] = {}
        for file, parts in files:
            if parts[2] is not None:
                name = parts[2] if has_ring else parts[2] + (parts[3] or "")
                file.cut = numbers.setdefault(text(os.fsencode(name)), len(numbers) + 1)
        return list(numbers)

    def _add_module(self, base: int, description: str) -> None:
        path = description.rpartition(" ")[0]
        module = Module(path, base)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                bias = 0 if _ELF_AT_FIXED_ADDRESS.match(file.read(18)) else base
            # SEA lists only some modules, so an address above this one may belong to another. End
            # the module at its file's size, plus 16 KiB for the padding between its segments.
            module = Module(path, bias, base + os.path.getsize(path) + 0x4000)
        self.symbols.add_module(base, module)

    def _command(self) -> tuple[str, ...]:
        """Returns the process's name, which SEA stores as metadata in a domain of its own."""
        every_file = self._files
        self._files = [file for file in every_file if self.domains[file.domain] == _OWN_DOMAIN]
        scan = Scan(self, depth=Depth.SKIM)
        self._files = every_file
        batch = next(scan.batches())
        # The scan saw only one domain, so the times that it found for the cuts may be too late.
        self.cuts.clear()
        rows = batch.records[batch.records["kind"] == RecordKind.METADATA]
        metadata = zip(columns(rows, "name type"), batch.data_of(rows), strict=True)
        return tuple(
            str(values.metadata(value_type, data))
            for (key, value_type), data in metadata
            if self.names[key] == PROCESS_NAME_KEY
        )[:1]

    def _open(self, options: ScanOptions) -> int | None:
        files = (SeaFileName * len(self._files))(*self._files)
        scan: int | None = library().pyittbind_reader_open_sea(options, files, len(files))
        return scan

    def _track(self, name: int, group: int) -> Track:
        tid, pid = ctypes.c_int64(name).value, ctypes.c_int64(group).value
        group_name = self._text(f"{pid}.pid", pid) if pid < 0 else None
        return Track(group_name, self._text(f"{pid or self.process.pid},{tid}.tid", tid))

    def _cut(self, index: int, content: bytes) -> str:
        return self._cut_names[index - 1] if index else FIRST_CUT

    def sync_names(self, name: int, type_name: int) -> tuple[str, str]:
        # SEA writes "mutex:TYPE:NAME". The "::" in the name of a C++ type is not a separator.
        parts = re.fullmatch(r"(?:mutex|barrier):((?:[^:]|::(?=\w))*):(.*)", self.names[name], re.S)
        return (parts[2], parts[1]) if parts else (self.names[name], "")

    def stored_thread_names(self) -> dict[int, str]:
        return self._stored_thread_names

    def stored_memory(self) -> list[MemoryUse]:
        data = self._read("stat.mem", limit=-1)
        nodes: list[_MemoryNode] = []
        try:
            nodes.extend(_memory_nodes(data) if data else ())
        except struct.error:
            self.warn("stat.mem is damaged; some heap statistics are missing")
        handles = {handle for path, _ in nodes for handle in path[-1:]}
        functions = {handle for handle in handles if self._read(f"{handle}.str") is None}
        self.symbols.look_up(functions)
        self.names.update({address: self.symbols.function(address) for address in functions})
        return [
            MemoryUse(
                tuple(self.names[handle] for handle in path),
                live_blocks=sum(live for _, live, _ in sizes),
                live_bytes=sum(size * live for size, live, _ in sizes),
                peak_blocks=sum(peak for _, _, peak in sizes),
                peak_bytes=sum(size * peak for size, _, peak in sizes),
            )
            for path, sizes in nodes
            if sizes
        ]

    def _name(self, handle: int) -> str:
        name = self._text(f"{handle}.str", handle) if handle else ""
        # SEA's converter stops on an empty name, so our collector keeps it in a second file.
        real = self._read(f"{handle}.name") if name.startswith("(unnamed)") else None
        return name if real is None else text(real)

    def _text(self, file_name: str, number: int) -> str:
        content = self._read(file_name)
        return self._undefined("name", number) if content is None else text(content)

    def _read(self, file_name: str, limit: int = MAX_DATA) -> bytes | None:
        path = self._folder / file_name
        # Follow no links: one could copy a private file of whoever reads the trace into an export.
        if path.is_symlink() or not path.is_file():
            return None
        with path.open("rb") as file:
            return file.read(min(limit, path.stat().st_size))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def _pid(folder: Path, entries: list[os.DirEntry[str]]) -> int:
    """Takes the pid from the folder's name or, if that was renamed, from a thread's file."""
    ending = re.search(r"-(\d{1,9})$", folder.name, re.ASCII)
    pid = int(ending[1]) if ending else 0
    kept = [int(parts[1]) for entry in entries if (parts := _THREAD.fullmatch(entry.name))]
    return kept[0] if kept and pid not in kept else pid


def _memory_nodes(data: bytes) -> Iterator[_MemoryNode]:
    """Decodes stat.mem, a tree of task paths in which each node comes before its children."""
    offset = 0

    def take(layout: str) -> tuple[int, ...]:
        nonlocal offset
        values = struct.unpack_from(layout, data, offset)
        offset += struct.calcsize(layout)
        return values

    path: tuple[int, ...] = ()
    children_left: list[int] = []
    while True:
        yield path, [take("<IiI") for _ in range(*take("<I"))]
        children_left += take("<I")
        while children_left and not children_left[-1]:
            children_left.pop()
        if not children_left:
            return
        children_left[-1] -= 1
        path = (*path[: len(children_left) - 1], *take("<8xQ"))[:MAX_PATH_DEPTH]
