"""What each thread is doing in PyTorch."""

import os
import sys
from typing import Any

from pyittbind._auto.torch import _steps
from pyittbind._auto.torch._hooks import safely
from pyittbind._core import _threads


class State:
    def __init__(self) -> None:
        self.loop = _steps.Loop()
        # The outermost call of an optimizer's `step` that is under way.
        self.optimizer_call: Any = None
        # The number of the worker's task that made the batch which is being handed over.
        self.batch: int | None = None

    def __del__(self, is_finalizing: Any = sys.is_finalizing) -> None:
        if not is_finalizing():
            safely(self.loop.finish)


class _PerThread(_threads.unpatched._local):  # type: ignore[name-defined, misc, unused-ignore]
    def __init__(self) -> None:
        self.state = State()


this = _PerThread()


os.register_at_fork(after_in_child=lambda: this.state.loop.start_anew())
