"""Opens a packed file and reads its header. The native reader decodes the rest.

docs/format.md describes the format.
"""

import os
from pathlib import Path

import numpy as np

from pyittbind._errors import Error
from pyittbind._lib import ScanOptions
from pyittbind.trace._read.layouts import FILE_HEADER, MAGIC, TIME_LIMIT, VERSION
from pyittbind.trace._read.library import checked, library
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.values import text
from pyittbind.trace.events import Process


class UnreadableError(Error):
    """One file cannot be read. The other files in its folder may still be."""

    def __reduce__(self) -> tuple[type[Error], tuple[object, ...]]:
        # Pickle it as the public class, since this one may move.
        return Error, self.args


class PackedRecording(ProcessRecording):
    def __init__(self, header: bytes, path: str, size: int) -> None:
        _check(header, path)
        self._header = header
        fields = np.frombuffer(header, FILE_HEADER)
        numbers = ("pid", "rank", "monotonic_ns", "realtime_ns", "dropped", "size")
        pid, rank, monotonic, realtime, dropped, used = (fields[name].item() for name in numbers)
        boot, host, command, notes = (
            text(fields[name].item()) for name in ("boot_id", "host", "command", "notes")
        )
        arguments = tuple(command.split("\0")) if command else ()
        super().__init__(
            Process(pid, host, rank if rank >= 0 else None, arguments, dropped, path), size
        )
        self.boot = boot or host
        if fields["version"].item() > 1:
            self.job = fields["job"].item()
            elders = ("parent", "grandparent", "great_grandparent")
            self.ancestors = [fields[name].item() for name in elders]
        if 0 < realtime < 2 * TIME_LIMIT and monotonic < TIME_LIMIT:
            self.epoch = realtime - monotonic
        is_ring = fields["ring_ns"].item() or fields["ring_size"].item()
        # The files of version 1 each keep a window of their own.
        self.shares_window = bool(is_ring) and fields["version"].item() > 1
        self.add_notes(notes)
        if dropped:
            self.warn(f"dropped events, which are missing from the trace: {dropped:,}")
        if size < used:
            self.warn(f"cut short at {size:,} of {used:,} bytes; the rest is missing")

    def _arguments(self) -> tuple[bytes, str, int]:
        return self._header, self.process.path, self.size

    def _open(self, options: ScanOptions) -> int | None:
        path = os.fsencode(self.process.path)
        scan: int | None = library().pyittbind_reader_open_packed(options, path, self.job_start)
        return scan

    def ring_start(self) -> int:
        return checked(library().pyittbind_reader_ring_start(os.fsencode(self.process.path)))


def open_packed(path: Path) -> PackedRecording:
    with path.open("rb") as file:
        header = file.read(FILE_HEADER.itemsize)
        # Take the size second. If the file is growing, a header that is newer than the size
        # would claim more bytes than we found, and the file would seem to be cut short.
        size = file.seek(0, os.SEEK_END)
    return PackedRecording(header, str(path.absolute()), size)


def _check(header: bytes, path: str) -> None:
    if not header.strip(b"\0"):
        raise UnreadableError(
            f"{path} is empty, so its process is missing: the disk was full, a limit was reached, "
            "or the process was killed as it began"
        )
    if header.startswith(b"\x1f\x8b"):
        raise UnreadableError(f"{path} is compressed; unpack it first")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise UnreadableError(
            f"{path} is not a recording; give the folder that `pyittbind run` wrote, "
            "a .itt file in it, a pack, or a SEA folder"
        )
    # Check the version before the length, since a later version may have a shorter header.
    padded = header.ljust(FILE_HEADER.itemsize, b"\0")
    version = np.frombuffer(padded, FILE_HEADER)["version"].item()
    if version > VERSION:
        raise Error(
            f"{path} has format version {version}, and this pyittbind reads up to {VERSION}; "
            "upgrade pyittbind"
        )
    if len(header) < FILE_HEADER.itemsize:
        raise UnreadableError(f"{path} is cut short inside its header, at {len(header)} bytes")
