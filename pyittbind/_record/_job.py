"""Which job this process is a rank of."""

import contextlib
import hashlib
import os
import sys
from itertools import takewhile
from pathlib import Path, PurePath
from typing import Any, NamedTuple

from pyittbind import _lib
from pyittbind._record import _ranks

_SLURM_RANKS = ("SLURM_PROCID", "PMI_RANK", "PMIX_RANK")


class Job(NamedTuple):
    """`name` is the same for all ranks of a job. Some launchers repeat it for the next job."""

    name: str
    # This tells the job's processes apart. It has several parts if one launcher started another.
    rank: str = "0"
    size: int | None = 1
    # torchrun starts its ranks again after a failure. This names the torchrun that started us.
    agent: str | None = None
    attempt: int = 0

    def variables(self, *, append: bool, is_fresh: bool = False) -> dict[str, str]:
        """The setting that puts the job into the header of each file. See docs/format.md.

        `is_fresh` says that the folder was empty. The same job may have such a folder on each
        machine, under another name in each, and their files may be put together later.
        """
        # Commands that are typed in one shell of Slurm's have the same name, but are separate jobs.
        name = alone().name if append and self.size == 1 else self.name
        return {"PYITTBIND_JOB": f"{'c' if append else '4' if is_fresh else '8'}{name[1:]}"}


def alone() -> Job:
    return Job(os.urandom(8).hex())


def of_command() -> Job:
    """The job that a launcher, such as mpirun, has started this process for."""
    return _launched() or alone()


def of_program() -> Job:
    """The same, but it also knows the ranks that a program starts or numbers by itself."""
    launched, own = _launched(), _own_rank()
    if own is None or _number("RANK") is not None or (launched and launched.size == own[1]):
        return launched or alone()
    rank, size = own
    if launched and launched.size != 1:
        return Job(launched.name, f"{launched.rank}-{rank}", size)
    return Job(_digest([size, _origin(), os.environ.get("SLURM_JOB_ID")]), rank, size)


def _origin() -> object:
    """What the ranks that a program numbers by itself have in common, and other jobs do not."""
    address, port = map(os.environ.get, ("MASTER_ADDR", "MASTER_PORT"))
    multiprocessing = sys.modules.get("multiprocessing")
    starter = multiprocessing and multiprocessing.parent_process()
    # A script's address is often the same in every run. On one machine, its parent says more.
    is_local = address in ("localhost", "127.0.0.1", "::1")
    if is_lightning() or (address and port and not (is_local and starter)):
        return address, port
    parent = starter.pid if starter else os.getppid()
    with contextlib.suppress(OSError, IndexError):
        # Its start time tells it from an earlier process with the same pid, as in a container.
        return parent, Path(f"/proc/{parent}/stat").read_bytes().rpartition(b")")[2].split()[19]
    return parent


def _launched() -> Job | None:
    # The collector has the table of launchers, since it puts the rank into each trace.
    found = _lib.collector().pyittbind_collector_launcher()
    if not found:
        return None
    rank_variable, size_variable, *name_variables = map(os.fsdecode, takewhile(bool, found))
    rank, size = _number(rank_variable) or 0, _number(size_variable)
    parts = [size, *map(os.environ.get, name_variables)]
    if rank_variable in _SLURM_RANKS and rank == 0:
        if rank_variable == "SLURM_PROCID" and size is None and "SLURM_STEP_ID" not in os.environ:
            return None  # A batch script is not a step of its job.
        if "SLURM_PTY_PORT" in os.environ and _number("SLURM_TASK_PID") != os.getpid():
            # This is the shell of `srun --pty`, so no other rank will come. A step that such a
            # shell starts inherits the variable, though, so its ranks must still find us by name.
            size = 1
    agent = _torchrun_agent() if rank_variable == "RANK" else None
    if agent and _number("LOCAL_WORLD_SIZE") == size:
        parts.append(agent)
    return Job(_digest(parts), str(rank), size, agent, _number("TORCHELASTIC_RESTART_COUNT") or 0)


def _own_rank() -> tuple[str, int | None] | None:
    if is_lightning():
        return f"{_number('NODE_RANK')}-{_number('LOCAL_RANK')}", _number("WORLD_SIZE")
    if learnt := _ranks.learnt():
        return str(learnt[0]), learnt[1]
    # A worker of torch.multiprocessing.spawn has nothing but its index, in its Process object.
    if multiprocessing := sys.modules.get("multiprocessing"):
        process: Any = multiprocessing.current_process()
        started_by = getattr(getattr(process, "_target", None), "__module__", None)
        if started_by == "torch.multiprocessing.spawn" and len(process._args) > 1:
            return str(process._args[1]), None
    return None


def is_lightning() -> bool:
    return None not in map(_number, ("NODE_RANK", "LOCAL_RANK", "WORLD_SIZE"))


def _torchrun_agent() -> str | None:
    # Each torchrun makes a folder with a random name: FOLDER/attempt_N/LOCAL_RANK/error.json.
    folder = PurePath(os.environ.get("TORCHELASTIC_ERROR_FILE", "")).parts[:-3]
    return _digest(folder) if folder else None


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
