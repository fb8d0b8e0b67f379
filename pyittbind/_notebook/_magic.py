"""Records a cell with the magic's options, and shows the summary when the cell ends."""

import argparse
import functools
import os
import shlex
from collections.abc import Callable
from typing import Any, NoReturn

from IPython.core.error import UsageError
from IPython.display import display

from pyittbind._auto import _options
from pyittbind._errors import Error
from pyittbind._notebook import _summary
from pyittbind._record import _cells, _settings
from pyittbind._record._recording import Recording, record
from pyittbind._text import cause, say
from pyittbind.cli import _recording_options

VARIABLE = "pyittbind_trace"


def run(shell: Any, line: str, cell: str | None) -> None:
    """With no `cell`, records the rest of the cell that is running."""
    cells = _cells.executions()
    if cell is None and not cells:
        raise UsageError("%%pyittbind must be the first line of a cell")
    callers = _summary.kernel_callers(shell)
    recording = _start(line)
    finish = functools.partial(_finish, shell, recording, callers)
    # The trace of an earlier cell must not pass for this one's, if this one gives none.
    shell.user_ns.pop(VARIABLE, None)
    if cell is None:
        _finish_after(cells[0], shell, finish)
        return
    # A program has called `run_cell_magic`, so there was no line to rewrite.
    try:
        result = shell.run_cell(cell)
    finally:
        finish()
    result.raise_error()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see %%pyittbind --help")

    def print_help(self, file: object = None) -> NoReturn:
        # This also keeps the cell from running.
        raise UsageError(self.format_help().removeprefix("usage: "))


def _parser() -> _Parser:
    parser = _Parser(
        usage="%%%%pyittbind [OPTIONS]",
        description="Record this cell. Unless an option says what to record, --auto applies.",
        allow_abbrev=False,
    )
    parser.add_argument("-o", "--output", metavar="DIR", help="the folder to record into and keep")
    old = parser.add_mutually_exclusive_group()
    old.add_argument("--overwrite", action="store_true", help="delete a recording found in DIR")
    old.add_argument("--append", action="store_true", help="add to a recording found in DIR")
    _recording_options.configure(parser)
    return parser


def _start(line: str) -> Recording:
    try:
        args = _parser().parse_args(shlex.split(line, comments=True))
        variables = _recording_options.variables(args)
        options: dict[str, Any] = {
            option: variables[name]
            for option, name in _settings.VARIABLES.items()
            if name in variables
        }
        if not _options.asks_for_python(variables):
            options["auto"] = True
        output = os.path.expanduser(args.output) if args.output else None
        return record(output, overwrite=args.overwrite, append=args.append, **options)
    except (Error, ValueError) as error:
        flags = str(error).replace("overwrite=True or append=True", "--overwrite or --append")
        raise UsageError(flags) from None


def _finish_after(execution: Any, shell: Any, finish: Callable[[], None]) -> None:
    event = "post_execute" if execution.silent else "post_run_cell"

    def on_end(result: Any = None) -> None:
        # The cells that this one runs, as `%%capture` and `%run` do, send the event too.
        if result is None or result.info.raw_cell == execution.raw_cell:
            shell.events.unregister(event, on_end)
            finish()

    shell.events.register(event, on_end)


def _finish(shell: Any, recording: Recording, callers: set[tuple[str, str]]) -> None:
    recording.stop()
    try:
        trace = shell.user_ns[VARIABLE] = recording.open()
        display(_summary.of_cell(trace, shell, callers))
    except (Error, OSError) as error:
        say(cause(error))
    else:
        print(f"Recorded into {recording.path}. For the timeline: {VARIABLE}.view()")
