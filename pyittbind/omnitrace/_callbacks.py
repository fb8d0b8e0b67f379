"""Checks the callbacks that `configure` and `serve` are given, and turns them into routes."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from pyittbind import _arguments
from pyittbind.omnitrace import _as_tasks
from pyittbind.omnitrace._operations import Operation, Routes

Switch = Callable[[], object]
Named = Callable[[str], object]
Annotated = Callable[[str, dict[str, Any]], object]

_PLAIN_FORMS = {
    Operation.PUSH_ANNOTATED_REGION: Operation.PUSH_REGION,
    Operation.POP_ANNOTATED_REGION: Operation.POP_REGION,
    Operation.ANNOTATED_PROGRESS: Operation.PROGRESS,
}


def routes(callbacks: Sequence[Callable[..., object] | None], *, queued: bool) -> Routes:
    """`callbacks` has one for each operation. `queued` says that one thread will run them all."""
    found = [_route(operation, callbacks[operation]) for operation in Operation]
    push, pop = callbacks[Operation.PUSH_REGION], callbacks[Operation.POP_REGION]
    if push and pop and (tasks := _as_tasks.adapted(push, pop, queued=queued)):
        found[Operation.PUSH_REGION], found[Operation.POP_REGION] = (tasks.push,), (tasks.pop,)
    for annotated, plain in _PLAIN_FORMS.items():
        found[annotated] = found[annotated] or tuple(map(_without_annotations, found[plain]))
    return found


def checked_capacity(capacity: int) -> int:
    capacity = _arguments.unsigned(capacity, "capacity")
    if capacity == 0:
        raise ValueError("capacity must be at least 1")
    return capacity


def _route(
    operation: Operation, callback: Callable[..., object] | None
) -> tuple[Callable[..., object], ...]:
    if callback is None:
        return ()
    if not callable(callback):
        raise _arguments.wrong_type(operation.name.lower(), "callable or None", callback)
    if inspect.iscoroutinefunction(callback):
        raise TypeError(f"{operation.name.lower()} must not be async: nothing would await it")
    if operation == Operation.POP_REGION and _takes_no_name(callback):
        return (lambda name: callback(),)
    return (callback,)


def _signature(callback: Callable[..., object]) -> inspect.Signature:
    try:
        # A wrapper may take other arguments than the function that it wraps.
        return inspect.signature(callback, follow_wrapped=False)
    except ValueError:  # A wrapper in C, such as the accelerator's, has no signature of its own.
        return inspect.signature(callback)


def _takes_no_name(callback: Callable[..., object]) -> bool:
    """Whether it can be called with no argument, and cannot be called with one."""
    try:
        signature = _signature(callback)
        signature.bind()
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        return False
    try:
        signature.bind("name")
    except TypeError:
        return True
    return False


def _without_annotations(callback: Named) -> Annotated:
    return lambda name, annotations: callback(name)
