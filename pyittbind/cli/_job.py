"""Which job of mpirun, srun or torchrun this process is a rank of."""

import hashlib
import os
import uuid
from itertools import takewhile
from pathlib import PurePath
from typing import NamedTuple

from pyittbind import _lib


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
    # The collector has the table of launchers, since it puts the rank into each trace.
    found = _lib.collector().pyittbind_collector_launcher()
    if not found:
        return alone()
    rank_variable, size_variable, *name_variables = map(os.fsdecode, takewhile(bool, found))
    rank, size = _number(rank_variable) or 0, _number(size_variable)
    parts = [size, *map(os.environ.get, name_variables)]
    agent = _torchrun_agent() if rank_variable == "RANK" else None
    if agent and _number("LOCAL_WORLD_SIZE") == size:
        parts.append(agent)
    return Job(_digest(parts), rank, size, agent, _number("TORCHELASTIC_RESTART_COUNT") or 0)


def _torchrun_agent() -> str | None:
    # Each torchrun makes a folder with a random name: FOLDER/attempt_N/LOCAL_RANK/error.json.
    folder = PurePath(os.environ.get("TORCHELASTIC_ERROR_FILE", "")).parts[:-3]
    return _digest(folder) if folder else None


def _number(variable: str) -> int | None:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else None


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:16]
