"""Write a trace as one small file, to keep or to send.

  pyittbind pack trace -o run.ittz
  pyittbind pack trace -o incident.ittz --start 60s --end 65s

Every command reads the file as it reads a folder. It has the names of native functions, so the
binaries are no longer needed. The program may still be running: that gives a snapshot of a ring.
"""

import argparse
from pathlib import Path

from pyittbind._text import say
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("-o", "--output", type=Path, required=True, metavar="FILE.ittz", help="the file to write")
    options.add_workers(parser)
    options.add_selection(parser)


@_terminal.cleaning_up_when_ended()
def execute(args: argparse.Namespace) -> int:
    with options.reading(args.trace, args, "Packing") as selected:
        selected.pack(args.output)
        warnings = selected.warnings
    for warning in warnings:
        say(f"warning: {warning}")
    return 0
