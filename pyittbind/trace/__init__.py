"""Reads what the collector recorded.

>>> from pyittbind import trace
>>> recorded = trace.open("trace")
>>> slowest = max(recorded.tasks(), key=lambda task: task.duration_ns)
"""

from pyittbind import _public

__all__ = ["Summary", "Trace", "events", "open"]
# These are for our own commands, and are not part of the public interface. See _commands.py.
_FOR_COMMANDS = [
    "CHOICES",
    "MOST_SLOWEST",
    "TASK_KEYS",
    "Top",
    "TopView",
    "UNBOUNDED_WIDTH",
    "Rules",
    "compare",
    "diff_table",
    "finding_lines",
    "has_quick_timeline",
    "is_saved_report",
    "notes",
    "read_saved_report",
    "slowest_table",
]


def _import_sources() -> list[object]:
    from pyittbind.trace import _commands, _trace

    return [_trace, _commands]


# `import pyittbind` imports this file, and must not bring NumPy or the reader with it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind.trace import events
    from pyittbind.trace._commands import CHOICES as CHOICES
    from pyittbind.trace._commands import MOST_SLOWEST as MOST_SLOWEST
    from pyittbind.trace._commands import TASK_KEYS as TASK_KEYS
    from pyittbind.trace._commands import UNBOUNDED_WIDTH as UNBOUNDED_WIDTH
    from pyittbind.trace._commands import Rules as Rules
    from pyittbind.trace._commands import Top as Top
    from pyittbind.trace._commands import TopView as TopView
    from pyittbind.trace._commands import compare as compare
    from pyittbind.trace._commands import diff_table as diff_table
    from pyittbind.trace._commands import finding_lines as finding_lines
    from pyittbind.trace._commands import has_quick_timeline as has_quick_timeline
    from pyittbind.trace._commands import is_saved_report as is_saved_report
    from pyittbind.trace._commands import notes as notes
    from pyittbind.trace._commands import read_saved_report as read_saved_report
    from pyittbind.trace._commands import slowest_table as slowest_table
    from pyittbind.trace._display.summary import Summary
    from pyittbind.trace._trace import Trace, open
else:
    _public.load_on_first_use(
        __name__, [*__all__, *_FOR_COMMANDS], _import_sources, submodules=["events"]
    )
del TYPE_CHECKING
