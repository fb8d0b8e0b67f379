"""Says what every process and thread of a trace is doing, as often as it is asked."""

import functools
import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyittbind._errors import Error
from pyittbind.trace._analysis.doing import Doing
from pyittbind.trace._read.discover import discover, position
from pyittbind.trace._read.following import FollowedFile
from pyittbind.trace._read.life import Moment
from pyittbind.trace._read.packed import PackedRecording
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace._read.source import joined_warnings

# Reading a file for the first time is worth a thread from this size on.
_LARGE_FILE = 16 << 20
_MOST_THREADS = 16


class Top:
    """Follows packed files, and reads any other recording once."""

    def __init__(self, list_files: Callable[["Top"], Iterable[Path]]) -> None:
        self._list_files = list_files
        self._followed: dict[Path, tuple[FollowedFile, Doing]] = {}
        self._fixed: list[Doing] = []
        self._skipped: list[str] = []

    @classmethod
    def of_recordings(cls, recordings: list[ProcessRecording], skipped: list[str]) -> "Top":
        paths = [Path(one.location) for one in recordings if isinstance(one, PackedRecording)]
        top = cls(lambda _: paths)
        top._read_once([one for one in recordings if not isinstance(one, PackedRecording)], skipped)
        return top

    @classmethod
    def of_path(cls, path: Path) -> "Top":
        """Also follows the files that appear in a folder later."""
        return cls(functools.partial(cls._files_at, path=path))

    def _files_at(self, path: Path) -> list[Path]:
        if path.is_dir():
            names = [name for name in os.listdir(path) if not name.startswith(".")]
            files = [path / name for name in names if name.endswith(".itt")]
            files = [file for file in files if file in self._followed or file.is_file()]
            if files or not names:
                self._fixed, self._skipped = [], [] if files else [f"{path} is empty so far"]
                return files
        if self._fixed:
            return []
        recordings, skipped = discover(path)
        if isinstance(recordings[0], PackedRecording):
            return [Path(one.location) for one in recordings]
        self._read_once(recordings, skipped)
        return []

    def _read_once(self, recordings: list[ProcessRecording], skipped: list[str]) -> None:
        self._skipped = skipped
        for recording in recordings:
            self._fixed.append(doing := Doing(recording))
            doing.read(Scan(recording).batches())

    def look(self) -> dict[str, Any]:
        """Returns what `pyittbind top --format json` prints."""
        paths, moment, failures = list(self._list_files(self)), Moment.now(), []
        known, self._followed = self._followed, {}
        first_reads = []
        for path in paths:
            try:
                if not self._goes_on(known.get(path), moment):
                    file = FollowedFile(path)
                    if not file.renew(moment):
                        continue
                    known[path] = file, Doing(file.recording)
                    first_reads.append(known[path])
                self._followed[path] = known[path]
            except FileNotFoundError:
                continue  # A ring or a new recording has just removed it.
            except OSError as error:
                failures.append(f"{path} cannot be read: {error.strerror}")
            except Error as error:
                failures.append(str(error))
        try:
            _read_new_files(first_reads)
        except BaseException:
            self._followed = {}  # Their scans have stopped halfway.
            raise

        every = [*self._fixed, *(doing for _, doing in self._followed.values())]
        every.sort(key=lambda doing: position(doing.recording))
        rows = [doing.rows() for doing in every]
        warnings = joined_warnings([doing.recording for doing in every])
        return {
            "threads": [thread for _, threads in rows for thread in threads],
            "processes": [process for process, _ in rows],
            "warnings": self._skipped + sorted(failures) + warnings,
        }

    @staticmethod
    def _goes_on(known: tuple[FollowedFile, Doing] | None, moment: Moment) -> bool:
        """Reads what a file has gained. Returns False if it must be read from its start."""
        if known is None:
            return False
        file, doing = known
        if file.was_overtaken or not file.renew(moment):
            return False
        if not file.is_settled:
            doing.read(file.news())
        return not file.was_overtaken


def _read_new_files(files: list[tuple[FollowedFile, Doing]]) -> None:
    is_abandoned = threading.Event()

    def batches(file: FollowedFile) -> Iterator[Batch]:
        for batch in file.news():
            yield batch
            if is_abandoned.is_set():
                return

    # The native reader does nearly all the work on a large file, and lets go of the GIL.
    with ThreadPoolExecutor(min(len(os.sched_getaffinity(0)), _MOST_THREADS)) as threads:
        try:
            large = [
                threads.submit(doing.read, batches(file))
                for file, doing in files
                if file.recording.size >= _LARGE_FILE
            ]
            for file, doing in files:
                if file.recording.size < _LARGE_FILE:
                    doing.read(file.news())
            for reading in large:
                reading.result()
        finally:
            is_abandoned.set()
            threads.shutdown(cancel_futures=True)
