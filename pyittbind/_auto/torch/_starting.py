"""Puts the hooks in place, and switches them as the recordings ask."""

import contextlib
import functools
import threading

from pyittbind._auto.torch import (
    _collectives,
    _data,
    _hooks,
    _layers,
    _optimizers,
    _profiler,
)
from pyittbind._auto.torch._hooks import Interruption, Wanted, safely
from pyittbind._auto.torch._thread import this


def follow(*, steps: bool, layers: bool, profiled: tuple[int, int] | None) -> None:
    _install()
    if not steps:
        _finish()
    _profiler.follow_operators(layers)
    _profiler.ask_for(profiled)
    _hooks.warned.clear()
    Wanted.change(steps=steps, layers=layers)


@functools.cache
def _install() -> None:
    Interruption.recover = _recover
    for source in (_layers, _optimizers, _data, _collectives):
        source.install()
    # Unlike those of `atexit`, these functions are also called in a worker of multiprocessing.
    with contextlib.suppress(RuntimeError):  # Python is exiting already.
        threading._register_atexit(_finish)  # type: ignore[attr-defined]


def _recover() -> None:
    this.state.optimizer_call = None
    this.state.loop.abandon_step()


def _finish() -> None:
    safely(this.state.loop.finish)
    _collectives.finish()
