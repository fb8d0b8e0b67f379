"""Finds the recordings that a path names, and puts them on one time axis."""

import os
from pathlib import Path

from pyittbind._errors import Error
from pyittbind.trace._layouts import TIME_LIMIT
from pyittbind.trace._packed import UnreadableError, open_packed
from pyittbind.trace._recording import Recording
from pyittbind.trace._sea import SeaRecording, is_sea_folder


def discover(path: Path) -> tuple[list[Recording], list[str]]:
    """The recordings in a fixed order, and a warning for each file that had to be left out."""
    recordings, warnings = _open_all(path)
    recordings.sort(
        key=lambda one: (one.process.rank is None, one.process.rank, one.boot, one.process.pid)
    )
    _align(recordings)
    return recordings, warnings


def _open_all(path: Path) -> tuple[list[Recording], list[str]]:
    if path.is_file():
        if path.suffix == ".sea":
            file = Path(os.path.abspath(path))
            if is_sea_folder(file.parent.parent):
                return [SeaRecording(file.parent.parent, file)], []
        return [open_packed(path)], []
    if not path.exists():
        raise Error(f"{path} does not exist; record a trace with `pyittbind run`")
    if not path.is_dir():
        raise Error(f"{path} is neither a file nor a folder")

    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    # With both sinks on, SEA folders beside packed files would only repeat them.
    if packed := [entry for entry in entries if entry.suffix == ".itt" and entry.is_file()]:
        return _open_packed_files(packed)
    folders = [path] if is_sea_folder(path) else list(filter(is_sea_folder, entries))
    if not folders:
        content = "holds no .itt file and no SEA folder" if entries else "is empty"
        raise Error(f"{path} {content}: nothing was recorded, or it is not the output folder")
    return [SeaRecording(folder) for folder in folders], []


def _open_packed_files(paths: list[Path]) -> tuple[list[Recording], list[str]]:
    recordings: list[Recording] = []
    failures = []
    for path in paths:
        try:
            recordings.append(open_packed(path))
        except UnreadableError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(f"{path} cannot be read: {error.strerror}")
    if not recordings:
        raise Error(failures[0])
    return recordings, failures


def _align(recordings: list[Recording]) -> None:
    """Uses the clock of the machine that has been up longest, so that no time turns negative."""
    epochs: dict[str, int] = {}
    for recording in recordings:
        if recording.epoch is not None:
            epochs.setdefault(recording.boot, recording.epoch)
    earliest = min(epochs.values(), default=0)
    for recording in recordings:
        recording.offset = min(epochs.get(recording.boot, earliest) - earliest, TIME_LIMIT // 2)
