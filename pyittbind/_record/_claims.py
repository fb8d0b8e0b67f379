"""Claims an output folder, which the ranks of one job share and no other job may use.

Before it records, each rank creates a file, its note, in a hidden folder that is named after the
job. So recordings belong to this job only if that folder exists. A rank that finds its own note
already there knows that an earlier job had the same name. This needs no file locks, which cluster
file systems often lack.

A program may overwrite its own recording, and its ranks do not do that at the same moment. Each
recording is then a round, counted from 0. A note is named RANK.ROUND.running or RANK.ROUND.done.
"""

import contextlib
import os
import shutil
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from pyittbind._errors import Error
from pyittbind._record import _folders
from pyittbind._record._job import Job

_NOTES = ".pyittbind-job-"
_TRIES = 8


class TakenError(Error):
    """The folder holds another job's recording."""


class _Note(NamedTuple):
    rank: str
    round: int
    is_done: bool


class Claim:
    """The claim of `pyittbind run`."""

    _ADVICE = "choose another -o, or pass --overwrite"

    def __init__(self, folder: Path, job: Job) -> None:
        self.folder = folder
        self.job = job
        self._notes = folder / f"{_NOTES}{job.name}"
        self._round = 0
        self._removes_empty_folder = not os.path.exists(folder)

    def join(self, *, overwrite: bool = False, append: bool = False) -> None:
        """Creates the folder if need be, and notes in it that this rank is running."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            for _ in range(_TRIES):
                self._round = max(self._own_rounds(), default=0)
                if not append:
                    self._make_room(overwrite)
                self._write_note()
                if append or not self._rivals():
                    # If a notebook's cell had the folder, that cell may no longer remove it.
                    with contextlib.suppress(OSError):
                        (self.folder / _folders.CELL_LABEL).unlink()
                    return
                # Another job began at the same moment. Both step back for a random time, and the
                # first to return gets the folder.
                shutil.rmtree(self._notes, ignore_errors=True)
                time.sleep(os.urandom(1)[0] / 2000)
                overwrite = False
        except FileExistsError:
            raise Error(f"cannot record into {self.folder}: it is not a folder") from None
        except OSError as error:
            raise Error(f"cannot record into {self.folder}: {error.strerror}") from None
        raise self._in_use()

    def leave(self) -> int | None:
        """Notes that this rank has finished.

        The last rank to finish gets the number of ranks that have not started. The others get None.
        """
        try:
            self._note("running").rename(self._note("done"))
        except FileNotFoundError:  # The program removed the folder.
            return 0
        notes = _read(self._notes)
        latest = max((note.round for note in notes), default=0)
        states = [note.is_done for note in notes if note.round == latest]
        if not all(states):
            return None
        try:
            # Ranks that finish together all get here, but only one of them can create this file.
            (self._notes / f"{len(states)}.last").touch(exist_ok=False)
        except (FileExistsError, FileNotFoundError):
            return None
        absent = max((self.job.size or 0) - len(states), 0)
        if not absent:
            self._tidy()
        return absent

    @property
    def running_note(self) -> Path:
        """The file that exists from `join` until `leave`."""
        return self._note("running")

    def _note(self, state: str) -> Path:
        return self._notes / f"{self.job.rank}.{self._round}.{state}"

    def _write_note(self) -> None:
        self._notes.mkdir(exist_ok=True)
        self._note("running").touch()
        # With this rank running again, whoever finished last is no longer the last.
        _folders.remove([self._note("done"), *self._notes.glob("*.last")])
        if self.job.agent:
            (self._notes / self.job.agent).touch()

    def _make_room(self, overwrite: bool) -> None:
        # List the recordings before looking for the notes. A rank creates its note before its
        # recording, so if there are no notes afterwards, nothing in the list belongs to this job.
        old = _folders.recordings(self.folder)
        if self._notes.exists():
            if self._own_rounds() and not self._is_restart():
                self._come_back(old, overwrite)
        elif overwrite:
            _folders.remove([*old, *self._other_jobs()])
        elif old:
            raise self._taken()
        elif self._rivals():
            raise self._in_use()

    def _come_back(self, old: list[Path], overwrite: bool) -> None:
        """Makes room for a rank whose note is there already."""
        # This is probably another job of the same name. Its ranks would delete each other's files.
        if not overwrite or self.job.rank != "0" or (self.job.size or 1) > 1:
            raise TakenError(
                f"{self.folder} already holds a recording of rank {self.job.rank}; "
                "choose another -o, or remove it before launching"
            )
        _folders.remove([*old, self._notes])

    def _taken(self) -> TakenError:
        return TakenError(f"{self.folder} already holds a recording; {self._ADVICE}")

    def _in_use(self) -> TakenError:
        return TakenError(
            f"another run is recording into {self.folder}, or was killed there; {self._ADVICE}"
        )

    def _other_jobs(self) -> list[Path]:
        return [notes for notes in self.folder.glob(f"{_NOTES}*") if notes != self._notes]

    def _rivals(self) -> list[Path]:
        """The notes of the other jobs that have not finished."""
        return [job for job in self._other_jobs() if {n.is_done for n in _read(job)} != {True}]

    def _own_rounds(self) -> list[int]:
        return [note.round for note in _read(self._notes) if note.rank == self.job.rank]

    def _is_restart(self) -> bool:
        agent = self.job.agent
        return bool(agent and self.job.attempt and (self._notes / agent).exists())

    def _tidy(self) -> None:
        # Keep the notes if a launcher may start more ranks, or those would refuse the folder.
        if _folders.packed_files(self.folder) and (self.job.agent or self.job.size is None):
            return
        shutil.rmtree(self._notes, ignore_errors=True)
        if self._removes_empty_folder:
            with contextlib.suppress(OSError):  # This fails, as it should, unless it is empty.
                self.folder.rmdir()


class ProgramClaim(Claim):
    """The claim of `record()`, which one process may make many times."""

    _ADVICE = "choose another folder, or pass overwrite=True or append=True"

    def __init__(self, folder: Path, job: Job, *, was_here: bool = False) -> None:
        super().__init__(folder, job)
        self._removes_empty_folder = False
        self._was_here = was_here

    def _write_note(self) -> None:
        # A full or read-only disk must not stop the program. The collector will give the warning.
        with contextlib.suppress(OSError):
            super()._write_note()

    def _come_back(self, old: list[Path], overwrite: bool) -> None:
        if overwrite:
            self._round += 1
            # Only the first rank to begin a round deletes, so the others' new files are safe.
            if all(note.round < self._round for note in _read(self._notes)):
                _folders.remove(old)
            elif self.job.rank.isdecimal():
                # A slow rank may have written its last round after the others deleted that.
                _folders.remove(_folders.files_of_rank(self.folder, int(self.job.rank)))
        elif old:
            raise self._taken()
        elif self._note("running").exists():
            raise self._in_use()

    def _is_restart(self) -> bool:
        return not self._was_here and super()._is_restart()


def _read(notes: Path) -> list[_Note]:
    try:
        names = [name.split(".") for name in os.listdir(notes)]
    except OSError:
        return []
    return [
        _Note(parts[0], int(parts[1]), parts[2] == "done")
        for parts in names
        if len(parts) == 3 and parts[1].isdecimal()
    ]


def join_first_free(claims: Iterable[Claim]) -> Claim:
    """Joins the first of the folders that has no old recording."""
    for claim in claims:
        with contextlib.suppress(TakenError):
            claim.join()
            break
    return claim
