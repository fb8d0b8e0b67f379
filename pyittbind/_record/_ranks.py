"""Tells our collector this process's rank, when the program or one of its libraries learns it.

The collector decides which source counts: see native/collector/base/rank.h.
"""

import ctypes
import functools
import os
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from pyittbind import _lib, _public
from pyittbind._attach import _binding

# A rank that the program names beats every other, as if it were of the largest possible group.
_NAMED = 2**31 - 1
_INHERITED = "PYITTBIND_RANK"


class Group(NamedTuple):
    """A process's place among others. `size` is None for a rank that the program has named."""

    rank: int
    size: int | None


# What this process has learnt by itself, by the size that was offered with it.
_groups: dict[int, Group] = {}
_tell: Callable[[int, int, Any], None] | None = None


def largest_group() -> Group | None:
    return _groups[max(_groups)] if _groups else None


def watch(collector: ctypes.CDLL) -> None:
    """Follows the sources of a rank from now on. It imports none of the libraries."""
    global _tell
    if not hasattr(collector, "pyittbind_collector_rank"):
        return
    # With the GIL kept, no other Python thread changes the environment while the collector reads it.
    _tell = _lib.load(collector._name, _lib.RANKS, keep_gil=True).pyittbind_collector_rank
    os.register_at_fork(after_in_child=_groups.clear)
    # `os.environ` calls this function for each assignment. Looking at the variables only at exit
    # would miss a worker that is killed, or that multiprocessing ends with `os._exit`.
    _call_after(os, "putenv", _variable_set)
    _public.when_imported("torch.distributed.distributed_c10d", _watch_torch)
    _public.when_imported("mpi4py.MPI", _watch_mpi)


def name(rank: int) -> None:
    if _tell is None:
        _binding.warn("set_rank() needs a later collector than that of pyittbind 0.1.0")
    _offer(rank, _NAMED)


def _offer(rank: int, size: int) -> None:
    if _tell is None:
        return
    if size > 1:
        _groups[size] = Group(rank, None if size == _NAMED else size)
    for_children = ctypes.create_string_buffer(32)
    _tell(rank, size, for_children)
    if for_children.value:
        os.environ[_INHERITED] = for_children.value.decode()


def _call_after(module: Any, function_name: str, callback: Callable[..., None]) -> None:
    function = getattr(module, function_name)

    @functools.wraps(function)
    def watched(*args: Any, **keywords: Any) -> Any:
        result = function(*args, **keywords)
        callback(*args, *keywords.values())
        return result

    watched.__module__ = module.__name__  # Pickle looks for it there.
    setattr(module, function_name, watched)


def _variable_set(variable: str | bytes, _value: object) -> None:
    if os.fsdecode(variable).endswith(("RANK", "WORLD_SIZE", "PROCID")):
        _offer(-1, 0)


def _watch_torch() -> None:
    c10d = sys.modules["torch.distributed.distributed_c10d"]

    def ask(*_: object) -> None:
        if c10d.is_initialized():
            _offer(c10d.get_rank(), c10d.get_world_size())

    # The program may have imported `init_process_group` by name already. That calls this function,
    # and looks it up each time.
    if hasattr(c10d, "_update_default_pg"):
        _call_after(c10d, "_update_default_pg", ask)
    else:
        _binding.warn("cannot learn ranks from this release of torch.distributed; use set_rank()")
    ask()


def _watch_mpi() -> None:
    mpi = sys.modules["mpi4py.MPI"]

    def ask(*_: object) -> None:
        if mpi.Is_initialized() and not mpi.Is_finalized():
            _offer(mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size())

    # Importing the module starts MPI, unless the program has chosen to do that itself.
    if not mpi.Is_initialized():
        _call_after(mpi, "Init", ask)
        _call_after(mpi, "Init_thread", ask)
    ask()
