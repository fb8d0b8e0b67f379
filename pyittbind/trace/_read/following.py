"""Follows a packed file as it grows. native/reader/followed_file.cpp says what its batches hold."""

import os
from collections.abc import Iterator
from pathlib import Path

from pyittbind._lib import ScanOptions
from pyittbind.trace._read.layouts import FILE_HEADER
from pyittbind.trace._read.library import library
from pyittbind.trace._read.life import Moment, look
from pyittbind.trace._read.packed import PackedRecording, open_packed
from pyittbind.trace._read.scan import Batch, Scan


class _FollowedRecording(PackedRecording):
    def _open(self, options: ScanOptions) -> int | None:
        path = os.fsencode(self.process.path)
        scan: int | None = library().pyittbind_reader_follow_packed(options, path)
        return scan

    def renew_header(self, header: bytes) -> None:
        """A process may learn its rank, get a warning or drop events at any time."""
        if not self._agrees_with(header, "rank", "dropped", "notes"):
            renewed = open_packed(Path(self.process.path))
            self.process, self._header = renewed.process, header
            self._warnings = dict.fromkeys(renewed.warnings())


class FollowedFile:
    def __init__(self, path: Path) -> None:
        self.recording = _FollowedRecording(*open_packed(path)._arguments())
        self._scan = Scan(self.recording)
        self._facts: os.stat_result | None = None
        # Whether the process had stopped before the last round, and the file has not changed since.
        self.is_settled = False

    @property
    def was_overtaken(self) -> bool:
        """Whether a ring has overwritten records that we had not read."""
        return bool(self._scan.status.overtaken)

    def renew(self, moment: Moment) -> bool:
        """Looks at the header and the lock. Returns False if another file has taken its place."""
        recording, old = self.recording, self._facts
        with open(recording.process.path, "rb", buffering=0) as file:
            header, new = file.read(FILE_HEADER.itemsize), os.fstat(file.fileno())
            if not recording.is_same_file(header):
                return False
            if old and (old.st_ino != new.st_ino or old.st_size > new.st_size):
                return False
            life_before, recording.life = recording.life, look(file.fileno(), moment)
        has_changed = not old or (old.st_size, old.st_mtime_ns) != (new.st_size, new.st_mtime_ns)
        had_stopped = life_before.state in ("ended", "killed") and not life_before.may_be_alive
        self.is_settled = had_stopped and not has_changed
        self._facts, recording.size = new, new.st_size
        recording.renew_header(header)
        return True

    def news(self) -> Iterator[Batch]:
        """Reads what the file has gained. The last batch has the open tasks and samples."""
        life = self.recording.life
        library().pyittbind_reader_set_life(self._scan.handle, life.until, life.evidence)
        return self._scan.batches()
