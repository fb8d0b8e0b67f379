"""Reads what the collector recorded.

>>> from pyittbind import trace
>>> recorded = trace.open("trace")
>>> slowest = max(recorded.tasks(), key=lambda task: task.duration_ns)
"""

from pyittbind import _public

__all__ = ["Summary", "Trace", "events", "open"]


def _import_sources() -> list[object]:
    from pyittbind.trace import _summary, _trace

    return [_trace, _summary]


# `import pyittbind` imports this file, and must not bring NumPy or the reader with it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind.trace import events
    from pyittbind.trace._summary import Summary
    from pyittbind.trace._trace import Trace, open
else:
    _public.load_on_first_use(__name__, __all__, _import_sources, submodules=["events"])
del TYPE_CHECKING
