"""Show what changed between two traces, task by task.

  pyittbind diff yesterday today
  pyittbind diff baseline.json today --metric median --threshold 10% --min-change 1ms

Either side may be a file that `report --format json` wrote. With --threshold, the exit status is 1
if a task of both traces grew by more than that.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from pyittbind import trace
from pyittbind._errors import Error
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal
from pyittbind.cli._messages import say

_TABLE_ROWS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", type=Path, metavar="BEFORE", help=options.TRACE_HELP)
    add("after", type=Path, metavar="AFTER", help="the same, of the later run")
    add("--metric", choices=trace.CHOICES["metric"], default="total", help="default: total")
    add("--threshold", type=_percent, metavar="PERCENT", help="fail if a task grew by more")
    add(
        "--min-change",
        type=options.seconds,
        default=0,
        metavar="TIME",
        help="with --threshold, pass a task whose time grew by less than this",
    )
    add("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    add(
        "--top",
        type=options.row_limit,
        metavar="N",
        help=f"only the N largest changes; 0 for all (default: {_TABLE_ROWS} in a table)",
    )
    options.add_workers(parser)
    options.add_selection(parser)


def execute(args: argparse.Namespace) -> int:
    _terminal.need_stdout()
    (before, old_notes), (after, new_notes) = (
        _read(path, args) for path in (args.before, args.after)
    )
    min_change = 0 if args.metric == "count" else round(args.min_change * 1e9)
    rows = trace.compare(before, after, args.metric, args.threshold, min_change)
    top = _TABLE_ROWS if args.top is None and args.format == "table" else args.top or None
    regressed = sum(row["regressed"] for row in rows)
    if args.format == "json":
        totals = {"metric": args.metric, "threshold": args.threshold, "regressed": regressed}
        _terminal.print_json(totals | {"tasks": rows[:top], "warnings": old_notes + new_notes})
    elif args.format == "csv":
        _terminal.print_csv(rows[:top])
    else:
        _terminal.show(trace.diff_table(rows[:top], len(rows), args.metric), sys.stdout)
    for note in old_notes + new_notes:
        say(note)

    if args.threshold is None:
        return 0
    if not any(row["count_before"] and row["count_after"] for row in rows):
        raise Error("the traces have no finished task in common, so the threshold checks nothing")
    if regressed:
        say(f"tasks whose {args.metric} grew by more than {args.threshold:g}%: {regressed}")
    return int(bool(regressed))


def _percent(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage such as 10 or 2.5%")
    return value


def _is_saved_report(path: Path) -> bool:
    """Goes by the name or the content. A pipe, as the shell's `<(...)` gives, can only be one."""
    if not path.is_file():
        return path.is_fifo()
    with path.open("rb") as file:
        return path.suffix.lower() == ".json" or file.read(256).lstrip().startswith(b"{")


def _read(path: Path, args: argparse.Namespace) -> tuple[list[dict[str, Any]], list[str]]:
    """Returns the tasks of a trace or a saved report, and the notes that go with them."""
    if _is_saved_report(path):
        if args.cut or args.min_duration or args.start is not None or args.end is not None:
            raise Error(f"{path} is a saved report, so only --domain and --name can select from it")
        rows, notes = trace.read_saved_report(path, args.metric, args.domain, args.name)
    else:
        with options.reading(path, args, "Reading") as selected:
            report = selected.report()
        rows, notes = report["tasks"], trace.notes(report)
    return rows, [f"{path}: {note}" for note in notes]
