"""Output folders: their default names, and the recordings that they already hold."""

import contextlib
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from pyittbind._errors import Error

DEFAULT_NAME = "pyittbind-trace"
TIMELINE = "timeline.pftrace"


def default_names() -> Iterator[Path]:
    """pyittbind-trace, pyittbind-trace-2, and so on."""
    yield Path(DEFAULT_NAME)
    yield from (Path(f"{DEFAULT_NAME}-{number}") for number in itertools.count(2))


def packed_files(folder: Path) -> list[Path]:
    return list(folder.glob("*.itt"))


def recordings(folder: Path) -> list[Path]:
    """What a recording has left in the folder. Anything else there is the user's."""
    sea_folders = [file.parent for file in folder.glob("*-[0-9]*/process.dct")]
    return [*packed_files(folder), *folder.glob(TIMELINE), *sea_folders]


def remove(paths: Iterable[Path]) -> None:
    # A missing file is no error, since other ranks of the job may be removing the same ones.
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _new_folder() -> Path:
    names = default_names()
    while True:
        folder = next(names).absolute()
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            return folder


def prepare(output: str | os.PathLike[str] | None, *, overwrite: bool, append: bool) -> Path:
    """Makes the folder that `record()` is to write into, and returns its absolute path."""
    folder = _new_folder() if output is None else Path(output).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        old = [] if append else recordings(folder)
        if overwrite:
            remove(old)
    except FileExistsError:
        raise Error(f"cannot record into {folder}: it is not a folder") from None
    except OSError as error:
        raise Error(f"cannot record into {folder}: {error.strerror}") from None
    if old and not overwrite:
        raise Error(
            f"{folder} already holds a recording; choose another folder, "
            "or pass overwrite=True or append=True"
        )
    return folder
