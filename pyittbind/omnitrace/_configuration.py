"""Python functions as the callbacks of every omnitrace user library in the process."""

import weakref

from pyittbind.omnitrace import _callbacks, _layers
from pyittbind.omnitrace._callbacks import Annotated, Named, Switch
from pyittbind.omnitrace._queue import Queue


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
    start_trace: Switch | None = None,
    stop_trace: Switch | None = None,
    start_thread_trace: Switch | None = None,
    stop_thread_trace: Switch | None = None,
    push_region: Named | None = None,
    pop_region: Named | Switch | None = None,
    *,
    progress: Named | None = None,
    push_annotated_region: Annotated | None = None,
    pop_annotated_region: Annotated | None = None,
    annotated_progress: Annotated | None = None,
    chain: bool = False,
    queued: bool = False,
    capacity: int = 1_000_000,
) -> Configuration:
    """Sets the callbacks of our user libraries, and of AMD's that are loaded.

    A region's callback gets the name, and an annotated one a dict as well. Without its own
    callback, an annotated call goes to the plain one. `pop_region` may take no argument, so
    `task_begin` and `task_end` can be the two callbacks.

    With `chain`, each call also goes on to what served it before. With `queued`, callers never
    wait for the GIL: a Python thread runs the callbacks, with up to `capacity` calls waiting.
    """
    callbacks = (
        *(start_trace, stop_trace, start_thread_trace, stop_thread_trace),
        *(push_region, pop_region, progress),
        *(push_annotated_region, pop_annotated_region, annotated_progress),
    )
    routes = _callbacks.routes(callbacks, queued=queued)
    capacity = _callbacks.checked_capacity(capacity)
    layer = _layers.Layer(routes, chain, Queue(routes, capacity) if queued else None)
    _layers.add(layer)
    return Configuration(layer)
