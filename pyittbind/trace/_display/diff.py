"""Shows the comparison of two reports as a table."""

from pyittbind.trace._analysis.diff import Metric
from pyittbind.trace._analysis.task_rows import figure_of
from pyittbind.trace._display.tables import Table, cell
from pyittbind.trace._kinds.base import Row


def diff_table(rows: list[Row], row_count: int, metric: Metric) -> Table:
    """`rows` are the first of the `row_count` rows that `compare` returned."""
    figure = figure_of(metric)
    shown = []
    for row in rows:
        verdict = "new" if row["before"] is None else "gone" if row["after"] is None else ""
        percent = row["change_percent"]
        shown.append(
            row
            | {key: cell(figure, row[key]) for key in ("before", "after")}
            | {
                "change": "+" * (row["change"] > 0) + cell(figure, row["change"]),
                "change_percent": verdict if percent is None else f"{percent:+,.1f}%",
                "count": f"{row['count_before']:,} > {row['count_after']:,}"
                if row["count_before"] != row["count_after"]
                else row["count_after"],
                "regressed": "regressed" if row["regressed"] else "",
            }
        )
    columns = {"name": "Name", "domain": "Domain", "kind": "Kind", "count": "Count"}
    columns |= {"before": "Before", "after": "After", "change": "Change", "change_percent": "%"}
    if all(row["kind"] == "task" for row in rows):
        del columns["kind"]
    if any(row["regressed"] for row in rows):
        columns["regressed"] = ""
    return Table(f"Change in {metric}", columns, shown, row_count - len(rows), ("kind", "domain"))
