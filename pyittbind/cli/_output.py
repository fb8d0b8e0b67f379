"""The output folder of `run`: shared by the ranks of one job, and by nothing else.

Each rank notes itself in a hidden folder named after its job, before its program starts. So a
recording belongs to this job only if that folder is there, and a rank that finds its own note has
met an earlier job of the same name. Cluster file systems often lack locks, and none is needed.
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
        """Takes this rank's place in the folder."""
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
        if not append and self._other_jobs():  # Two began at the same moment.
            shutil.rmtree(self._notes, ignore_errors=True)
            raise self._in_use()

    def leave(self) -> int | None:
        """Returns how many ranks never came, to the last rank that leaves; None to the others."""
        try:
            self._running.rename(self._done)
        except FileNotFoundError:  # The program removed the folder.
            return 0
        try:
            states = [Path(name).suffix for name in os.listdir(self._notes)]
            done = states.count(".done")
            if ".running" in states:
                return None
            # Ranks that leave together all get this far.
            (self._notes / f"{done}-{self.job.attempt}.last").touch(exist_ok=False)
        except (FileExistsError, FileNotFoundError):
            return None
        absent = max((self.job.size or 0) - done, 0)
        if not absent:
            self._tidy()
        return absent

    def _make_room(self, overwrite: bool) -> None:
        # Listed first: a rank of this job makes its notes before its files, so none is in here
        # unless the notes are there by the next line.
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
        # A launcher may yet start more ranks, which need the notes to know the recording as theirs.
        if _folders.packed_files(self.folder) and (self.job.agent or self.job.size is None):
            return
        shutil.rmtree(self._notes, ignore_errors=True)
        if self._is_new:
            with contextlib.suppress(OSError):  # It is not empty.
                self.folder.rmdir()


def join_default(job: Job) -> Output:
    """Joins the first of pyittbind-trace, pyittbind-trace-2 and so on that has no old recording."""
    for folder in _folders.default_names():
        output = Output(folder, job)
        with contextlib.suppress(_TakenError):
            output.join()
            break
    return output
