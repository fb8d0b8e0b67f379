"""Records the wait for each batch, and the making of it in a DataLoader's worker."""

import multiprocessing
import os
import sys
from typing import Any

from pyittbind._auto import _probes
from pyittbind._auto.torch import _hooks, _optimizers
from pyittbind._auto.torch._hooks import Leave, torch
from pyittbind._auto.torch._tasks import Tasks
from pyittbind._auto.torch._thread import State, this
from pyittbind._core import _handles, _threads

_BATCHES, _STEPS = Tasks("torch.data"), Tasks("torch.step")

# In a worker: how many epochs it has begun. A persistent one numbers each epoch's batches from 0.
_epochs = 0


def install() -> None:
    loading, fetching = torch.utils.data.dataloader, torch.utils.data._utils.fetch
    _hooks.around(loading._BaseDataLoaderIter, "__next__", _wait)
    _hooks.around(loading._MultiProcessingDataLoaderIter, "_reset", _count_epoch, always=True)
    _hooks.around(loading._MultiProcessingDataLoaderIter, "_process_data", _receive)
    _hooks.around(fetching._BaseDatasetFetcher, "__init__", _begin_epoch_in_worker, always=True)
    for fetcher in (fetching._MapDatasetFetcher, fetching._IterableDatasetFetcher):
        _hooks.around(fetcher, "fetch", _make_batch)


def _batch_number(pid: int, seed: int, epoch: int, index: int) -> int:
    """Both sides can work this out, so nothing has to travel with the batch."""
    return hash((pid, seed, epoch, index)) % 2**64


def _caller() -> Any:
    return sys._getframe(4)  # Past this function, ours, `safely` and the wrapper.


def _wait(args: tuple[Any, ...], _keywords: object) -> Leave | None:
    state: State = this.state
    if _probes.is_inside_module() or not _optimizers.is_between_phases(state):
        return None
    # A new iterator of the same loader has the same sampler.
    loader, state.batch = id(getattr(args[0], "_index_sampler", None)), None
    is_first = not getattr(args[0], "_num_yielded", 1)
    state.loop.begin_data(loader, is_first)

    def leave(error: BaseException | None) -> None:
        if isinstance(error, StopIteration):
            state.loop.run_out_of_data()
        elif state.loop.phase:  # Otherwise the recording has stopped meanwhile.
            state.loop.end_data(loader)
            if state.batch is not None:
                _STEPS.depend_on(state.batch)

    return leave


def _count_epoch(args: tuple[Any, ...], _keywords: object) -> None:
    facts = vars(args[0])
    facts["_pyittbind_epochs"] = facts.get("_pyittbind_epochs", 0) + 1


def _receive(args: tuple[Any, ...], _keywords: object) -> Leave:
    facts = vars(args[0])
    unordered = None if facts.get("_in_order", True) else _caller().f_locals["idx"]

    # Older releases count the batch only within this call.
    def leave(_error: object) -> None:
        index = facts["_rcvd_idx"] - 1 if unordered is None else unordered
        if epoch := facts.get("_pyittbind_epochs"):
            this.state.batch = _batch_number(os.getpid(), facts["_base_seed"], epoch, index)

    return leave


def _begin_epoch_in_worker(_args: object, _keywords: object) -> None:
    global _epochs
    worker = torch.utils.data.get_worker_info()
    # The caller is a subclass's `__init__` or `create_fetcher`. A dataset may have a loader too.
    callers = (_caller().f_back, _caller().f_back.f_back)
    if worker and any(one and one.f_code.co_name == "_worker_loop" for one in callers):
        _epochs += 1
        _threads.set_thread_name(f"DataLoader worker {worker.id}")


def _make_batch(_args: object, _keywords: object) -> Leave | None:
    worker, parent = torch.utils.data.get_worker_info(), multiprocessing.parent_process()
    if not (worker and parent and parent.pid and _caller().f_code.co_name == "_worker_loop"):
        return None
    index = _caller().f_locals["idx"]
    number = _batch_number(parent.pid, worker.seed - worker.id, _epochs, index)
    _BATCHES.begin_shared("batch", number)
    _BATCHES.describe(_handles.string("batch"), index)
    return lambda error: _BATCHES.withdraw() if isinstance(error, StopIteration) else _BATCHES.end()
