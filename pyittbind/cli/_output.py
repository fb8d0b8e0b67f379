"""Manages the output folder of `run`, which the ranks of one job share and no other job may use.

Before its program starts, each rank creates a file, its note, in a hidden folder that is named
after the job. So recordings belong to this job only if that folder exists. A rank that finds its
own note already there knows that an earlier job had the same name. This needs no file locks,
which cluster file systems often lack.
"""

import contextlib
import os
import shutil
from pathlib import Path

from pyittbind._errors import Error
from pyittbind._record import _folders
from pyittbind.cli._job import Job

_NOTES = ".pyittbind-job-"


class _TakenError(Error):
    """The folder holds another job's recording."""


class Output:
    def __init__(self, folder: Path, job: Job) -> None:
        self.folder = folder
        self.job = job
        self._notes = folder / f"{_NOTES}{job.name}"
        self._running = self._notes / f"{job.rank}.running"
        self._done = self._notes / f"{job.rank}.done"
        self._is_new = not os.path.exists(folder)

    def join(self, *, overwrite: bool = False, append: bool = False) -> None:
        """Creates the folder if need be, and notes in it that this rank is running."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if not append:
                self._make_room(overwrite)
            self._notes.mkdir(exist_ok=True)
            self._running.touch()
            self._done.unlink(missing_ok=True)
            if self.job.agent:
                (self._notes / self.job.agent).touch()
        except FileExistsError:
            raise Error(f"cannot record into {self.folder}: it is not a folder") from None
        except OSError as error:
            raise Error(f"cannot record into {self.folder}: {error.strerror}") from None
        if not append and self._other_jobs():  # Another job began at the same moment.
            shutil.rmtree(self._notes, ignore_errors=True)
            raise self._in_use()

    def leave(self) -> int | None:
        """Notes that this rank has finished.

        The last rank to finish gets the number of ranks that have not started. The others get None.
        """
        try:
            self._running.rename(self._done)
        except FileNotFoundError:  # The program removed the folder.
            return 0
        try:
            states = [Path(name).suffix for name in os.listdir(self._notes)]
            done = states.count(".done")
            if ".running" in states:
                return None
            # Ranks that finish together all get here, but only one of them can create this file.
            (self._notes / f"{done}-{self.job.attempt}.last").touch(exist_ok=False)
        except (FileExistsError, FileNotFoundError):
            return None
        absent = max((self.job.size or 0) - done, 0)
        if not absent:
            self._tidy()
        return absent

    def _make_room(self, overwrite: bool) -> None:
        # List the recordings before looking for the notes. A rank creates its note before its
        # recording, so if there are no notes afterwards, nothing in the list belongs to this job.
        old = _folders.recordings(self.folder)
        if self._notes.exists():
            if self._was_here() and not self._is_restart():
                if not overwrite or self.job.rank or (self.job.size or 1) > 1:
                    raise _TakenError(
                        f"{self.folder} already holds a recording of rank {self.job.rank}; "
                        "choose another -o, or remove it before launching"
                    )
                _folders.remove([*old, self._notes])
        elif overwrite:
            _folders.remove([*old, *self._other_jobs()])
        elif old:
            raise _TakenError(
                f"{self.folder} already holds a recording; choose another -o, or pass --overwrite"
            )
        elif self._other_jobs():
            raise self._in_use()

    def _in_use(self) -> _TakenError:
        return _TakenError(
            f"another run is recording into {self.folder}, or was killed there; "
            "choose another -o, or pass --overwrite"
        )

    def _other_jobs(self) -> list[Path]:
        return [notes for notes in self.folder.glob(f"{_NOTES}*") if notes != self._notes]

    def _was_here(self) -> bool:
        return self._running.exists() or self._done.exists()

    def _is_restart(self) -> bool:
        agent = self.job.agent
        return bool(agent and self.job.attempt and (self._notes / agent).exists())

    def _tidy(self) -> None:
        # Keep the notes if a launcher may start more ranks, or those would refuse the folder.
        if _folders.packed_files(self.folder) and (self.job.agent or self.job.size is None):
            return
        shutil.rmtree(self._notes, ignore_errors=True)
        if self._is_new:
            with contextlib.suppress(OSError):  # This fails, as it should, unless it is empty.
                self.folder.rmdir()


def join_default(job: Job) -> Output:
    """Joins the first of pyittbind-trace, pyittbind-trace-2 and so on that has no old recording."""
    for folder in _folders.default_names():
        output = Output(folder, job)
        with contextlib.suppress(_TakenError):
            output.join()
            break
    return output
