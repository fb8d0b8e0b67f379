"""Delivers the events of every ITT client in the process to a Python function."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._core import _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes
    from collections.abc import Iterable

    from typing_extensions import Self

    from pyittbind._annotations._domain import Domain
    from pyittbind._record._delivery import Handler


class Subscription:
    """What `subscribe()` started. It ends at `close()`, with its `with` block, or at exit."""

    def __init__(
        self, collector: ctypes.CDLL, handler: Handler, domains: list[bytes], capacity: int
    ) -> None:
        from pyittbind._record._delivery import Delivery

        self._delivery = Delivery(collector, handler, domains, capacity)

    @property
    def dropped(self) -> int:
        """How many events found the queue full, as of the latest batch."""
        return self._delivery.dropped

    def close(self) -> None:
        """Delivers what is queued, then the tasks that are still open, as unfinished ones."""
        self._delivery.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def subscribe(
    handler: Handler,
    *,
    domains: str | Domain | Iterable[str | Domain] | None = None,
    capacity: int = 1_000_000,
) -> Subscription:
    """Calls `handler` on a thread of its own with lists of `pyittbind.trace` events.

    >>> with pyittbind.subscribe(print, domains="PyTorch"):
    ...     train()

    A task arrives when it ends. `domains` are `Domain`s, names or glob patterns. The program never
    waits for the handler: once `capacity` events are queued, more are dropped and counted in
    `dropped`. Raises Error under a collector that is not ours.
    """
    import inspect

    from pyittbind._record import _clients

    if not callable(handler):
        raise _arguments.wrong_type("handler", "callable", handler)
    if inspect.iscoroutinefunction(handler):
        raise TypeError("handler must not be async: nothing would await it")
    if _arguments.unsigned(capacity, "capacity") < 1:
        raise ValueError("capacity must be at least 1")
    wanted = [domains] if isinstance(domains, (str, _handles.Switchable)) else list(domains or [])
    if domains is not None and not wanted:
        raise ValueError("domains must not be empty; None means every domain")
    names = (one.name if isinstance(one, _handles.Switchable) else one for one in wanted)
    patterns = [_arguments.encode(_arguments.text(name, "a domain")) for name in names]
    collector = _clients.invite()
    _clients.warn_of_missed_libraries(collector)
    return Subscription(collector, handler, patterns, capacity)
