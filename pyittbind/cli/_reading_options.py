"""The options that the commands which read a trace share."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path

from pyittbind import _arguments, trace
from pyittbind.cli import _terminal
from pyittbind.cli._terminal import Progress

TRACE_HELP = (
    "an output folder, one file in it, a pack, a SEA folder or its parent, "
    "or torch.profiler's JSON file or a folder of those"
)
# Unless told otherwise, a command starts a worker for this much of a trace, and at most this many.
_BYTES_PER_WORKER, _MAX_WORKERS = 8 << 20, 16


def seconds(text: str) -> float:
    try:
        return _arguments.seconds(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def row_limit(text: str) -> int:
    if not (text.isascii() and text.isdigit()):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of rows; 0 means all")
    return int(text)


def rows_shown(args: argparse.Namespace, default: int) -> int | None:
    """The limit that --top sets, or None for all. JSON and CSV have no default limit."""
    is_for_people = args.format in ("table", "text")
    return default if args.top is None and is_for_people else args.top or None


def _worker_count(text: str) -> int:
    if not (text.isascii() and text.isdigit() and int(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of processes, such as 1 or 8")
    return int(text)


def add_workers(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--workers",
        type=_worker_count,
        metavar="N",
        help="read the files in this many processes (default: one for each core, if it pays)",
    )


def add_selection(parser: argparse.ArgumentParser, *, only_time: bool = False) -> None:
    patterns = "Patterns take * and ?, and may be repeated. " * (not only_time)
    add = parser.add_argument_group(
        "selection", f"{patterns}Times are such as 1.5s or 20ms."
    ).add_argument
    add("--cut", action="append", metavar="NAME", help="only these parts of the recording")
    add("--start", type=seconds, metavar="TIME", help="from this long after the first event")
    add("--end", type=seconds, metavar="TIME", help="until this long after the first event")
    if only_time:
        parser.set_defaults(domain=None, name=None, min_duration=0)
        return
    add("--domain", action="append", metavar="PATTERN", help="only events of these domains")
    add("--name", action="append", metavar="PATTERN", help="only events of these names")
    add("--min-duration", type=seconds, default=0, metavar="TIME", help="leave out shorter tasks")


@contextlib.contextmanager
def reading(path: Path, args: argparse.Namespace, description: str) -> Iterator[trace.Trace]:
    """Yields the selected part of a trace, with workers to read it and a progress bar."""
    whole = trace.open(path)
    useful = min(len(os.sched_getaffinity(0)), whole.size // _BYTES_PER_WORKER, _MAX_WORKERS)
    count = min(args.workers or useful, len(whole.processes))
    with contextlib.ExitStack() as stack:
        executor = None
        if count > 1:
            from pyittbind.cli._workers import workers

            executor = stack.enter_context(workers(count))
        progress = stack.enter_context(_terminal.progress(description))
        yield open_selected(path, args, progress, executor)


def open_selected(
    path: Path,
    args: argparse.Namespace,
    progress: Progress | None,
    executor: Executor | None = None,
) -> trace.Trace:
    return trace.open(path, progress=progress, executor=executor).select(
        domain=args.domain,
        name=args.name,
        cut=args.cut,
        start=args.start,
        end=args.end,
        min_duration=args.min_duration,
    )
