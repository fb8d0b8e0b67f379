"""The `pyittbind` command.

Each command is a module here, with a docstring (its help), `configure(parser)` and
`execute(args)`, which returns the exit status.
"""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from pyittbind._errors import Error
from pyittbind._text import cause, say

__all__ = ["main"]

_COMMANDS = (
    "run",
    "explain",
    "report",
    "slowest",
    "top",
    "export",
    "view",
    "diff",
    "pack",
    "path",
    "doctor",
)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs a command line, by default this process's, and returns its exit status."""
    try:
        status = _dispatch(list(sys.argv[1:] if argv is None else argv))
        if sys.stdout:
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        # Python flushes stdout again at exit, and would print an error about the closed pipe.
        if sys.stdout:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except (Error, OSError) as error:
        say(cause(error))
        return 1


def _dispatch(words: list[str]) -> int:
    if words == ["--version"]:
        print("pyittbind", _version())
        return 0
    # Load only the command that was named, since some import large libraries. Help needs them all.
    parser = _parser(words[:1] if words and words[0] in _COMMANDS else _COMMANDS)
    try:
        args = parser.parse_args(words or ["--help"])
        status: int = args.execute(args)
    except SystemExit as request:
        return int(request.code or 0)
    return status


def _version() -> str:
    from importlib import metadata

    try:
        return metadata.version("pyittbind")
    except metadata.PackageNotFoundError:
        return "(from a checkout that is not installed)"


def _parser(commands: Sequence[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="pyittbind",
        description="Record ITT annotations into one timeline, and see where the time went.",
        epilog="Start with: pyittbind run script.py",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in commands:
        module = importlib.import_module(f"{__name__}.{name}")
        description = module.__doc__ or ""
        subparser = subparsers.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        module.configure(subparser)
        subparser.set_defaults(execute=module.execute)
    return parser
