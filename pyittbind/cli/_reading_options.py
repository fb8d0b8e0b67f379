"""The options that `report`, `export`, `view` and `diff` share."""

import argparse
import re
from pathlib import Path

from pyittbind import trace
from pyittbind.cli._terminal import Progress

TRACE_HELP = "an output folder, one file in it, or a SEA folder or its parent"
_TIME = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)\s*([a-zµμ]*)\s*", re.ASCII)
_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "": 1}
_UNITS |= {"m": 60, "min": 60, "h": 3600}


def seconds(text: str) -> float:
    parts = _TIME.fullmatch(text.lower())
    if not parts or parts[2] not in _UNITS or float(parts[1]) > 1e18:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time such as 1.5s, 20ms or 100us")
    return float(parts[1]) * _UNITS[parts[2]]


def row_limit(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of rows; 0 means all")
    return int(text)


def add_selection(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group(
        "selection", "Patterns take * and ?, and may be repeated. Times are such as 1.5s or 20ms."
    )
    add = group.add_argument
    add("--domain", action="append", metavar="PATTERN", help="only events of these domains")
    add("--name", action="append", metavar="PATTERN", help="only events of these names")
    add("--cut", action="append", metavar="NAME", help="only these parts of the recording")
    add("--start", type=seconds, metavar="TIME", help="from this long after the first event")
    add("--end", type=seconds, metavar="TIME", help="until this long after the first event")
    add("--min-duration", type=seconds, default=0, metavar="TIME", help="leave out shorter tasks")


def open_selected(path: Path, args: argparse.Namespace, progress: Progress | None) -> trace.Trace:
    return trace.open(path, progress=progress).select(
        domain=args.domain,
        name=args.name,
        cut=args.cut,
        start=args.start,
        end=args.end,
        min_duration=args.min_duration,
    )
