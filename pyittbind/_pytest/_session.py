"""Starts and stops the recording of `pytest --pyittbind=DIR`."""

import contextlib
import errno
import fcntl
import os
import warnings
from pathlib import Path

import pytest

import pyittbind as itt
from pyittbind._pytest._tests import TestTasks
from pyittbind._record import _folders, _running
from pyittbind._text import printable

# This file says that the recording beside it is pytest's own, and so may be replaced. It is locked
# while that recording runs.
_LABEL = ".pyittbind-pytest"
_ONLY_ASKING = ("collectonly", "help", "version", "markers", "showfixtures", "setupplan")


def start(config: pytest.Config) -> None:
    options = config.known_args_namespace
    if not options.pyittbind:
        raise pytest.UsageError("--pyittbind needs the name of a folder")
    if any(getattr(options, name, False) for name in _ONLY_ASKING):
        return  # No test will run, so the last recording stays.
    folder = Path(options.pyittbind).expanduser().absolute()
    cleanup = contextlib.ExitStack()
    config.add_cleanup(cleanup.close)
    notes: list[str] = []
    try:
        # A suite that turns warnings into errors must still run.
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", RuntimeWarning)
            _record(folder, cleanup, notes)
    except (itt.Error, OSError) as error:
        raise pytest.UsageError(printable(f"--pyittbind: {error}")) from None
    notes += [f"warning: {one.message}" for one in caught]
    config.pluginmanager.register(TestTasks(), "pyittbind-tests")
    config.pluginmanager.register(_Summary(notes), "pyittbind-summary")


def _record(folder: Path, cleanup: contextlib.ExitStack, notes: list[str]) -> None:
    if _running.is_inherited(folder):
        # This is a worker of xdist's, or `pyittbind run` is recording into the same folder.
        return
    had_recording = bool(_folders.recordings(folder))
    if had_recording and not (folder / _LABEL).exists():
        raise itt.Error(f"{folder} holds a recording that pytest did not make; choose another")
    if folder.exists() and not folder.is_dir():
        raise itt.Error(f"{folder} is not a folder")
    folder.mkdir(parents=True, exist_ok=True)
    label = cleanup.enter_context((folder / _LABEL).open("w"))
    try:
        fcntl.lockf(label, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        # Any other error means that the file system has no locks, which need not stop the tests.
        if error.errno in (errno.EAGAIN, errno.EACCES):
            if "PYTEST_XDIST_WORKER" not in os.environ:
                raise itt.Error(f"another pytest is recording into {folder}") from None
            # This worker was started without the controller's environment, as over ssh.
            cleanup.enter_context(itt.record(folder, append=True))
            return
    cleanup.enter_context(itt.record(folder, overwrite=True))
    notes.append(f"recorded into {folder}" + ", in place of the last recording" * had_recording)


class _Summary:
    def __init__(self, notes: list[str]) -> None:
        self._notes = notes

    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        for note in self._notes:
            terminalreporter.write_line(printable(f"pyittbind: {note}"))
