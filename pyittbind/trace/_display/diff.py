"""Gives the comparison of two sets of runs the form of `diff`'s JSON, and shows that as a table."""

from collections.abc import Sequence
from typing import Any

from pyittbind.trace._analysis.diff import Comparison, Rules
from pyittbind.trace._analysis.report import Report
from pyittbind.trace._analysis.task_rows import figure_of
from pyittbind.trace._display.summary import notes
from pyittbind.trace._display.tables import Table, cell
from pyittbind.trace._kinds.base import Row

# Each run has the name by which its notes refer to it.
_Runs = Sequence[tuple[str, Report]]

_SPARE_COLUMNS = ("kind", "domain", "change", "count", "before_spread", "after_spread")


def compare(before: _Runs, after: _Runs, rules: Rules, top: int | None) -> dict[str, Any]:
    if not (before and after):
        raise ValueError("diff needs a run before the change and a run after it")
    if top is not None and top < 1:
        raise ValueError(f"top must be at least 1, not {top}")
    comparison = Comparison([run for _, run in before], [run for _, run in after], rules)
    run_notes = [f"{label}: {note}" for label, run in (*before, *after) for note in notes(run)]
    return {
        "metric": rules.metric,
        "threshold": rules.threshold,
        "regressed": sum(row["regressed"] for row in comparison.rows),
        "runs_before": len(before),
        "runs_after": len(after),
        "task_count": len(comparison.rows),
        "tasks": comparison.rows[:top],
        "warnings": run_notes + comparison.warnings,
        "failures": comparison.failures(),
    }


def diff_table(result: dict[str, Any]) -> Table:
    """`result` is what `compare` returned."""
    rows, runs = result["tasks"], (result["runs_before"], result["runs_after"])
    shown = [_shown(row, figure_of(result["metric"])) for row in rows]
    columns = {"name": "Name", "domain": "Domain", "kind": "Kind", "count": "Count"}
    columns |= {"before": "Before", "before_spread": "Spread"}
    columns |= {"after": "After", "after_spread": "Spread"}
    columns |= {"change": "Change", "change_percent": "%", "noise_percent": "Noise", "verdict": ""}
    for key in ("before_spread", "after_spread", "noise_percent", "verdict"):
        if not any(row[key] for row in shown):
            del columns[key]
    if all(row["kind"] == "task" for row in rows):
        del columns["kind"]
    title = f"Change in {result['metric']}"
    if runs != (1, 1):
        title += f", between the medians of {runs[0]} and {runs[1]} runs"
    return Table(title, columns, shown, result["task_count"] - len(rows), _SPARE_COLUMNS)


def _shown(row: Row, figure: str) -> Row:
    change, percent, noise = row["change"], row["change_percent"], row["noise_percent"]
    counts = row["count_before"], row["count_after"]
    cells = {
        "count": f"{counts[0]:,} > {counts[1]:,}" if counts[0] != counts[1] else counts[1],
        "change": "+" * ((change or 0) > 0) + cell(figure, change),
        "change_percent": "" if percent is None else f"{percent:+,.1f}%",
        "noise_percent": "" if noise is None else f"{noise:,.0f}%",
        "verdict": "within noise" if row["verdict"] == "noise" else row["verdict"],
    }
    for side in ("before", "after"):
        least, most = row[f"{side}_min"], row[f"{side}_max"]
        cells[side] = cell(figure, row[side])
        cells[f"{side}_spread"] = f"{cell(figure, least)}..{cell(figure, most)}" * (least != most)
    return row | cells
