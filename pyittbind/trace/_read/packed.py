"""The packed format's header. The native reader does the rest; docs/format.md has the layout."""

import os
import struct
from pathlib import Path

from pyittbind._errors import Error
from pyittbind._lib import ScanOptions
from pyittbind.trace._layouts import TIME_LIMIT
from pyittbind.trace._native import library
from pyittbind.trace._recording import Recording
from pyittbind.trace._values import text
from pyittbind.trace.events import Process

MAGIC = b"\x89ITT\r\n\x1a\n"
VERSION = 1
HEADER = struct.Struct("<8sI4xIiQQ8xQ16xQ48s128s1792s2048s")


class UnreadableError(Error):
    """A file that is of no use, but is no reason to refuse those beside it."""


class PackedRecording(Recording):
    def __init__(self, header: bytes, path: str, size: int) -> None:
        _check(header, path)
        _, _, pid, rank, monotonic, realtime, dropped, used, *texts = HEADER.unpack(header)
        boot, host, command, notes = (text(padded.rstrip(b"\0")) for padded in texts)
        arguments = tuple(command.split("\0")) if command else ()
        super().__init__(
            Process(pid, host, rank if rank >= 0 else None, arguments, dropped, path), size
        )
        self.boot = boot or host
        if 0 < realtime < 2 * TIME_LIMIT and monotonic < TIME_LIMIT:
            self.epoch = realtime - monotonic
        self.add_notes(notes)
        if dropped:
            self.warn(f"dropped events, which are missing from the trace: {dropped:,}")
        if size < used:
            self.warn(f"cut short at {size:,} of {used:,} bytes; the rest is missing")

    def _open(self, options: ScanOptions) -> int | None:
        path = os.fsencode(self.process.path)
        scan: int | None = library().pyittbind_reader_open_packed(options, path)
        return scan


def open_packed(path: Path) -> PackedRecording:
    with path.open("rb") as file:
        header = file.read(HEADER.size)
        # After the header, which in a growing file must not claim more than we then find.
        size = file.seek(0, os.SEEK_END)
    return PackedRecording(header, str(path.absolute()), size)


def _check(header: bytes, path: str) -> None:
    if not header.strip(b"\0"):
        raise UnreadableError(f"{path} is empty: its process recorded nothing")
    if header.startswith(b"\x1f\x8b"):
        raise UnreadableError(f"{path} is compressed; unpack it first")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise UnreadableError(
            f"{path} is not a recording; give the folder that `pyittbind run` wrote, "
            "a .itt file in it, or a SEA folder"
        )
    version = int.from_bytes(header[8:12], "little")
    if version > VERSION:
        raise Error(
            f"{path} has format version {version}, and this pyittbind reads up to {VERSION}; "
            "upgrade pyittbind"
        )
    if len(header) < HEADER.size:
        raise UnreadableError(f"{path} is cut short inside its header, at {len(header)} bytes")
