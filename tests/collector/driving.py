"""Runs driver.cpp, and reads what it recorded."""

import os
from collections import Counter

from harness import run
from pyittbind import trace

# "address,undefined" or "thread": test a collector built with that, as CI does.
SANITIZER = os.environ.get("SANITIZER", "")

OUTPUTS = {"packed": {"PYITTBIND_OUTPUT": "out"}, "sea": {"INTEL_SEA_SAVE_TO": "out/pid"}}


class Driver:
    def __init__(self, program, collector, folder, output):
        self.program = program
        self.folder = folder
        self.out = folder / "out"
        self.output = output
        self.variables = {"INTEL_LIBITTNOTIFY64": collector, **OUTPUTS[output]}

    def run(self, script, *, status=0, under=(), **variables):
        """Runs a script whose lines may also be parted by semicolons."""
        options = {
            # A forked child holds what the parent's other threads had, and cannot free it.
            # The leak checker itself crashes on a live thread's dynamic TLS, if it tracks that.
            "ASAN_OPTIONS": f"detect_leaks={int('fork' not in script)} intercept_tls_get_addr=0",
            "TSAN_OPTIONS": "halt_on_error=1 report_thread_leaks=0 atexit_sleep_ms=0",
        }
        self.result = run(
            [*under, self.program],
            cwd=self.folder,
            env=self.variables | options | variables,
            input=script.replace(";", "\n"),
            status=status,
        )
        self.warnings = self.result.stderr.splitlines()
        return self.result

    def record(self, script, **options):
        self.run(script, **options)
        return trace.open(self.out)

    def numbers(self):
        """What the script printed."""
        return [int(line) for line in self.result.stdout.split()]


def shell(prelude):
    """For `under`: runs the driver after a shell command."""
    return ["bash", "-c", f'{prelude} && exec "$0"']


def finished(recorded):
    """How many tasks of each name ended."""
    return Counter(task.name for task in recorded.tasks() if task.finished)


def unfinished(recorded):
    return [task.name for task in recorded.tasks() if not task.finished]


def only(recorded, name):
    (task,) = [task for task in recorded.tasks() if task.name == name]
    return task
