"""Show where the time went.

pyittbind report trace
pyittbind report trace --tree --domain PyTorch --start 2s
pyittbind report trace --by rank
"""

import argparse
import sys
from pathlib import Path
from typing import get_args

from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal
from pyittbind.cli._messages import say
from pyittbind.trace._summary import notes
from pyittbind.trace._task_rows import FIGURES, Sort
from pyittbind.trace._task_totals import By

_TABLE_ROWS = 30
_SECTIONS = (
    *("tasks", "imbalance", "markers", "counters", "histograms", "groups", "relations"),
    *("metadata", "sync", "heap", "memory", "open_tasks", "cuts", "processes"),
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    add("--tree", action="store_true", help="show tasks under their callers")
    add("--by", choices=get_args(By), help="a row for each of these, and their imbalance")
    add("--sort", choices=get_args(Sort), default="total", help="default: total")
    add(
        "--top",
        type=options.row_limit,
        metavar="N",
        help=f"only the first N of each section; 0 for all (default: {_TABLE_ROWS} in a table)",
    )
    add(
        "--section",
        choices=_SECTIONS,
        default="tasks",
        metavar="SECTION",
        help=f"the one that CSV holds: {', '.join(_SECTIONS)} (default: tasks)",
    )
    options.add_selection(parser)


def execute(args: argparse.Namespace) -> int:
    top = _TABLE_ROWS if args.top is None and args.format == "table" else args.top or None
    shape = {"by": args.by, "tree": args.tree, "sort": args.sort, "top": top}
    if args.format == "table":
        with _terminal.progress("Reading") as progress:
            summary = options.open_selected(args.trace, args, progress).summary(**shape)
        _terminal.show(summary, sys.stdout)
        return 0

    if args.section == "imbalance":
        shape["by"] = args.by or "rank"
    with _terminal.progress("Reading") as progress:
        report = options.open_selected(args.trace, args, progress).report(**shape)
    if args.format == "json":
        _terminal.print_json(report)
        return 0
    if args.section == "tasks":
        rows = report["tree" if args.tree else "tasks"]
        _terminal.print_csv(rows, ("kind", "domain", "name", *FIGURES))
    else:
        _terminal.print_csv(report[args.section])
    for note in notes(report):
        say(note)
    return 0
