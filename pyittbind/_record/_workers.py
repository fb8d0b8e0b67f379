"""Finds the child processes that a recording cannot follow, and words the warnings about them.

A process gets its recordings when it starts. So a worker that is older than a recording is missing
from it, and one that outlives a recording goes on adding to it.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

# These serve multiprocessing and joblib, and run none of the program's work.
_HELPERS = b".resource_tracker import main"
_FORK_SERVER = b"multiprocessing.forkserver import main"
_POOLS = (b"multiprocessing", b"loky")
_LIBRARIES = ("/libpyittbind-", "/pyittbind/_speedups.")
_PIDS_NAMED = 5


class Worker(NamedTuple):
    pid: int
    # The folders of the packed files that it is writing.
    folders: set[str]
    # A fork server only starts other processes.
    is_fork_server: bool


def running() -> list[Worker]:
    """The descendants that may annotate at any time, except for other ranks."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:  # There is no child, so the slow search is needless.
        return []
    children: dict[int, list[int]] = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):
            parent = (process / "stat").read_bytes().rpartition(b")")[2].split()[1]
            children.setdefault(int(parent), []).append(int(process.name))
    return list(_below(os.getpid(), children))


def _below(parent: int, children: dict[int, list[int]]) -> Iterator[Worker]:
    own_rank = b"LOCAL_RANK=" + os.environb.get(b"LOCAL_RANK", b"")
    for pid in children.pop(parent, []):
        process = Path("/proc", str(pid))
        try:
            variables = (process / "environ").read_bytes().split(b"\0")
            command = (process / "cmdline").read_bytes()
            maps = os.fsdecode((process / "maps").read_bytes())
            is_python = (process / "exe").samefile("/proc/self/exe")
        except OSError:  # It has ended.
            continue
        # Lightning's first rank starts the others, and each of them calls `record()` itself.
        ranks = {variable for variable in variables if variable.startswith(b"LOCAL_RANK=")}
        if "LOCAL_RANK" in os.environ and ranks - {own_rank}:
            continue
        has_forked = command == Path("/proc/self/cmdline").read_bytes()
        is_in_pool = is_python and (has_forked or any(pool in command for pool in _POOLS))
        has_library = any(library in maps for library in _LIBRARIES)
        if (is_in_pool or has_library) and _HELPERS not in command:
            files = (line[line.find("/") :] for line in maps.split("\n") if line.endswith(".itt"))
            is_fork_server = _FORK_SERVER in command and parent == os.getpid()
            yield Worker(pid, set(map(os.path.dirname, files)), is_fork_server)
        yield from _below(pid, children)


def too_early(folder: Path, workers: list[Worker]) -> str | None:
    """The warning for a recording that starts while these workers run."""
    real = os.path.realpath(folder)
    if missing := [worker.pid for worker in workers if real not in worker.folders]:
        return (
            f"child processes that started before the recording into {folder} are missing from it "
            f"({_listed(missing)}); start workers inside the recording, or use `pyittbind run`"
        )
    return None


def too_late(folder: Path, earlier: list[Worker]) -> str | None:
    """The warning for a recording that stops now. The `earlier` workers ran when it started."""
    real, old = os.path.realpath(folder), {worker.pid for worker in earlier}
    if staying := [
        worker.pid
        for worker in running()
        if real in worker.folders or not (worker.is_fork_server or worker.pid in old)
    ]:
        return (
            f"child processes outlived the recording into {folder}, so it may also hold their "
            f"later work ({_listed(staying)})"
        )
    return None


def keeping_ring(workers: list[Worker]) -> str | None:
    """The warning for a ring that is changed while these workers run."""
    pids = [worker.pid for worker in workers]
    message = f"set_ring() does not reach child processes that are running ({_listed(pids)})"
    return message if pids else None


def _listed(pids: list[int]) -> str:
    more = f" and {len(pids) - _PIDS_NAMED} more" if len(pids) > _PIDS_NAMED else ""
    return f"pid {', '.join(map(str, sorted(pids)[:_PIDS_NAMED]))}{more}"
