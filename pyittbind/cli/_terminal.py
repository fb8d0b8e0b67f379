"""Prints tables, JSON, CSV and progress bars. Colour is used only at a terminal."""

import contextlib
import csv
import io
import json
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from pyittbind import trace
from pyittbind._errors import Error
from pyittbind._text import printable

if TYPE_CHECKING:
    from rich.console import RenderableType

Progress = Callable[[int, int], None]

# The progress bar appears only once the work has taken this long.
_PATIENCE_SECONDS = 0.5
_ROWS_AT_ONCE = 1000
_FORMULA_STARTS = ("=", "+", "-", "@")
_NOT_FINITE = ("Infinity", "-Infinity", "NaN")


def need_stdout() -> None:
    """Call this before doing work whose only result is what it prints."""
    if sys.stdout is None:
        raise Error("standard output is closed, so there is nowhere to print the result")


def show(content: "RenderableType", stream: TextIO) -> None:
    """Prints a `Summary` or a table. It is fitted to a terminal; elsewhere no row is wrapped."""
    from rich.console import Console

    tolerate_any_text(stream)
    at_terminal = stream.isatty()
    console = Console(
        file=stream,
        force_terminal=at_terminal,
        force_jupyter=False,
        width=None if at_terminal else trace.UNBOUNDED_WIDTH,
    )
    with console.capture() as captured:
        console.print(content)
    stream.writelines(line.rstrip() + "\n" for line in captured.get().splitlines())


def print_json(document: Mapping[str, Any]) -> None:
    """Prints each row on one line. `json.dump(indent=...)` is slow, as it avoids the C encoder."""
    encode, write = json.JSONEncoder(allow_nan=False).encode, sys.stdout.write
    for position, (key, value) in enumerate(document.items()):
        write(f"{',' if position else '{'}\n  {encode(key)}: ")
        if not (value and isinstance(value, list)):
            write(encode(value))
            continue
        for first in range(0, len(value), _ROWS_AT_ONCE):
            rows = ",\n    ".join(map(encode, value[first : first + _ROWS_AT_ONCE]))
            write(f"{',' if first else '['}\n    {rows}")
        write("\n  ]")
    write("\n}\n")


def print_csv(rows: Sequence[Mapping[str, Any]], required_columns: Sequence[str] = ()) -> None:
    tolerate_any_text(sys.stdout)
    columns = dict.fromkeys([*(key for row in rows for key in row), *required_columns])
    writer = csv.DictWriter(sys.stdout, columns, lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: _csv_cell(value) for key, value in row.items()} for row in rows)


@contextlib.contextmanager
def progress(description: str) -> Iterator[Progress | None]:
    """Yields a `progress` function for `trace.open`, which shows a bar if stderr is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    import rich.progress
    from rich.console import Console

    bar = rich.progress.Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    )
    task = bar.add_task(description)
    started = time.monotonic()

    def update(done: int, total: int) -> None:
        # Never let the bar finish, since another pass over the files may follow.
        bar.update(task, completed=done, total=total + 1)
        if time.monotonic() - started > _PATIENCE_SECONDS:
            bar.start()

    try:
        yield update
    finally:
        if bar.live.is_started:
            bar.stop()


def _csv_cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return _csv_cell(json.dumps(value, ensure_ascii=False))
    if not isinstance(value, str) or value in _NOT_FINITE:
        return value
    text = "\n".join(map(printable, value.split("\n")))
    # Put a quote before text that a spreadsheet would otherwise run as a formula.
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text


def tolerate_any_text(stream: TextIO) -> None:
    if isinstance(stream, io.TextIOWrapper):
        stream.reconfigure(errors="backslashreplace")


@contextlib.contextmanager
def cleaning_up_when_ended() -> Iterator[None]:
    """Treats `kill` and a closed terminal like Ctrl-C, so that temporary files are removed."""
    is_main = threading.current_thread() is threading.main_thread()
    with contextlib.ExitStack() as restoring:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if is_main and signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
                restoring.callback(signal.signal, number, signal.SIG_DFL)
        yield
