"""Opens a file of Chrome's JSON, such as torch.profiler writes. See docs/other-traces.md.

The events come in any order, so the file must be parsed in full before the first can be given.
The result is kept as the blocks of a pack, which are small, and which any scan can read again.
"""

import os
import threading
import zlib
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from pyittbind._errors import Error
from pyittbind._lib import ScanOptions
from pyittbind.trace._read import pack_blocks
from pyittbind.trace._read.chrome_text import ChromeText, NoTraceError
from pyittbind.trace._read.library import library
from pyittbind.trace._read.packed import UnreadableError
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace.events import Process

SUFFIXES = (".json", ".json.gz")
# The latest file is kept whatever its size, and earlier ones up to this many bytes of blocks.
_CACHE_BYTES = 128 << 20


class _Converted(NamedTuple):
    processes: list[Process]
    blocks: list[list[bytes]]  # Those of each process, compressed.
    warnings: list[str]
    is_export: bool
    size: int


# One command opens a trace twice and copies its recordings, so this belongs to none of them.
_cache: dict[tuple[str, int, int, int], _Converted] = {}
_cache_lock = threading.Lock()


def _renew_lock() -> None:
    global _cache_lock
    _cache_lock = threading.Lock()


os.register_at_fork(after_in_child=_renew_lock)


class ChromeRecording(ProcessRecording):
    def __init__(self, process: Process, size: int, position: int, is_export: bool) -> None:
        super().__init__(process, size)
        self._position, self.is_export = position, is_export
        self.boot = process.host

    def _arguments(self) -> tuple[Any, ...]:
        return self.process, self.size, self._position, self.is_export

    def _open(self, options: ScanOptions) -> int | None:
        scan: int | None = library().pyittbind_reader_open_pack(options, 0)
        return scan

    def blocks(self) -> Iterator[tuple[bytes | None, int]]:
        converted, reported = yield from _converted(self.process.path)
        if self._position >= len(converted.blocks):
            raise Error(f"{self.process.path} has changed since it was opened")
        # The command and the host may come later in the file than opening it has read.
        complete = converted.processes[self._position]
        self.process = self.process._replace(command=complete.command, host=complete.host)
        for warning in converted.warnings if self._position == 0 else ():
            self.warn(warning)
        blocks = converted.blocks[self._position]
        for block in blocks:
            yield zlib.decompress(block), max(self.size - reported, 0) // len(blocks) + 1


def is_json(path: Path) -> bool:
    with path.open("rb") as file:
        return path.name.lower().endswith(SUFFIXES) or ChromeText(file).begins_as_json()


def is_chrome_trace(path: Path) -> bool:
    with path.open("rb") as file:
        try:
            ChromeText(file).find_events()
        except NoTraceError:
            return False
    return True


def open_chrome(path: Path) -> list[ProcessRecording]:
    location, size = str(path.absolute()), path.stat().st_size
    if process := _described_by_start(location):
        return [ChromeRecording(process, size, 0, is_export=False)]
    steps = _converted(location)
    try:
        while True:
            next(steps)
    except StopIteration as done:
        converted: _Converted = done.value[0]
    if not any(converted.blocks):
        raise UnreadableError("; ".join([f"{path} has no events to show", *converted.warnings]))
    share, rest = divmod(size, len(converted.processes))
    return [
        ChromeRecording(process, share + (position < rest), position, converted.is_export)
        for position, process in enumerate(converted.processes)
    ]


def _start_reading(file: IO[bytes], path: str) -> ChromeText:
    text = ChromeText(file)
    try:
        text.find_events()
    except NoTraceError as error:
        raise UnreadableError(f"{path} {error}") from None
    return text


def _described_by_start(path: str) -> Process | None:
    """Spares parsing a file of torch.profiler, whose start gives its one process's pid and rank."""
    with open(path, "rb") as file:
        text = _start_reading(file, path)
        # The rank must be known before any reading, and may still follow the events.
        if "distributedInfo" not in text.facts:
            return None
        # These load msgspec, which other traces do not need.
        from pyittbind.trace._read.chrome_events import Events
        from pyittbind.trace._read.chrome_places import Places

        events = Events(text)
        events.read_slice()
        places = Places(events, path)
    return places.processes[0] if places.is_host_certain else None


def _converted(path: str) -> Generator[tuple[None, int], None, tuple[_Converted, int]]:
    """Reports its progress as `blocks` does. Returns the result, and the bytes that it reported."""
    reported = 0
    with open(path, "rb") as file:
        status = os.fstat(file.fileno())
        key = (path, status.st_ino, status.st_size, status.st_ctime_ns)
        if not (converted := _cache.get(key)):
            from pyittbind.trace._read.chrome_calls import CallWriter
            from pyittbind.trace._read.chrome_events import Events
            from pyittbind.trace._read.chrome_places import Places

            events = Events(_start_reading(file, path))
            while events.read_slice():
                # Parsing is about half of the work.
                if (more := file.tell() // 2 - reported) > status.st_size // 100:
                    reported += more
                    yield None, more
            places = Places(events, path)
            writer = CallWriter(events, places)
            blocks = [
                [
                    zlib.compress(b"".join(one), 1)
                    for one in pack_blocks.blocks(writer.calls(number))
                ]
                for number in range(len(places.processes))
            ]
            warnings = [one.format(f"{count:,}") for one, count in events.problems.items() if count]
            size = sum(len(block) for some in blocks for block in some)
            converted = _Converted(places.processes, blocks, warnings, places.is_export, size)
            _remember(key, converted)
    return converted, reported


def _remember(key: tuple[str, int, int, int], converted: _Converted) -> None:
    with _cache_lock:
        size = sum(one.size for one in _cache.values())
        while size > _CACHE_BYTES:
            size -= _cache.pop(next(iter(_cache))).size
        _cache[key] = converted
