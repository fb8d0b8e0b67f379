"""Show what changed between runs, task by task.

  pyittbind diff yesterday today
  pyittbind diff --before old-* --after new-* --threshold 10% --min-change 1ms

A run is a trace, or a file that `report --format json` wrote. With --threshold, the exit status is
1 if a task grew by more than both that and the noise, or no longer finishes. Judging the noise
takes at least 3 runs a side. Record 5 or more, and let the two sides take turns.
"""

import argparse
import math
import sys
from pathlib import Path
from typing import Any

from pyittbind import trace
from pyittbind._errors import Error
from pyittbind._text import say
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal

_TABLE_ROWS = 30


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    first = add("first", type=Path, metavar="BEFORE", help=options.TRACE_HELP)
    second = add("second", type=Path, metavar="AFTER", help="the same, of the later run")
    # With nargs="?" instead, older Pythons would refuse an option between the two.
    first.required = second.required = False
    for side in ("before", "after"):
        several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
        add(f"--{side}", **several, type=Path, metavar="TRACE", help=f"the runs {side} the change")
    add("--metric", choices=trace.CHOICES["metric"], default="total", help="default: total")
    add("--threshold", type=_percent, metavar="PERCENT", help="fail if a task grew by more")
    add(
        "--min-change",
        type=options.seconds,
        default=0,
        metavar="TIME",
        help="with --threshold, pass a task whose time grew by less than this",
    )
    add(
        "--fail-on",
        type=_presences,
        action="extend",
        default=[],
        metavar="new,gone",
        help="also fail if a task is new, or is gone",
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
    parser.set_defaults(refuse=parser.error)


def execute(args: argparse.Namespace) -> int:
    sides = _sides(args)
    _terminal.need_stdout()
    rules = trace.Rules.checked(args.metric, args.threshold, args.min_change, args.fail_on)
    before, after = ([(str(path), _read(path, args)) for path in paths] for paths in sides)
    top = options.rows_shown(args, _TABLE_ROWS)
    result = trace.compare(before, after, rules, top)
    if args.min_duration and args.threshold is not None:
        result["warnings"].append(
            "warning: a task that grew past --min-duration passes as new; "
            "to let only small changes pass, give --min-change instead"
        )
    if args.format == "json":
        _terminal.print_json(result)
    elif args.format == "csv":
        _terminal.print_csv(result["tasks"])
    else:
        _terminal.show(trace.diff_table(result), sys.stdout)
    for line in result["warnings"] + result["failures"]:
        say(line)
    return int(bool(result["failures"]))


def _sides(args: argparse.Namespace) -> tuple[list[Path], list[Path]]:
    if args.second and not (args.before or args.after):
        return [args.first], [args.second]
    if args.first or not (args.before and args.after):
        args.refuse("give either BEFORE and AFTER, or both --before and --after")
    return args.before, args.after


def _presences(text: str) -> list[str]:
    words = text.replace(",", " ").split()
    if not words or not set(words).issubset(trace.CHOICES["fail on"]):
        raise argparse.ArgumentTypeError(f"{text!r} is not new, gone or new,gone")
    return words


def _percent(text: str) -> float:
    try:
        value = float(text.strip().removesuffix("%"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a percentage such as 10 or 2.5%")
    return value


def _read(path: Path, args: argparse.Namespace) -> dict[str, Any]:
    if not trace.is_saved_report(path):
        with options.reading(path, args, "Reading") as selected:
            return selected.report()
    if args.cut or args.min_duration or args.start is not None or args.end is not None:
        raise Error(f"{path} is a saved report, so only --domain and --name can select from it")
    return trace.read_saved_report(path, args.metric, args.domain, args.name)
