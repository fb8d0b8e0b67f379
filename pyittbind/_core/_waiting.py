"""Waits for other threads in a way that Ctrl-C can interrupt, and that lets greenlets run."""

import math
import sys
import time
from collections.abc import Callable
from time import monotonic

from pyittbind._core import _threads

_FIRST_POLL_SECONDS = 0.0001
POLL_SECONDS = 0.005
# Most waits are shorter than this, and then none of the program's greenlets runs in their middle.
_YIELD_AFTER_SECONDS = 0.05


def until(condition: Callable[[], bool], deadline: float = math.inf) -> bool:
    """Polls `condition` until `deadline`, on the monotonic clock. Returns whether it came true."""
    start, step = monotonic(), _FIRST_POLL_SECONDS
    while not condition():
        now = monotonic()
        if now >= deadline:
            return False
        if now - start < _YIELD_AFTER_SECONDS or not _run_greenlets(step):
            _block(step)
        step = min(2 * step, POLL_SECONDS)
    return True


def _block(seconds: float) -> None:
    never_released = _threads.unpatched.allocate_lock()
    never_released.acquire()
    never_released.acquire(timeout=seconds)


def _run_greenlets(seconds: float) -> bool:
    """Runs this thread's other greenlets, since the awaited thread may be waiting for one."""
    if not _threads.is_patched(time.sleep):
        return False
    try:
        time.sleep(seconds)
    except getattr(sys.modules.get("gevent.exceptions"), "BlockingSwitchOutError", ()):
        # Signal handlers often run in gevent's event loop itself, which cannot sleep.
        return False
    return True
