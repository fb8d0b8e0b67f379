"""Say why a job is slow or hung, in a few sentences.

  pyittbind explain trace
  pyittbind explain trace --start 60s

It looks for ranks that the others wait for, hangs, waits for data, and time lost to garbage
collection, the GIL or a blocked event loop. It has most to say of a recording made with --auto, and
works while the job runs.
"""

import argparse
import sys
from pathlib import Path

from pyittbind import trace
from pyittbind._text import say
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal

_FINDINGS = 10


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("--format", choices=("text", "json"), default="text", help="default: text")
    add(
        "--top",
        type=options.row_limit,
        metavar="N",
        help=f"only the N costliest findings; 0 for all (default: {_FINDINGS} as text)",
    )
    options.add_workers(parser)
    options.add_selection(parser, only_time=True)


def execute(args: argparse.Namespace) -> int:
    _terminal.need_stdout()
    top = options.rows_shown(args, _FINDINGS)
    with options.reading(args.trace, args, "Reading") as selected:
        explanation = selected.explain()
    if args.format == "json":
        _terminal.print_json(explanation | {"findings": explanation["findings"][:top]})
        return 0
    _terminal.show(trace.finding_lines(explanation, str(args.trace), top), sys.stdout)
    for warning in explanation["warnings"]:
        say(f"warning: {warning}")
    return 0
