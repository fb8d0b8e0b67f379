"""Python functions as the callbacks of every omnitrace user library in the process."""

import inspect
import weakref
from collections.abc import Callable
from typing import Any

from pyittbind import _arguments
from pyittbind.omnitrace import _layers
from pyittbind.omnitrace._operations import Operation, Routes
from pyittbind.omnitrace._queue import Queue

_Switch = Callable[[], object]
_Named = Callable[[str], object]
_Annotated = Callable[[str, dict[str, Any]], object]

_PLAIN_FORMS = {
    Operation.PUSH_ANNOTATED_REGION: Operation.PUSH_REGION,
    Operation.POP_ANNOTATED_REGION: Operation.POP_REGION,
    Operation.ANNOTATED_PROGRESS: Operation.PROGRESS,
}


class Configuration:
    """The result of `configure`. Its callbacks stay set until `close()`, even if it is dropped."""

    def __init__(self, layer: _layers.Layer) -> None:
        self._layer = layer
        weakref.finalize(self, setattr, layer, "permanent", True).atexit = False

    @property
    def dropped(self) -> int:
        """How many calls found the queue full."""
        return self._layer.queue.dropped if self._layer.queue else 0

    def close(self) -> None:
        """Restores the earlier callbacks, and delivers what is queued. Later calls do nothing."""
        _layers.remove(self._layer)
        if self._layer.queue:
            self._layer.queue.close()

    def __enter__(self) -> "Configuration":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def configure(
    start_trace: _Switch | None = None,
    stop_trace: _Switch | None = None,
    start_thread_trace: _Switch | None = None,
    stop_thread_trace: _Switch | None = None,
    push_region: _Named | None = None,
    pop_region: _Named | None = None,
    *,
    progress: _Named | None = None,
    push_annotated_region: _Annotated | None = None,
    pop_annotated_region: _Annotated | None = None,
    annotated_progress: _Annotated | None = None,
    chain: bool = False,
    queued: bool = False,
    capacity: int = 1_000_000,
) -> Configuration:
    """Sets the callbacks of our user libraries, and of AMD's that are loaded.

    A region's callback gets the name, and an annotated one a dict as well. Without its own
    callback, an annotated call goes to the plain one.

    With `chain`, each call also goes on to what served it before. With `queued`, callers never
    wait for the GIL: a Python thread runs the callbacks, with up to `capacity` calls waiting.
    """
    routes = _routes(
        start_trace,
        stop_trace,
        start_thread_trace,
        stop_thread_trace,
        push_region,
        pop_region,
        progress,
        push_annotated_region,
        pop_annotated_region,
        annotated_progress,
    )
    capacity = _arguments.unsigned(capacity, "capacity")
    if capacity == 0:
        raise ValueError("capacity must be at least 1")
    layer = _layers.Layer(routes, chain, Queue(routes, capacity) if queued else None)
    _layers.add(layer)
    return Configuration(layer)


def _routes(*callbacks: Callable[..., object] | None) -> Routes:
    routes = [_route(operation, callbacks[operation]) for operation in Operation]
    for annotated, plain in _PLAIN_FORMS.items():
        routes[annotated] = routes[annotated] or tuple(map(_without_annotations, routes[plain]))
    return routes


def _route(
    operation: Operation, callback: Callable[..., object] | None
) -> tuple[Callable[..., object], ...]:
    if callback is None:
        return ()
    if not callable(callback):
        raise _arguments.wrong_type(operation.name.lower(), "callable or None", callback)
    if inspect.iscoroutinefunction(callback):
        raise TypeError(f"{operation.name.lower()} must not be async: nothing would await it")
    return (callback,)


def _without_annotations(callback: _Named) -> _Annotated:
    return lambda name, annotations: callback(name)
