"""What recording does once, when our collector has been attached."""

import os
import sys

from pyittbind._attach import _binding
from pyittbind._auto import _functions, _options
from pyittbind._record import _children, _ranks


def prepare() -> None:
    if collector := _binding.own_collector():
        with _binding.lock():
            is_first = not _children.inherited
            _children.note_inherited()
        _ranks.watch(collector)
        _functions.notice_collector()
        if any("multiprocessing.forkserver import main" in word for word in sys.orig_argv):
            # This is the fork server, or a worker of it that has only now imported the package.
            _children.leave_if_stopped(collector)
            os.register_at_fork(after_in_child=lambda: _children.leave_if_stopped(collector))
        if is_first and any(map(_options.asks_for_python, _children.inherited.values())):
            from pyittbind._auto import _sources

            _sources.follow(_children.inherited.values())
