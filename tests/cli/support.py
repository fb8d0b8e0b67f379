"""What the command-line tests share."""

import contextlib
import subprocess
import sys
import textwrap
from pathlib import Path

from harness import environment
from pyittbind import trace

PYITTBIND = [sys.executable, "-m", "pyittbind"]


def script(folder, body, name="script.py"):
    """Writes a script that has `itt`, `os` and `sys` at hand, and returns its name."""
    head = "import os, sys\nimport pyittbind as itt\n"
    Path(folder, name).write_text(head + textwrap.dedent(body), encoding="utf-8")
    return name


def one_task(folder):
    """A script that records a task named by its first argument."""
    return script(folder, "with itt.task(sys.argv[1]): pass")


def names(folder):
    return [task.name for task in trace.open(folder).tasks()]


def only_line(result):
    """The single line that a command printed, on stderr."""
    assert result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


@contextlib.contextmanager
def started(*arguments, cwd, env=None, **options):
    """A running `pyittbind`, in a session of its own, with its streams as text pipes."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(
        [*PYITTBIND, *map(str, arguments)],
        cwd=cwd,
        env=environment(**(env or {})),
        text=True,
        start_new_session=True,
        **(pipes | options),
    ) as process:
        try:
            yield process
        finally:
            process.kill()
