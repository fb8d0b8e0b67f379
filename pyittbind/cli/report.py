"""Show where the time went.

pyittbind report trace
pyittbind report trace --tree --domain PyTorch --start 2s
pyittbind report trace --by rank
pyittbind report trace --by-arg shapes --domain torch.module
"""

import argparse
import sys
from pathlib import Path

from pyittbind import trace
from pyittbind._text import say
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal

_TABLE_ROWS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    add, sections = parser.add_argument, trace.CHOICES["section"]
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("--format", choices=("table", "json", "csv"), default="table", help="default: table")
    add("--tree", action="store_true", help="show tasks under their callers")
    add("--by", choices=trace.CHOICES["by"], help="a row for each of these, and their imbalance")
    add("--by-arg", metavar="KEY", help="a row for each value of the tasks' argument KEY")
    add("--sort", choices=trace.CHOICES["sort"], help="one table in this order (default: total)")
    add(
        "--top",
        type=options.row_limit,
        metavar="N",
        help=f"only the first N of each section; 0 for all (default: {_TABLE_ROWS} in a table)",
    )
    add(
        "--section",
        choices=sections,
        default="tasks",
        metavar="SECTION",
        help=f"the one that CSV holds: {', '.join(sections)} (default: tasks)",
    )
    options.add_workers(parser)
    options.add_selection(parser)


def execute(args: argparse.Namespace) -> int:
    _terminal.need_stdout()
    top = options.rows_shown(args, _TABLE_ROWS)
    shape = {"by": args.by, "by_arg": args.by_arg, "tree": args.tree, "sort": args.sort, "top": top}
    if args.format == "table":
        with options.reading(args.trace, args, "Reading") as selected:
            summary = selected.summary(**shape)
        _terminal.show(summary, sys.stdout)
        return 0

    if args.section == "imbalance":
        shape["by"] = args.by or "rank"
    with options.reading(args.trace, args, "Reading") as selected:
        report = selected.report(**shape)
    if args.format == "json":
        _terminal.print_json(report)
        return 0
    if args.section == "tasks":
        rows = report["tree" if args.tree else "tasks"]
        _terminal.print_csv(rows, trace.TASK_KEYS)
    else:
        _terminal.print_csv(report[args.section])
    for note in trace.notes(report):
        say(note)
    return 0
