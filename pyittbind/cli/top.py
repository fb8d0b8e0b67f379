"""Show what each process and thread is doing now.

  pyittbind top trace
  pyittbind top trace --once

At a terminal the view is renewed every second, until q or Ctrl-C. Anywhere else it is printed once.
"""

import argparse
import contextlib
import os
import select
import sys
import termios
import time
import tty
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyittbind import trace
from pyittbind._errors import Error
from pyittbind._text import cause
from pyittbind.cli import _reading_options as options
from pyittbind.cli import _terminal

_REFRESH_SECONDS = 1.0
# This is how soon the view follows a change in the terminal's size.
_GLANCE_SECONDS = 0.1


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("trace", type=Path, metavar="TRACE", help=options.TRACE_HELP)
    add("--once", action="store_true", help="print everything once, and exit")
    add("--format", choices=("table", "json"), default="table", help="JSON is printed once")


def execute(args: argparse.Namespace) -> int:
    _terminal.need_stdout()
    top = trace.Top.of_path(args.trace)
    has_screen = sys.stdout.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")
    if args.format == "json":
        _terminal.print_json(top.look())
    elif args.once or not has_screen:
        _terminal.show(trace.TopView(top.look()), sys.stdout)
    else:
        with contextlib.suppress(KeyboardInterrupt), _terminal.cleaning_up_when_ended():
            _show_live(top)
    return 0


def _show_live(top: trace.Top) -> None:
    from rich.console import Console
    from rich.text import Text

    _terminal.tolerate_any_text(sys.stdout)
    console = Console(force_terminal=True, force_jupyter=False)
    with _keyboard() as keyboard, console.screen() as screen:
        screen.update(Text("Reading..."))
        while True:
            due = time.monotonic() + _REFRESH_SECONDS
            picture, drawn_size = _look(top), None
            while drawn_size is None or time.monotonic() < due:
                if (size := console.size) != drawn_size:
                    screen.update(trace.TopView(picture, size.height, "q quits"))
                    drawn_size = size
                if _wants_to_quit(keyboard):
                    return


def _look(top: trace.Top) -> dict[str, Any]:
    try:
        return top.look()
    except (Error, OSError) as error:
        # The job may be about to begin, or to record into this folder again.
        return {"threads": [], "processes": [], "warnings": [cause(error)]}


@contextlib.contextmanager
def _keyboard() -> Iterator[list[int]]:
    """Yields the descriptor from which single keys can be read, if there is one."""
    if not (sys.stdin and sys.stdin.isatty()):
        yield []
        return
    descriptor = sys.stdin.fileno()
    before = termios.tcgetattr(descriptor)
    try:
        tty.setcbreak(descriptor)
        # Ctrl-Z would leave the shell on our screen, without a cursor.
        modes = termios.tcgetattr(descriptor)
        modes[tty.CC][termios.VSUSP] = b"\0"
        termios.tcsetattr(descriptor, termios.TCSANOW, modes)
        yield [descriptor]
    finally:
        with contextlib.suppress(termios.error):  # The terminal may have been closed.
            termios.tcsetattr(descriptor, termios.TCSAFLUSH, before)


def _wants_to_quit(keyboard: list[int]) -> bool:
    ready, _, _ = select.select(keyboard, [], [], _GLANCE_SECONDS)
    if not ready:
        return False
    keys = os.read(ready[0], 1024)
    return not keys or b"q" in keys.lower()
