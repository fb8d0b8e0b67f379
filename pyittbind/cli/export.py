"""Write a trace in another tool's format.

The end of FILE's name gives the format:

  .pftrace, .pftrace.gz    Perfetto
  .json, .json.gz          Chrome's trace format
  .folded                  folded stacks, for flame graphs: samples, or else tasks
  .tasks.folded            the same, always of the tasks
  .speedscope.json         speedscope
  .parquet                 a row for each task; needs pyarrow

To bring a huge trace down to what a browser opens:

  pyittbind export trace -o part.pftrace --start 60s --end 65s --min-duration 10us
"""

import argparse
from pathlib import Path

from pyittbind import trace
from pyittbind._text import say
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write")
    formats = trace.CHOICES["export format"]
    add("--format", choices=formats, help="the format, whatever FILE's name")
    options.add_workers(parser)
    options.add_selection(parser)


@_terminal.cleaning_up_when_ended()
def execute(args: argparse.Namespace) -> int:
    with options.reading(args.trace, args, "Exporting") as selected:
        selected.export(args.output, format=args.format)
        warnings = selected.warnings
    for warning in warnings:
        say(f"warning: {warning}")
    return 0
