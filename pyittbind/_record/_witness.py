"""Notes in each file of a running command that its process is still alive.

A process that hangs records nothing, and one that is killed cannot say when. `pyittbind run` waits
for its command anyway, so it can keep that time without giving the program a thread.
docs/format.md describes the field that holds it.
"""

import contextlib
import fcntl
import os
import struct
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pyittbind._record import _folders

# In the header's field `found_closed`: the bit that marks a time at which the file was still open,
# and the value for a file that its writer could not lock.
FOUND_OPEN, NEVER_LOCKED = 1 << 63, (1 << 64) - 1

_FOUND_OFFSET = 232
_HEADER = struct.Struct("<8xI4xI4xQ8xQ148x3I24xQ")
# The time between two looks is this share of the command's age, within these bounds.
_SHARE, _SHORTEST_SECONDS, _LONGEST_SECONDS = 0.02, 0.2, 1.0


class _Header(NamedTuple):
    version: int
    pid: int
    began: int
    ended: int
    parent: int
    grandparent: int
    great_grandparent: int
    found_closed: int

    @property
    def may_be_open(self) -> bool:
        is_found_closed = 0 < self.found_closed < FOUND_OPEN or self.found_closed == NEVER_LOCKED
        return self.version > 1 and not self.ended and not is_found_closed


class Witness:
    """Watches the files of this process's descendants. It never raises an OSError."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._began = time.monotonic_ns()
        self._family = {os.getpid()}
        # The files that may still be open, and those that are closed or belong to others.
        self._watched: set[Path] = set()
        self._settled: set[Path] = set()
        self._folder_times = (0, 0)

    @contextlib.contextmanager
    def watching(self, child: int) -> Iterator[None]:
        """The block must last until the child has ended, and no longer."""
        self._family.add(child)
        has_ended = threading.Event()
        # With a thread of its own, a slow folder does not hold up the signals for the command.
        thread = threading.Thread(target=self._watch, args=(has_ended,), daemon=True)
        with contextlib.suppress(RuntimeError):  # The limit on threads has been reached.
            thread.start()
        yield
        ended = time.monotonic_ns()
        has_ended.set()
        if thread.is_alive():
            thread.join()
        self._note_end(child, ended)

    def _watch(self, has_ended: threading.Event) -> None:
        pause = _SHORTEST_SECONDS
        while not has_ended.wait(pause):
            for path in self._candidates():
                with contextlib.suppress(OSError, struct.error):
                    self._look_at(path)
            age = (time.monotonic_ns() - self._began) / 1e9
            pause = min(max(age * _SHARE, _SHORTEST_SECONDS), _LONGEST_SECONDS)

    def _note_end(self, child: int, ended: int) -> None:
        """After an exec the child has several files, and only the latest was open until its end."""
        headers = {}
        for path in self._candidates():
            with contextlib.suppress(OSError, struct.error), path.open("rb", buffering=0) as file:
                if (header := _read(file.fileno())).pid == child and self._is_ours(header):
                    headers[path] = header
        latest = max(headers, key=lambda path: headers[path].began, default=None)
        if latest and headers[latest].may_be_open:
            with contextlib.suppress(OSError), latest.open("r+b", buffering=0) as file:
                _note(file.fileno(), ended)

    def _candidates(self) -> list[Path]:
        with contextlib.suppress(OSError):
            # A thousand ranks must not all list a shared folder every second. List it once more
            # after a change, since the next change may have got the same time.
            changed = self._folder.stat().st_mtime_ns
            if self._folder_times != (changed, changed):
                listed = set(_folders.files_of_host(self._folder))
                self._settled &= listed
                self._watched = set(filter(Path.is_file, listed - self._settled))
            self._folder_times = self._folder_times[1], changed
        return sorted(self._watched)

    def _is_ours(self, header: _Header) -> bool:
        pids = {header.pid, header.parent, header.grandparent, header.great_grandparent}
        return header.began >= self._began and not self._family.isdisjoint(pids)

    def _look_at(self, path: Path) -> None:
        with path.open("r+b", buffering=0) as file:
            # This fails for a file without a header, whose writer may have yet to take its lock.
            header = _read(file.fileno())
            if self._is_ours(header) and header.may_be_open:
                self._family.add(header.pid)
                now = time.monotonic_ns()
                try:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                except BlockingIOError:
                    return _note(file.fileno(), now)
        self._watched.discard(path)
        self._settled.add(path)


def _read(descriptor: int) -> _Header:
    return _Header(*_HEADER.unpack(os.pread(descriptor, _HEADER.size, 0)))


def _note(descriptor: int, alive_at: int) -> None:
    os.pwrite(descriptor, struct.pack("<Q", FOUND_OPEN | alive_at), _FOUND_OFFSET)
