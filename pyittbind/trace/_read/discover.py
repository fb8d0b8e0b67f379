"""Finds the recordings that a path names, and puts them on one time axis."""

import os
from pathlib import Path

from pyittbind._errors import Error
from pyittbind.trace._read.jobs import mixed_jobs
from pyittbind.trace._read.layouts import TIME_LIMIT
from pyittbind.trace._read.packed import UnreadableError, open_packed, share_ring_window
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.sea import SeaRecording, is_sea_folder


def discover(path: Path) -> tuple[list[ProcessRecording], list[str]]:
    """Returns the recordings in a fixed order, and a warning for each file that was left out."""
    recordings, warnings = _open_all(path)
    recordings.sort(
        key=lambda one: (one.process.rank is None, one.process.rank, one.boot, one.process.pid)
    )
    _align(recordings)
    return recordings, warnings + mixed_jobs(recordings)


def reopen(locations: list[str]) -> list[ProcessRecording]:
    """Opens again the recordings that `discover` returned, from the `location` of each."""
    recordings = [one for location in locations for one in _open_all(Path(location))[0]]
    _align(recordings)
    return recordings


def _open_all(path: Path) -> tuple[list[ProcessRecording], list[str]]:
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
    # If both formats were written, the SEA folders only repeat what the packed files hold.
    if packed := [entry for entry in entries if entry.suffix == ".itt" and entry.is_file()]:
        return _open_packed_files(packed)
    folders = [path] if is_sea_folder(path) else list(filter(is_sea_folder, entries))
    if not folders:
        content = "holds no .itt file and no SEA folder" if entries else "is empty"
        raise Error(f"{path} {content}: nothing was recorded, or it is not the output folder")
    return [SeaRecording(folder) for folder in folders], []


def _open_packed_files(paths: list[Path]) -> tuple[list[ProcessRecording], list[str]]:
    recordings: list[ProcessRecording] = []
    failures = []
    for path in paths:
        try:
            recordings.append(open_packed(path))
        except UnreadableError as error:
            failures.append(str(error))
        except FileNotFoundError:
            continue  # A running ring has just removed it, as lying before its window.
        except OSError as error:
            failures.append(f"{path} cannot be read: {error.strerror}")
    if not recordings:
        raise Error(failures[0] if failures else f"{paths[0]} has been removed")
    return recordings, failures


def _align(recordings: list[ProcessRecording]) -> None:
    """Shifts all times to the clock of the host that booted first, so that none is negative."""
    epochs: dict[str, int] = {}
    for recording in recordings:
        if recording.epoch is not None:
            epochs.setdefault(recording.boot, recording.epoch)
    earliest = min(epochs.values(), default=0)
    for recording in recordings:
        recording.offset = min(epochs.get(recording.boot, earliest) - earliest, TIME_LIMIT // 2)
    share_ring_window(recordings)
