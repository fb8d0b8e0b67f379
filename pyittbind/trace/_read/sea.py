"""The files around a SEA folder's records: names, modules and heap statistics."""

import contextlib
import ctypes
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path

from pyittbind._lib import ScanOptions, SeaFileName
from pyittbind.trace import _decode
from pyittbind.trace._layouts import Depth
from pyittbind.trace._native import library
from pyittbind.trace._recording import MAX_PATH_DEPTH, MemoryUse, Recording, Table
from pyittbind.trace._scan import Scan
from pyittbind.trace._selection import FIRST_CUT
from pyittbind.trace._symbols import Module
from pyittbind.trace._values import text
from pyittbind.trace.events import Metadata, Process, Track

_RECORDS = re.compile(r"(\d{1,9})(?:!(.*?))?(-[01])?\.(sea|open)", re.ASCII | re.DOTALL)
_THREAD = re.compile(r"(\d{1,9}),(-?\d+)\.tid", re.ASCII)
_MODULE = re.compile(r"(\d+)\.mdl", re.ASCII)
_OWN_DOMAIN, _EVENTS_FOLDER = "IntelSEAPI", "sea_events"
_ELF_AT_FIXED_ADDRESS = re.compile(rb"\x7fELF.{12}\x02\x00", re.DOTALL)
_OUR_PROCESS_FILE = b"{'time_freq':1000000000, 'bits':64}"
_MAX_TEXT = 16 << 20

_File = tuple[SeaFileName, re.Match[str]]
# A path of handles, and its (block size, live blocks, peak blocks).
_MemoryNode = tuple[tuple[int, ...], list[tuple[int, ...]]]


def is_sea_folder(path: Path) -> bool:
    if (path / "process.dct").is_file():
        return True
    return any(_RECORDS.fullmatch(file.name) for file in path.glob("*/*.sea"))


class SeaRecording(Recording):
    """One process's folder or, with `only`, one .sea file in it."""

    def __init__(self, folder: Path, only: Path | None = None) -> None:
        self._folder = folder = Path(os.path.abspath(folder))
        entries = _entries(folder)
        super().__init__(Process(_pid(folder, entries), "", None, (), 0, str(folder)), 0)
        self.names = Table(lambda handle: self._text(f"{handle}.str", handle) if handle else "")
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
        if (notes := self._read("warnings.txt")) is not None:
            self.add_notes(text(notes) or "the disk was full; the rest is missing")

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
                # A ring that is being written removes files.
                with contextlib.suppress(FileNotFoundError):
                    self.size += entry.stat().st_size
                holds = (holds_events, parts[4] == "open")
                yield SeaFileName(os.fsencode(entry), number, int(parts[1]), 0, *holds), parts

    def _number_cuts(self, files: list[_File]) -> list[str]:
        # A cut's name may itself end in -0 or -1. With a ring, some file from before any cut has
        # that ending too, or else every file of a cut has. Our collector puts no - in the name.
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
            # SEA lists few modules, so most addresses above one are not its own. Padding between
            # segments can put code beyond the file's size.
            module = Module(path, bias, base + os.path.getsize(path) + 0x4000)
        self.symbols.add_module(base, module)

    def _command(self) -> tuple[str, ...]:
        every_file = self._files
        self._files = [file for file in every_file if self.domains[file.domain] == _OWN_DOMAIN]
        scan = Scan(self, depth=Depth.SKIM)
        self._files = every_file
        events = _decode.events_of(next(scan.batches()), Metadata)
        # These files alone would start the cuts too late.
        self.cuts.clear()
        return tuple(str(event.value) for event in events if event.key == "__process__")[:1]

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
        # Written as "mutex:TYPE:NAME". C++ names hold "::", which parts nothing.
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

    def _text(self, file_name: str, number: int) -> str:
        content = self._read(file_name)
        return self._undefined("name", number) if content is None else text(content)

    def _read(self, file_name: str, limit: int = _MAX_TEXT) -> bytes | None:
        path = self._folder / file_name
        # A link could bring one of the reader's own files into an export.
        if path.is_symlink() or not path.is_file():
            return None
        with path.open("rb") as file:
            return file.read(min(limit, path.stat().st_size))


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def _pid(folder: Path, entries: list[os.DirEntry[str]]) -> int:
    """A folder's name ends in it, unless it has been renamed. The names of threads keep it."""
    ending = re.search(r"-(\d{1,9})$", folder.name, re.ASCII)
    pid = int(ending[1]) if ending else 0
    kept = [int(parts[1]) for entry in entries if (parts := _THREAD.fullmatch(entry.name))]
    return kept[0] if kept and pid not in kept else pid


def _memory_nodes(data: bytes) -> Iterator[_MemoryNode]:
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
