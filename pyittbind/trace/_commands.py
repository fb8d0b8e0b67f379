"""What the commands in cli/ need, beyond the methods of `Trace`.

They reach these names as attributes of `pyittbind.trace`, and so do not depend on the folders
here. The names are left out of that module's `__all__`, because they may change in any release.
"""

from typing import get_args

from pyittbind.trace._analysis.diff import Metric, Presence
from pyittbind.trace._analysis.diff import Rules as Rules
from pyittbind.trace._analysis.report import SECTIONS
from pyittbind.trace._analysis.saved_report import is_saved_report as is_saved_report
from pyittbind.trace._analysis.saved_report import read_saved_report as read_saved_report
from pyittbind.trace._analysis.task_rows import FIGURES, Sort
from pyittbind.trace._analysis.task_totals import By
from pyittbind.trace._analysis.top import Top as Top
from pyittbind.trace._answers.slowest import MOST_SLOWEST as MOST_SLOWEST
from pyittbind.trace._display.answers import finding_lines as finding_lines
from pyittbind.trace._display.answers import slowest_table as slowest_table
from pyittbind.trace._display.diff import compare as compare
from pyittbind.trace._display.diff import diff_table as diff_table
from pyittbind.trace._display.summary import notes as notes
from pyittbind.trace._display.tables import UNBOUNDED_WIDTH as UNBOUNDED_WIDTH
from pyittbind.trace._display.top import TopView as TopView
from pyittbind.trace._export import work
from pyittbind.trace._export.formats import FORMATS
from pyittbind.trace._trace import Trace

# The values that each of these options accepts.
CHOICES: dict[str, tuple[str, ...]] = {
    "by": get_args(By),
    "sort": get_args(Sort),
    "metric": get_args(Metric),
    "fail on": get_args(Presence),
    "section": (
        *("tasks", "imbalance"),
        *(section.key for section in SECTIONS),
        *("open_tasks", "cuts", "processes"),
    ),
    "export format": tuple(FORMATS),
}
# The keys that every row of a report's tasks has.
TASK_KEYS = ("kind", "domain", "name", *FIGURES)


def has_quick_timeline(trace: Trace) -> bool:
    return work.is_quick(trace._source)
