"""Which job of mpirun, srun or torchrun this process is a rank of."""

import hashlib
import os
import uuid
from pathlib import PurePath
from typing import NamedTuple

# Innermost launcher first: the variables with the rank, the number of ranks, and the job's name.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", ("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT")),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", ("PMIX_NAMESPACE",)),
    ("PMIX_RANK", "SLURM_STEP_NUM_TASKS", ("PMIX_NAMESPACE",)),
    ("PMI_RANK", "PMI_SIZE", ("SLURM_JOB_ID", "SLURM_STEP_ID")),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", ("SLURM_JOB_ID", "SLURM_STEP_ID")),
)


class Job(NamedTuple):
    """`name` is the same for all ranks of a job. Some launchers repeat it for the next job."""

    name: str
    rank: int = 0
    size: int | None = 1
    # torchrun starts its ranks again after a failure. This names the torchrun that started us.
    agent: str | None = None
    attempt: int = 0


def alone() -> Job:
    return Job(uuid.uuid4().hex[:16])


def current() -> Job:
    for rank_variable, size_variable, name_variables in _LAUNCHERS:
        rank = _number(rank_variable)
        if rank is None:
            continue
        size = _number(size_variable)
        parts = [size, *map(os.environ.get, name_variables)]
        agent = _torchrun_agent() if rank_variable == "RANK" else None
        if agent and _number("LOCAL_WORLD_SIZE") == size:
            parts.append(agent)
        return Job(_digest(parts), rank, size, agent, _number("TORCHELASTIC_RESTART_COUNT") or 0)
    return alone()


def _torchrun_agent() -> str | None:
    # Each torchrun makes a folder with a random name: FOLDER/attempt_N/LOCAL_RANK/error.json.
    folder = PurePath(os.environ.get("TORCHELASTIC_ERROR_FILE", "")).parts[:-3]
    return _digest(folder) if folder else None


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
