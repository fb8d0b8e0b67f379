"""What recording does once, when our collector has been attached."""

import os
import sys

from pyittbind._attach import _binding
from pyittbind._record import _children, _ranks


def prepare() -> None:
    if collector := _binding.own_collector():
        with _binding.lock():
            _children.note_inherited()
        _ranks.watch(collector)
        if any("multiprocessing.forkserver import main" in word for word in sys.orig_argv):
            # This is the fork server, or a worker of it that has only now imported the package.
            _children.leave_if_stopped(collector)
            os.register_at_fork(after_in_child=lambda: _children.leave_if_stopped(collector))
