"""Reads what the collector recorded.

>>> from pyittbind import trace
>>> recorded = trace.open("trace")
>>> slowest = max(recorded.tasks(), key=lambda task: task.duration_ns)
"""

from pyittbind.trace import events
from pyittbind.trace._summary import Summary
from pyittbind.trace._trace import Trace, open

__all__ = ["Summary", "Trace", "events", "open"]
