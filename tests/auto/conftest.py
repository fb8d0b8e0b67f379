import sys
import textwrap

import pytest

import harness
from pyittbind import trace
from pyittbind._attach import _accelerator
from pyittbind._auto import _site

# Busy waiting has no frames of the standard library, and no thread gives the GIL up for it.
PRELUDE = """\
import os, sys, threading, time
def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end: pass
"""


class Scripts:
    """Runs a script that has `os`, `sys`, `threading`, `time` and `spin` at hand."""

    def __init__(self, folder):
        self.folder, self.output = folder, folder / "trace"

    def write(self, source):
        self.source = PRELUDE + textwrap.dedent(source)
        (self.folder / "script.py").write_text(self.source, encoding="utf-8")
        return "script.py"

    def line(self, text):
        """The number of the script's one line that holds `text`."""
        [number] = [n for n, line in enumerate(self.source.splitlines(), 1) if text in line]
        return number

    def run(self, source, *, quiet=True, **options):
        command = [sys.executable, self.write(source)]
        self.result = harness.run(command, cwd=self.folder, **options)
        assert not (quiet and self.result.stderr), self.result.stderr
        return self.result

    def variables(self, **settings):
        """What `run` would set. Leaving `run` itself out saves half of each test's time."""
        named = {f"PYITTBIND_{name.upper()}": value for name, value in settings.items()}
        return harness.recording_to(self.output) | {"PYTHONPATH": _site.FOLDER} | named

    def record(self, source, *, quiet=True, status=0, env=None, **settings):
        self.run(source, quiet=quiet, status=status, env=self.variables(**settings) | (env or {}))
        recorded = trace.open(self.output)
        assert not (quiet and recorded.warnings), recorded.warnings
        return recorded


@pytest.fixture
def scripts(tmp_path):
    if not _accelerator.available:
        harness.unavailable("needs the extension modules")
    return Scripts(tmp_path)
