"""Shows what `explain` and `slowest` have found."""

import shlex
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from pyittbind._text import printable
from pyittbind.trace._display.tables import Table
from pyittbind.trace._kinds.base import Row

if TYPE_CHECKING:
    from rich.console import RenderableType

_CAUSES_SHOWN = 4
# A smaller share of a task gets no row.
_LEAST_SHARE = 0.02
_CAUSES = {
    "child": "task {}",
    "gc": "garbage collection",
    "gil": "GIL held by {}",
    "blocked_loop": "loop blocked by {}",
    "python": "{}",
}
_UNNAMED = {"gil": "GIL wait", "blocked_loop": "blocked loop"}


def finding_lines(explanation: Mapping[str, Any], path: str, top: int | None) -> "RenderableType":
    """Each finding is followed by the command that shows it. `path` names the trace there."""
    from rich.console import Group
    from rich.text import Text

    findings, lines = explanation["findings"], list[Text]()
    for one in findings[:top]:
        window = "--start {}s --end {}s".format(*one["window"])
        command = f"pyittbind view {shlex.quote(path)} {window}"
        lines += (
            Text(printable(one["text"])),
            Text(f"  See: {printable(command)}", "dim", no_wrap=True, overflow="ignore"),
            Text(),
        )
    if hidden := len(findings) - len(findings[:top]):
        command = f"pyittbind explain {shlex.quote(path)} --top 0"
        lines += (Text(printable(f"{hidden:,} more, of less cost: {command}")), Text())
    return Group(*lines[:-1]) if lines else Text(printable(explanation["verdict"]))


def slowest_table(tasks: list[Row], origin: int) -> Table:
    """The starts are shown from `origin`, as the option --start takes them."""
    rows = [row for one in tasks for row in _task_rows(one, origin)]
    columns = {
        "name": "Task, and its causes",
        "time_ns": "Time",
        "share": "Share",
        "start": "Start",
    }
    for key, heading in (("rank", "Rank"), ("pid", "Pid"), ("tid", "Tid")):
        if len({one[key] for one in tasks}) > 1:
            columns[key] = heading
            break
    if any(one["args"] for one in tasks):
        columns["args"] = "Arguments"
    return Table("Slowest tasks", columns, rows, 0, ("tid", "share", "start"), ("name", "args"))


def _task_rows(task: Row, origin: int) -> Iterator[Row]:
    whole = task["duration_ns"]
    yield task | {
        "name": task["name"] + " (unfinished)" * (not task["finished"]),
        "time_ns": whole,
        "start": f"{(task['start_ns'] - origin) / 1e9:.3f}s",
    }
    shown = [one for one in task["causes"][:_CAUSES_SHOWN] if one["ns"] >= _LEAST_SHARE * whole]
    parts = [
        (
            _CAUSES[one["kind"]].format(one["name"])
            if one["name"]
            else _UNNAMED.get(one["kind"], 'task ""'),
            one["ns"],
        )
        for one in shown
    ]
    rest = whole - sum(time for _, time in parts)
    if parts and rest >= _LEAST_SHARE * whole:
        parts.append(("the rest", rest))
    for name, time in parts:
        yield {"name": f"  {name}", "time_ns": time, "share": f"{time / whole:.0%}"}
