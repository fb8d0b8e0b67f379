"""What the commands in cli/ need, beyond the methods of `Trace`.

They reach these names as attributes of `pyittbind.trace`, and so do not depend on the folders
here. The names are left out of that module's `__all__`, because they may change in any release.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import get_args

from pyittbind._errors import Error
from pyittbind.trace._analysis.diff import Metric
from pyittbind.trace._analysis.diff import compare as compare
from pyittbind.trace._analysis.task_rows import FIGURES, Sort, figure_of
from pyittbind.trace._analysis.task_totals import By
from pyittbind.trace._display.diff import diff_table as diff_table
from pyittbind.trace._display.summary import notes as notes
from pyittbind.trace._display.tables import UNBOUNDED_WIDTH as UNBOUNDED_WIDTH
from pyittbind.trace._export import work
from pyittbind.trace._export.formats import FORMATS
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._kinds.registry import SECTIONS
from pyittbind.trace._read.selection import Selection, condition
from pyittbind.trace._trace import Trace

# The values that each of these options accepts.
CHOICES: dict[str, tuple[str, ...]] = {
    "by": get_args(By),
    "sort": get_args(Sort),
    "metric": get_args(Metric),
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


def read_saved_report(
    path: Path, metric: Metric, domains: Iterable[str] | None, names: Iterable[str] | None
) -> tuple[list[Row], list[str]]:
    """Returns the selected tasks, as far as `compare` needs them, and the report's notes."""
    selection = Selection(condition(domains), condition(names))
    try:
        report = json.loads(path.read_bytes())
        rows = [
            {key: str(row[key]) for key in ("kind", "domain", "name")}
            | {key: int(row[key]) for key in ("count", figure_of(metric))}
            for row in report["tasks"]
            if selection.keeps(row["domain"], row["name"])
        ]
        lines = notes(report)
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError) as error:
        cause = f"it lacks the key {error}" if isinstance(error, KeyError) else error
        raise Error(
            f"{path} is not a file that `pyittbind report --format json` wrote: {cause}"
        ) from None
    if "imbalance" in report:
        raise Error(f"{path} was written with --by; save the report without it")
    return rows, lines
