"""Output folders: their default names, and the recordings that they already hold."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

DEFAULT_NAME = "pyittbind-trace"
TIMELINE = "timeline.pftrace"
# This file marks a folder that goes when a notebook's cell is run again. See _cell_folders.py.
CELL_LABEL = ".pyittbind-cell"
# Where the header of a packed file has its rank. See docs/format.md.
_RANK_FIELD = slice(20, 24)


def default_names() -> Iterator[Path]:
    """pyittbind-trace, pyittbind-trace-2, and so on."""
    yield Path(DEFAULT_NAME)
    yield from (Path(f"{DEFAULT_NAME}-{number}") for number in itertools.count(2))


def packed_files(folder: Path) -> list[Path]:
    return list(folder.glob("*.itt"))


def files_of_host(folder: Path) -> Iterator[Path]:
    """The packed files that were written on this machine."""
    host = re.sub("[^A-Za-z0-9-]", "_", os.uname().nodename)
    return folder.glob(f"{host}-*.itt")


def files_of_rank(folder: Path, rank: int) -> Iterator[Path]:
    """The packed files that this rank and its children have written on this machine."""
    for path in files_of_host(folder):
        with contextlib.suppress(OSError), path.open("rb") as file:
            if file.read(_RANK_FIELD.stop)[_RANK_FIELD] == rank.to_bytes(4, "little"):
                yield path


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
