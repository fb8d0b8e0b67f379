"""Shows a report as a headline, tables and notes."""

import io
import json
import math
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pyittbind._text import printable
from pyittbind.trace._analysis.layers import LAYER_DOMAIN, Layers
from pyittbind.trace._analysis.report import Analysis, Report
from pyittbind.trace._analysis.steps import STEP_DOMAIN, Steps
from pyittbind.trace._display.tables import UNBOUNDED_WIDTH, Table, cell, duration, escaped
from pyittbind.trace._kinds.base import NAME_COLUMNS, Row, Section

if TYPE_CHECKING:
    from rich.console import RenderableType

_OWNERS = {
    "rank": "Rank",
    "host": "Host",
    "pid": "Pid",
    "role": "Role",
    "tid": "Tid",
    "thread": "Thread",
}
_TEXT_COLUMNS = ("name", "domain", "kind", "value", "host", "role", "thread", "note")
_TIMES = {
    "count": "Count",
    "unfinished": "Open",
    "total_ns": "Total",
    "self_ns": "Self",
    "mean_ns": "Mean",
    "median_ns": "Median",
    "p99_ns": "p99",
    "max_ns": "Max",
}
_SPARE = ("mean_ns", "median_ns", "p99_ns", "max_ns", "kind", "domain")
_IMBALANCE = {"min_ns": "Min", "mean_ns": "Mean", "max_ns": "Max", "max_over_mean": "Max/mean"}
_WAITED_FOR = "the others waited for it"
_NO_MATCH = "nothing matches the selection; a pattern must cover the whole name, as in '*load*'"
_OPEN_TASKS_NAMED = 5
_MAX_INDENT = 30
# ITT and torch.profiler each have a domain for PyTorch's operators.
_OPERATOR_DOMAINS = ("PyTorch", "cpu_op")
# oneDNN's primitives do the work of some operators, and so have what would be their self time.
_PRIMITIVE_DOMAIN = "dnnl::primitive::execute"


class Summary:
    """Prints as plain text, and displays as tables in Jupyter and in rich."""

    def __init__(self, analysis: Analysis) -> None:
        self._report, self._top = analysis.facts, analysis.top
        self._tables = [table for table in self._every_table(analysis) if table.rows]
        if analysis.has_patterns and not self._tables:
            self._report = self._report | {"warnings": [*self._report["warnings"], _NO_MATCH]}

    def __getstate__(self) -> dict[str, Any]:
        # Store the tables as plain tuples, so that a pickle names no private class.
        return vars(self) | {"_tables": [tuple(table) for table in self._tables]}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _tables=[Table(*table) for table in state["_tables"]])

    def __str__(self) -> str:
        from rich.console import Console

        text = io.StringIO()
        console = Console(
            file=text, width=UNBOUNDED_WIDTH, force_terminal=False, force_jupyter=False
        )
        console.print(self)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())

    __repr__ = __str__

    def __rich__(self) -> "RenderableType":
        from rich.console import Group
        from rich.text import Text

        parts: list[RenderableType] = [Text(self._headline())]
        for table in self._tables:
            parts += (Text(), table)
        if lines := notes(self._report):
            parts += (Text(), *(Text(printable(line), "yellow") for line in lines))
        return Group(*parts)

    def _repr_html_(self) -> str:
        lines = (f"<p>{escaped(printable(line))}</p>" for line in notes(self._report))
        tables = (table.html() for table in self._tables)
        return f"<div><p>{self._headline()}</p>{''.join(tables)}{''.join(lines)}</div>"

    def _headline(self) -> str:
        report = self._report
        tasks = _counted(report["count"] + report["unfinished"], "task", "tasks")
        processes = _counted(len(report["processes"]), "process", "processes")
        if taken := report.get("samples_taken"):
            tasks += f" and {_counted(taken, 'sample', 'samples')}"
        return f"{tasks} in {processes} over {duration(report['end_ns'] - report['start_ns'])}"

    def _every_table(self, analysis: Analysis) -> Iterator[Table]:
        steps, layers, *other_sections = analysis.sections
        yield self._section_table(analysis, steps)
        if analysis.tree:
            rows, omitted = analysis.tree.tree(self._top, _MAX_INDENT if self._top else math.inf)
            yield self._task_table("Call tree", list(map(_indented, rows)), omitted)
        else:
            if not analysis.is_arranged:
                yield self._section_table(analysis, layers)
            yield from self._task_tables(analysis)
        rows = analysis.rows.get("imbalance", [])
        slowest = {key: f"Slowest {key}" for key in self._owner_columns(rows)}
        columns = NAME_COLUMNS | _value_column(rows) | _IMBALANCE | slowest
        if any("waited_for" in row for row in rows):
            columns["note"] = "Note"
            rows = [row | {"note": _WAITED_FOR} if "waited_for" in row else row for row in rows]
        yield self._top_table("Imbalance", columns, rows)
        yield from (self._section_table(analysis, one) for one in other_sections if one.columns)
        rows = [_indented(row) for row in self._report["open_tasks"]]
        columns = NAME_COLUMNS | {"duration_ns": "Open for"} | self._owner_columns(rows)
        columns |= {"args": "Arguments"} if any(row["args"] for row in rows) else {}
        table = self._top_table("Unfinished tasks", columns, rows)
        yield table._replace(text_columns=(*_TEXT_COLUMNS, "args"))

    def _task_tables(self, analysis: Analysis) -> Iterator[Table]:
        tasks, shown_domains = analysis.tasks, set()
        if not analysis.is_arranged:
            sections = {STEP_DOMAIN: Steps.key, LAYER_DOMAIN: Layers.key}
            shown_domains = {domain for domain, key in sections.items() if analysis.rows[key]}
            if shown_domains or tasks.has(lambda _, domain: domain in _OPERATOR_DOMAINS):
                # Operators call each other, so by total time the same work would lead many times.
                domains = {*_OPERATOR_DOMAINS, _PRIMITIVE_DOMAIN}
                operators = analysis.tasks_by("self").part(
                    self._top, lambda kind, domain: kind == "task" and domain in domains
                )
                yield self._task_table("Operators by self time", *operators)
                shown_domains |= domains

        def remains(kind: str, domain: str) -> bool:
            return domain not in shown_domains if kind == "task" else kind != "frame"

        yield self._task_table("Tasks", *tasks.part(self._top, remains))
        # OpenMP sends a frame for each parallel region. In one table they would bury the tasks.
        yield self._task_table("Frames", *tasks.part(self._top, lambda kind, _: kind == "frame"))

    def _section_table(self, analysis: Analysis, section: Section) -> Table:
        rows = section.table_rows(analysis.rows[section.key], cell)
        shown = rows if section.is_always_whole else rows[: self._top]
        layout = section.spare_columns, section.text_columns
        return Table(section.title, section.columns, shown, len(rows) - len(shown), *layout)

    def _top_table(self, title: str, columns: Mapping[str, str], rows: list[Row]) -> Table:
        shown = list(map(_with_spelled_value, rows[: self._top]))
        return Table(title, columns, shown, len(rows) - len(shown), (), _TEXT_COLUMNS)

    def _task_table(self, title: str, rows: list[Row], omitted: int) -> Table:
        shown = [_with_spelled_value(_timed(row)) for row in rows]
        return Table(title, self._task_columns(rows), shown, omitted, _SPARE, _TEXT_COLUMNS)

    def _task_columns(self, rows: list[Row]) -> dict[str, str]:
        columns = NAME_COLUMNS | {"kind": "Kind"} | _value_column(rows)
        columns |= self._owner_columns(rows) | _TIMES
        kinds = {row["kind"] for row in rows}
        needless = {
            "kind": kinds in ({"task"}, {"frame"}),
            "domain": all(row["domain"] == row["name"] for row in rows),
            "unfinished": not any(row["unfinished"] for row in rows),
        }
        return {key: heading for key, heading in columns.items() if not needless.get(key)}

    def _owner_columns(self, rows: list[Row]) -> dict[str, str]:
        processes = self._report["processes"]
        keys = {key for row in rows for key, value in row.items() if value not in (None, "")}
        if len({process["host"] for process in processes}) == 1:
            keys.discard("host")
        if len(processes) == 1 and "tid" in keys:
            keys.discard("pid")
        return {key: heading for key, heading in _OWNERS.items() if key in keys}


def notes(report: Report) -> list[str]:
    """Returns the lines about what is incomplete, which are shown however few rows are."""
    lines = []
    if report["unfinished"]:
        names = list(dict.fromkeys(cell("name", row["name"]) for row in report["open_tasks"]))
        listed = ", ".join(names[:_OPEN_TASKS_NAMED] + ["..."] * (len(names) > _OPEN_TASKS_NAMED))
        count = _counted(report["unfinished"], "unfinished task", "unfinished tasks")
        lines.append(f"{count}, not in the totals: {listed}")
    if running := [one for one in report["processes"] if one.get("state") == "alive"]:
        lines.append(f"{_counted(len(running), 'process was', 'processes were')} still running.")
    if failed := report.get("samples_failed"):
        count = _counted(failed, "sample", "samples")
        lines.append(f"{count} could not be read; each thread kept its previous stack then.")
    if any(process["ring_start_ns"] for process in report["processes"]):
        lines.append("A ring kept only the end of the run.")
    if report["began_before_window"]:
        count = _counted(report["began_before_window"], "task", "tasks")
        lines.append(f"{count} began before the window; only the time inside it counts.")
    if cuts := list(dict.fromkeys(row["name"] for row in report["cuts"])):
        lines.append(f"Cuts: {cell('name', ', '.join(cuts))}")
    return lines + [f"warning: {warning}" for warning in report["warnings"]]


def _counted(count: int, one: str, many: str) -> str:
    return f"{count:,} {one if count == 1 else many}"


def _timed(row: Row) -> Row:
    """Removes the times if the task never finished, so that they are blank instead of 0."""
    return row if row["count"] else {key: row[key] for key in row if not key.endswith("_ns")}


def _value_column(rows: list[Row]) -> dict[str, str]:
    return {"value": "Value"} if rows and "value" in rows[0] else {}


def _with_spelled_value(row: Row) -> Row:
    """Spells a value out in full. Rounded numbers, or an empty text, could look like other rows."""
    value = row.get("value")
    if value is None or (value and isinstance(value, str)):
        return row
    return row | {"value": json.dumps(value)}


def _indented(row: Row) -> Row:
    depth = row["depth"]
    indent = "  " * depth if depth <= _MAX_INDENT else f"{'  ' * _MAX_INDENT}[{depth}] "
    return row | {"name": indent + row["name"]}
