"""Compares two reports, task by task."""

from typing import Literal

from pyittbind.trace._analysis.task_rows import figure_of
from pyittbind.trace._kinds.base import Row

Metric = Literal["total", "self", "count", "mean", "median", "p99", "max"]


def compare(
    before: list[Row], after: list[Row], metric: Metric, threshold: float | None, min_change: int
) -> list[Row]:
    """Returns a row for each task: regressions first, and then the largest changes.

    `threshold` is a percentage. A task that never finished on one side has None for that side.
    """
    figure = figure_of(metric)
    old, new = (
        {(row["kind"], row["domain"], row["name"]): row for row in rows if row["count"]}
        for rows in (before, after)
    )
    rows = []
    for key in old | new:
        first, second = (side[key][figure] if key in side else None for side in (old, new))
        change = (second or 0) - (first or 0)
        compared = first is not None and second is not None
        exceeds = compared and threshold is not None and 100 * change > threshold * (first or 0)
        rows.append(
            dict(zip(("kind", "domain", "name"), key, strict=True))
            | {
                "count_before": old[key]["count"] if key in old else 0,
                "count_after": new[key]["count"] if key in new else 0,
                "before": first,
                "after": second,
                "change": change,
                "change_percent": round(100 * change / first, 2) if compared and first else None,
                "regressed": exceeds and change >= min_change,
            }
        )
    return sorted(rows, key=lambda row: (not row["regressed"], -abs(row["change"])))
