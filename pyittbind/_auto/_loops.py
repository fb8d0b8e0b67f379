"""Tells the watcher of event loops which loops run, and through which descriptor each polls."""

import functools
import sys
from typing import Any

from pyittbind import _public
from pyittbind._attach import _binding
from pyittbind._auto import _probes, _subclasses


@functools.cache
def follow() -> None:
    _public.when_imported("asyncio.events", _hook)


def _hook() -> None:
    events: Any = sys.modules["asyncio.events"]
    if not _probes.follow_loops(events._set_running_loop, _descriptor_of):
        _binding.warn_once("blocked event loops are not seen, since asyncio has been patched")
    elif kinds := _subclasses.of(events.AbstractEventLoop):
        for loop in filter(_is_running, _subclasses.instances(kinds)):
            _probes.adopt_loop(_descriptor_of(loop))


def _is_running(loop: Any) -> bool:
    try:
        return bool(loop.is_running())
    except (AttributeError, NotImplementedError):  # It is abstract, or is still being made.
        return False


def _descriptor_of(loop: Any) -> int:
    """With None, it is that of the thread's loop, which is about to stop."""
    is_stopping = loop is None
    if is_stopping:
        loop = sys.modules["asyncio.events"]._get_running_loop()
    if hasattr(loop, "_get_backend_id") and _is_watchable("uvloop.loop"):
        return int(loop._get_backend_id())
    poller: Any = getattr(getattr(loop, "_selector", None), "_selector", None)
    if type(poller).__name__ == "epoll" and _is_watchable("select"):
        return -1 if poller.closed else int(poller.fileno())
    if not is_stopping:
        name = type(loop).__name__
        _binding.warn_once(f"a blocked {name} is not seen, since it does not poll with epoll")
    return -1


@functools.cache
def _is_watchable(module: str) -> bool:
    return module in sys.modules and _probes.watch_polls_of(sys.modules[module])
