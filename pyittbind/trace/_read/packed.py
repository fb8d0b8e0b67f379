"""Opens a packed file and reads its header. The native reader decodes the rest.

docs/format.md describes the format.
"""

import contextlib
import os
import zlib
from pathlib import Path

import numpy as np

from pyittbind._errors import Error
from pyittbind._lib import ScanOptions
from pyittbind.trace._read.layouts import FILE_HEADER, MAGIC, TIME_LIMIT, VERSION
from pyittbind.trace._read.library import checked, library
from pyittbind.trace._read.life import Moment, look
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
        self._check_not_replaced()
        path = os.fsencode(self.process.path)
        scan: int | None = library().pyittbind_reader_open_packed(options, path, self.job_start)
        return scan

    def look_again(self, moment: Moment) -> None:
        if self.state == "alive" or self.life.may_be_alive:
            # The scan says so if the file has been removed or replaced.
            with contextlib.suppress(OSError), open(self.process.path, "rb") as file:
                if self.is_same_file(file.read(FILE_HEADER.itemsize)):
                    self.life = look(file.fileno(), moment)

    def is_same_file(self, header: bytes) -> bool:
        """The two clock readings tell a file from a later one of the same name."""
        is_whole = len(header) >= FILE_HEADER.itemsize
        return is_whole and self._agrees_with(header, "monotonic_ns", "realtime_ns")

    def _agrees_with(self, header: bytes, *fields: str) -> bool:
        old, new = (np.frombuffer(one, FILE_HEADER, 1)[0] for one in (self._header, header))
        return all(old[field] == new[field] for field in fields)

    def _check_not_replaced(self) -> None:
        """Refuses to pass off a later recording, or none, as the one that was opened."""
        path = Path(self.process.path)
        try:
            with path.open("rb") as file:
                is_same = self.is_same_file(file.read(FILE_HEADER.itemsize))
        except OSError:
            # A ring removes single files, and the scan warns of those.
            is_same = any(path.parent.glob("*.itt"))
        if not is_same:
            raise Error(f"{path} has been removed or replaced since the trace was opened")

    def ring_start(self) -> int:
        return checked(library().pyittbind_reader_ring_start(os.fsencode(self.process.path)))


def open_packed(path: Path) -> PackedRecording:
    with path.open("rb") as file:
        header = file.read(FILE_HEADER.itemsize)
        # Take the size second. If the file is growing, a header that is newer than the size
        # would claim more bytes than we found, and the file would seem to be cut short.
        size = file.seek(0, os.SEEK_END)
        recording = PackedRecording(header, str(path.absolute()), size)
        recording.life = look(file.fileno(), Moment.now())
    return recording


def _gunzipped(start: bytes) -> bytes:
    try:
        return zlib.decompressobj(16 + zlib.MAX_WBITS).decompress(start, len(MAGIC))
    except zlib.error:
        return b""


def _check(header: bytes, path: str) -> None:
    if not header.strip(b"\0"):
        raise UnreadableError(
            f"{path} is empty, so its process is missing: the disk was full, a limit was reached, "
            "or the process was killed as it began"
        )
    if _gunzipped(header).startswith(MAGIC[:3]):
        raise UnreadableError(f"{path} is compressed; unpack it first")
    if not MAGIC.startswith(header[: len(MAGIC)]):
        raise UnreadableError(
            f"{path} is not a recording; give the folder that `pyittbind run` wrote, "
            "a .itt file in it, a pack, a SEA folder, or a trace in Chrome's JSON"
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
