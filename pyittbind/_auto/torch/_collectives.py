"""Records each collective, from its launch until its future completes.

DDP launches its own from C++. But every collective is an operator of the library `c10d`, so a
kernel for the dispatch key BackendSelect sees them all. That key comes after those of tracing and
of fake tensors, so only real calls reach it.
"""

import atexit
import collections
import functools
import itertools
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from pyittbind._annotations._markers import marker
from pyittbind._annotations._overlapped import OverlappedTask, task_begin_overlapped
from pyittbind._auto.torch._hooks import Leave, Wanted, around, safely, torch
from pyittbind._core import _values, _waiting

# For each operator: the collective's name, and the position of the argument that gives its size.
_OPERATORS = {
    "allreduce_": ("all_reduce", 0),
    "allreduce_coalesced_": ("all_reduce", 0),
    "broadcast_": ("broadcast", 0),
    "reduce_": ("reduce", 0),
    "allgather_": ("all_gather", 1),
    "_allgather_base_": ("all_gather", 1),
    "allgather_coalesced_": ("all_gather", 1),
    "allgather_into_tensor_coalesced_": ("all_gather", 1),
    "reduce_scatter_": ("reduce_scatter", 1),
    "_reduce_scatter_base_": ("reduce_scatter", 1),
    "reduce_scatter_tensor_coalesced_": ("reduce_scatter", 1),
    "gather_": ("gather", 1),
    "scatter_": ("scatter", 0),
    "alltoall_": ("all_to_all", 1),
    "alltoall_base_": ("all_to_all", 1),
    "barrier": ("barrier", None),
    "monitored_barrier_": ("monitored_barrier", None),
}
_EXIT_WAIT_SECONDS = 1

# The kernels stay registered for as long as this lives.
_libraries: list[Any] = []
_numbers: dict[str, Iterator[int]] = collections.defaultdict(itertools.count)
_pending: set[int] = set()
# The latest collective that has no future: its work, its task, and when its launch returned.
_unwaited: list[tuple[Any, OverlappedTask, int]] = []
os.register_at_fork(after_in_child=_unwaited.clear)
os.register_at_fork(after_in_child=_pending.clear)


def install() -> None:
    if not torch.distributed.is_available():
        return
    _libraries.append(library := torch.library.Library("c10d", "IMPL"))
    key = torch._C.DispatchKey.BackendSelect
    below = torch._C._dispatch_keyset_full_after(key)
    for name, (title, sized) in _OPERATORS.items():
        if operator := getattr(torch.ops.c10d, name, None):
            names = [argument.name for argument in operator.default._schema.arguments]
            kind = _Collective(title, sized, names.index("process_group"))
            kernel = functools.partial(_run, kind, operator.default, below)
            library.impl(name, kernel, key.name, with_keyset=True)
    atexit.register(_mark_uncaught_exception)


def _mark_uncaught_exception() -> None:
    """This tells a rank that has failed from a job that was stopped with Ctrl-C."""
    error = getattr(sys, "last_value", None)
    if error is not None and _numbers and Wanted.steps and not hasattr(sys, "ps1"):
        marker(type(error).__qualname__, domain="python.exception")


def finish() -> None:
    """Lets the last callbacks run. One that came while Python finalizes would abort the process."""
    _give_up_on_wait()
    _waiting.until(lambda: not _pending, time.monotonic() + _EXIT_WAIT_SECONDS)


class _Collective:
    def __init__(self, title: str, sized: int | None, group: int) -> None:
        self._title, self._sized, self._group = title, sized, group

    def begin(self, args: tuple[Any, ...]) -> OverlappedTask:
        _give_up_on_wait()
        group = torch.distributed.ProcessGroup.unbox(args[self._group])
        task = task_begin_overlapped(self._title, domain="torch.collective")
        with torch._C.DisableTorchFunction():
            size = 0 if self._sized is None else _bytes(args[self._sized])
        name = group.group_name
        task.annotate(bytes=size, group=name, ranks=group.size(), number=next(_numbers[name]))
        if (queued_ns := _queued_ns()) is not None:
            task.annotate(queued_ns=queued_ns)
        return task


def _queued_ns() -> int | None:
    """How long this thread has waited for a processor. It tells a slow rank from a busy machine."""
    try:
        with open("/proc/thread-self/schedstat", "rb", buffering=0) as file:
            return int(file.read(128).split()[1])
    except OSError:
        return None


def _is_on_device(tensors: Any) -> bool:
    if isinstance(tensors, list):
        return any(map(_is_on_device, tensors[:1]))
    with torch._C.DisableTorchFunction():
        return not tensors.is_cpu


def _bytes(tensors: Any) -> int:
    if isinstance(tensors, list):
        return sum(map(_bytes, tensors))
    stored = tensors._values() if tensors.is_sparse else tensors
    return int(stored.numel() * stored.element_size())


def _run(kind: _Collective, operator: Any, below: Any, keys: Any, *args: Any, **named: Any) -> Any:
    task = safely(kind.begin, args) if Wanted.steps else None
    result = None
    try:
        result = operator.redispatch(keys & below, *args, **named)
        return result
    finally:
        if task is not None:
            work = result[-1] if isinstance(result, tuple) else result
            safely(_end_when_done, task, work, args[0])


@functools.cache
def _watch_waits() -> None:
    around(torch.distributed.Work, "wait", _enter_wait)


def _enter_wait(args: tuple[Any, ...], _keywords: object) -> Leave | None:
    for work, task, _ in _unwaited:
        if work is args[0]:
            _unwaited.clear()
            return lambda _error: task.end()
    return None


def _give_up_on_wait() -> None:
    """Its work must not be kept any longer, since that holds the program's tensors."""
    for _, task, launched_ns in _unwaited:
        task.annotate(only_launch=1)
        task.end(timestamp=launched_ns)
    _unwaited.clear()


def _end_when_done(task: OverlappedTask, boxed: Any, tensors: Any) -> None:
    work = None if boxed is None else torch.distributed.Work.unbox(boxed)
    try:
        future = None if work is None else work.get_future()
    except RuntimeError:  # gloo's reduce_scatter has no future, so the program's wait must tell.
        _watch_waits()
        _unwaited.append((work, task, time.monotonic_ns()))
        return
    # NCCL's future is complete as soon as the kernel has been queued.
    if future is None or future.done():
        if _is_on_device(tensors):
            task.annotate(only_launch=1)
        return _end(task, future)

    def end(done: Any) -> None:
        _end(task, done)
        _pending.discard(id(task))

    _pending.add(id(task))
    future.add_done_callback(end)


def _end(task: OverlappedTask, future: Any) -> None:
    """With gloo, a collective fails at once if a rank has gone."""
    try:
        if future is not None:
            future.value()
    except Exception as error:
        task.annotate(**_values.of_exception(error))
    task.end()
