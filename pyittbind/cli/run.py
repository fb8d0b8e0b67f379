"""Record a program and its children.

  pyittbind run script.py ARGS...
  pyittbind run --auto script.py      for a script with no annotations
  pyittbind run -m module ARGS...
  pyittbind run -o trace -- mpirun -n 4 ./solver

The program keeps its input, output, signals and exit status. Afterwards a summary is printed on
stderr, and DIR/timeline.pftrace opens in Perfetto.
"""

import argparse
import contextlib
import errno
import os
import shlex
import shutil
import sys
from pathlib import Path

from pyittbind import _paths
from pyittbind._attach import _binding, _nvtx
from pyittbind._auto import _options, _site
from pyittbind._errors import Error
from pyittbind._record import _claims, _folders, _job, _settings, _witness
from pyittbind._text import cause, say
from pyittbind.cli import _child, _recording_options
from pyittbind.omnitrace import _files

_CANNOT_EXECUTE, _NOT_FOUND = 126, 127  # The exit statuses that a shell uses.
_BAD_INTERPRETER = "it is not for this machine, or its #! line is missing, wrong or ends in CRLF"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [OPTIONS] (script.py | -m module | -- COMMAND) [ARGS ...]"
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    parser.add_argument("-m", dest="module", action="store_true", help="run a Python module")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="DIR",
        help=f"the folder to record into (default: {_folders.DEFAULT_NAME}, numbered if taken)",
    )
    old = parser.add_mutually_exclusive_group()
    old.add_argument("--overwrite", action="store_true", help="delete a recording found in DIR")
    old.add_argument("--append", action="store_true", help="add to a recording found in DIR")
    parser.add_argument("-q", "--quiet", action="store_true", help="print only warnings")
    parser.add_argument(
        "--bridge-omnitrace",
        action="store_true",
        help="also record programs linked to AMD's own omnitrace or rocprof-sys user library",
    )
    _recording_options.configure(parser)
    parser.set_defaults(usage_error=parser.error)


def execute(args: argparse.Namespace) -> int:
    command = _command(args)
    environment = _child.inherited_environment() | _variables(args)
    # Check the command before --overwrite deletes anything.
    if not shutil.which(command[0]):
        is_there = os.sep in command[0] and os.path.exists(command[0])
        problem = "it is not executable" if is_there else "command not found"
        say(f"cannot run {command[0]}: {problem}")
        return _CANNOT_EXECUTE if is_there else _NOT_FOUND
    output = _join_output(args)
    environment |= _settings.variables({"output": output.folder})
    environment |= output.job.variables(append=args.append, is_fresh=not args.overwrite)
    try:
        status = _child.run(command, environment, _witness.Witness(output.folder))
    except OSError as error:
        output.leave()
        no_interpreter = error.errno in (errno.ENOENT, errno.ENOEXEC)
        say(f"cannot run {command[0]}: {_BAD_INTERPRETER if no_interpreter else error.strerror}")
        return _CANNOT_EXECUTE
    # Nothing that goes wrong from here on may hide the command's status.
    with contextlib.suppress(OSError, KeyboardInterrupt):
        try:
            _conclude(output, args)
        except (Error, OSError) as error:
            say(cause(error))
    return _child.end_like(status)


def _command(args: argparse.Namespace) -> list[str]:
    is_command = args.words[:1] == ["--"]
    words: list[str] = args.words[is_command:]
    if not words:
        args.usage_error("name a script, a module or a command to run")
    if args.module:
        return [sys.executable, "-m", *words]
    if not words[0].endswith(".py") or (is_command and shutil.which(words[0])):
        return words
    if not os.path.exists(words[0]):
        raise Error(f"cannot run {words[0]}: no such file")
    return [sys.executable, *words]


def _variables(args: argparse.Namespace) -> dict[str, str]:
    ours = _paths.collector()
    named = os.environ.get(_binding.VARIABLE)
    if named and os.path.realpath(named) != os.path.realpath(ours):
        raise Error(
            f"{_binding.VARIABLE} already names another collector, {named}; run the program "
            "without pyittbind to use that one, or unset the variable to record"
        )
    variables = {_binding.VARIABLE: ours, **_recording_options.variables(args)}
    if args.nvtx and not _nvtx.other_tool():
        variables[_binding.NVTX_VARIABLE] = ours
    elif args.nvtx and not args.quiet:
        say(f"NVTX ranges go to {_nvtx.other_tool()}, and are not recorded here")
    if _options.asks_for_python(variables):
        variables["PYTHONPATH"] = _site.put_before(os.environ.get("PYTHONPATH", ""))
    if args.bridge_omnitrace:
        variables |= _files.bridge_variables(os.environ)
    return variables


def _join_output(args: argparse.Namespace) -> _claims.Claim:
    job = _job.of_command()
    if args.output is None and not (args.overwrite or args.append):
        names = _folders.default_names()
        return _claims.join_first_free(_claims.Claim(name, job) for name in names)
    output = _claims.Claim(args.output or Path(_folders.DEFAULT_NAME), job)
    output.join(overwrite=args.overwrite, append=args.append)
    return output


def _conclude(output: _claims.Claim, args: argparse.Namespace) -> None:
    absent_ranks = output.leave()
    if absent_ranks is None:
        return
    if absent_ranks:
        if not args.quiet:
            folder = shlex.quote(str(output.folder))
            ranks = f"{absent_ranks} of {output.job.size} ranks"
            say(f"{ranks} have yet to run; for the others: pyittbind report {folder}")
        return
    if _folders.packed_files(output.folder):
        # Import this only now. Its libraries are slow to load, and start threads that would have
        # received the signals meant for the command.
        from pyittbind.cli._results import present

        if present(output.folder, quiet=args.quiet):
            return
    say(f"nothing was recorded: {_why_nothing(args)}")


def _why_nothing(args: argparse.Namespace) -> str:
    if args.paused:
        return "the program started paused, and made no ITT call after a resume"
    if args.include or args.exclude or args.filter_file:
        return "the program made no ITT call in a domain that the filter lets through"
    if args.torch or args.torch_profiler:
        return "the program ran no PyTorch operator (python -E, -I and -S switch --torch off)"
    if args.functions and not args.functions_in:
        return "the program ran none of its own code; name installed packages with --functions-in"
    if _options.asks_for_python(_recording_options.variables(args)):
        return (
            "the program ran no Python that these options cover, or ended at once "
            "(python -E, -I and -S switch them off)"
        )
    return (
        "the program made no ITT call; pass --auto to see its Python, or --torch for PyTorch's "
        "operators, or annotate it with pyittbind.task"
    )
