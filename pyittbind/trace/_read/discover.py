"""Finds the recordings that a path names, and puts them on one time axis."""

import os
from pathlib import Path

from pyittbind._errors import Error
from pyittbind.trace._read import chrome
from pyittbind.trace._read.jobs import mixed_jobs, share_ring_window
from pyittbind.trace._read.layouts import TIME_LIMIT
from pyittbind.trace._read.pack import is_pack, open_pack
from pyittbind.trace._read.pack_frames import SUFFIX
from pyittbind.trace._read.packed import UnreadableError, open_packed
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.sea import SeaRecording, is_sea_folder


def discover(path: Path) -> tuple[list[ProcessRecording], list[str]]:
    """Returns the recordings in a fixed order, and a warning for each file that was left out."""
    recordings, warnings = _open_all(path)
    recordings.sort(key=position)
    _align(recordings)
    # A pack has kept its trace's warnings, which may include this one.
    return recordings, list(dict.fromkeys(warnings + mixed_jobs(recordings)))


def reopen(locations: list[str]) -> list[ProcessRecording]:
    """Opens again the recordings that `discover` returned, from the `location` of each."""
    recordings = [one for location in locations for one in _open_all(Path(location))[0]]
    recordings.sort(key=position)
    _align(recordings)
    return recordings


def position(recording: ProcessRecording) -> tuple[bool, int | None, str, int]:
    process = recording.process
    return process.rank is None, process.rank, recording.boot, process.pid


def _open_all(path: Path) -> tuple[list[ProcessRecording], list[str]]:
    if path.is_file():
        if path.suffix == ".sea":
            file = Path(os.path.abspath(path))
            if is_sea_folder(file.parent.parent):
                return [SeaRecording(file.parent.parent, file)], []
        return _open_file(path)
    if not path.exists():
        raise Error(f"{path} does not exist; record a trace with `pyittbind run`")
    if not path.is_dir():
        raise Error(f"{path} is neither a file nor a folder")

    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    # If both formats were written, the SEA folders only repeat what the packed files hold.
    if packed := [entry for entry in entries if entry.suffix == ".itt" and entry.is_file()]:
        return _open_files(packed)
    folders = [path] if is_sea_folder(path) else list(filter(is_sea_folder, entries))
    if not folders:
        # Packs come last, since they may be snapshots of the recording beside them.
        if packs := [entry for entry in entries if entry.suffix == SUFFIX and entry.is_file()]:
            return _open_packs(path, packs)
        jsons = [one for one in entries if one.name.lower().endswith(chrome.SUFFIXES)]
        if jsons := list(filter(Path.is_file, jsons)):
            return _open_jsons(path, jsons)
        content = "holds no .itt file and no other trace" if entries else "is empty"
        raise Error(f"{path} {content}: nothing was recorded, or it is not the output folder")
    return [SeaRecording(folder) for folder in folders], []


def _open_file(path: Path) -> tuple[list[ProcessRecording], list[str]]:
    if is_pack(path):
        return open_pack(path)
    is_json = path.suffix != ".itt" and chrome.is_json(path)
    return (chrome.open_chrome(path) if is_json else [open_packed(path)]), []


def _open_jsons(folder: Path, paths: list[Path]) -> tuple[list[ProcessRecording], list[str]]:
    """Leaves out the files that would count the same events twice."""
    known = set(paths)
    copies = {one for one in paths if one.suffix == ".gz" and one.with_suffix("") in known}
    try:
        found, warnings = _open_files([one for one in paths if one not in copies])
    except Error as error:
        raise Error(f"{folder} holds no .itt file and no other trace: {error}") from None
    warnings += [f"{one} is left out, as a copy of {one.stem}" for one in sorted(copies)]
    exports = [one for one in found if isinstance(one, chrome.ChromeRecording) and one.is_export]
    if len(exports) == len(found):
        return found, warnings
    for location in dict.fromkeys(one.location for one in exports):
        warnings.append(f"{location} is left out, as an export that lies among other traces")
    return [one for one in found if one not in exports], warnings


def _open_packs(folder: Path, paths: list[Path]) -> tuple[list[ProcessRecording], list[str]]:
    recordings, warnings = _open_files(paths)
    homes: dict[tuple[str, int, str], str] = {}
    for one in recordings:
        home = homes.setdefault((one.boot, one.process.pid, one.title), one.location)
        if home != one.location:
            names = " and ".join(os.path.basename(path) for path in (home, one.location))
            raise Error(f"in {folder}, {names} hold the same process; give one of them")
    return recordings, warnings


def _open_files(paths: list[Path]) -> tuple[list[ProcessRecording], list[str]]:
    recordings: list[ProcessRecording] = []
    failures = []
    for path in paths:
        try:
            found, warnings = _open_file(path)
            recordings += found
            failures += warnings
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
