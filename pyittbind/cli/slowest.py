"""List the longest single tasks, with their arguments and what took their time.

  pyittbind slowest trace --name request
  pyittbind slowest trace --domain torch.step --name step --top 3

A task's time is split into its children, garbage collection, waits for the GIL, a blocked event
loop, and sampled Python lines. All but the first need a recording made with --auto.
"""

import argparse
import sys
from pathlib import Path

from pyittbind import trace
from pyittbind._text import say
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("--format", choices=("table", "json"), default="table", help="default: table")
    add("--top", type=_task_count, default=10, metavar="N", help="how many tasks (default: 10)")
    options.add_workers(parser)
    options.add_selection(parser)


def execute(args: argparse.Namespace) -> int:
    _terminal.need_stdout()
    with options.reading(args.trace, args, "Reading") as selected:
        found = selected.slowest(top=args.top)
    if args.format == "json":
        _terminal.print_json(found)
        return 0
    if found["tasks"]:
        _terminal.show(trace.slowest_table(found["tasks"], found["start_ns"]), sys.stdout)
    else:
        say("the trace, or the selected part, has no task; `pyittbind report` shows what it has")
    for warning in found["warnings"]:
        say(f"warning: {warning}")
    return 0


def _task_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 1 <= int(text) <= trace.MOST_SLOWEST):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number from 1 to {trace.MOST_SLOWEST}")
    return int(text)
