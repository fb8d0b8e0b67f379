"""Tells our collector this process's rank, when the program or one of its libraries learns it.

The collector decides which source counts: see native/collector/base/rank.h. `run --torch` also
loads this file into programs that have no pyittbind, so it uses only the standard library.
"""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable
from typing import Any

TORCH, MPI = "torch.distributed.distributed_c10d", "mpi4py.MPI"


class RankSources:
    def __init__(self, tell_collector: Callable[[int, int, Any], object]) -> None:
        # The ranks that this process has learnt by itself, by the size of their groups.
        self.ranks: dict[int, int] = {}
        self._tell_collector = tell_collector
        os.register_at_fork(after_in_child=self.ranks.clear)

    def offer(self, rank: int, size: int) -> None:
        if size > 1:
            self.ranks[size] = rank
        for_children = ctypes.create_string_buffer(32)
        self._tell_collector(rank, size, for_children)
        if for_children.value:
            os.environ["PYITTBIND_RANK"] = for_children.value.decode()

    def watch_variables(self) -> None:
        def reread(variable: str | bytes, _value: object) -> None:
            if os.fsdecode(variable).endswith(("RANK", "WORLD_SIZE", "PROCID")):
                self.offer(-1, 0)

        # `os.environ` calls this function for each assignment. Looking at the variables only at
        # exit would miss a worker that is killed, or that multiprocessing ends with `os._exit`.
        _call_after(os, "putenv", reread)

    def watch_torch(self) -> None:
        c10d = sys.modules.get(TORCH)

        def ask(*_: object) -> None:
            if c10d and c10d.is_initialized():
                self.offer(c10d.get_rank(), c10d.get_world_size())

        # The program may have imported `init_process_group` by name already. That calls this
        # function, and looks it up each time.
        _call_after(c10d, "_update_default_pg", ask)
        _call_safely(ask)

    def watch_mpi(self) -> None:
        mpi = sys.modules[MPI]

        def ask(*_: object) -> None:
            if mpi.Is_initialized() and not mpi.Is_finalized():
                self.offer(mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size())

        # Importing the module starts MPI, unless the program has chosen to do that itself.
        _call_after(mpi, "Init", ask)
        _call_after(mpi, "Init_thread", ask)
        _call_safely(ask)


def _call_after(module: Any, function_name: str, callback: Callable[..., None]) -> None:
    function = getattr(module, function_name, None)
    if function is None:
        return

    @functools.wraps(function)
    def watched(*args: Any, **keywords: Any) -> Any:
        result = function(*args, **keywords)
        _call_safely(callback, *args)
        return result

    watched.__module__ = module.__name__  # Pickle looks for it there.
    setattr(module, function_name, watched)


def _call_safely(callback: Callable[..., None], *args: object) -> None:
    # A library that has changed, or is a mock, must not stop the program. The rank then stays
    # unknown, and a report by rank says so.
    with contextlib.suppress(Exception):
        callback(*args)
