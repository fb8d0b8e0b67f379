"""Runs driver.cpp, and reads what it recorded."""

import os
from collections import Counter, namedtuple

from harness import run
from pyittbind import trace
from trace_files.packed import FIELDS

# Set this to "address,undefined" or "thread" to test a collector built with that sanitizer.
SANITIZER = os.environ.get("SANITIZER", "")
SANITIZER_FLAGS = [f"-fsanitize={SANITIZER}"] if SANITIZER else []

OUTPUTS = {"packed": {"PYITTBIND_OUTPUT": "out"}, "sea": {"INTEL_SEA_SAVE_TO": "out/pid"}}


Record = namedtuple("Record", ["time", "tid", "kind", *FIELDS[:-1], "data"])


class Driver:
    def __init__(self, program, collector, folder, output):
        self.program = program
        self.folder = folder
        self.out = folder / "out"
        self.output = output
        self.variables = {"INTEL_LIBITTNOTIFY64": collector, **OUTPUTS[output]}

    def run(self, script, *, status=0, under=(), **variables):
        """Runs a script whose lines are separated by newlines or semicolons."""
        options = {
            # Leaks are not checked after a fork, because the child cannot free the memory of its
            # parent's other threads. Dynamic TLS is not tracked, because the leak checker itself
            # crashes on that of a thread that is still running.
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
        """Returns the numbers that the script printed."""
        return [int(line) for line in self.result.stdout.split()]


def dump_records(program, folder):
    """Returns the events of the folder's one packed file in time order, as dump.cpp prints them."""
    (path,) = folder.iterdir()
    rows = (line.split(" ") for line in run([program, path], cwd=folder).stdout.splitlines())
    return sorted(Record(*map(int, numbers), bytes.fromhex(data)) for *numbers, data in rows)


def shell(prelude):
    """Returns a value for `under` that runs a shell command before the driver."""
    return ["bash", "-c", f'{prelude} && exec "$0"']


def finished(recorded):
    """Counts the finished tasks of each name."""
    return Counter(task.name for task in recorded.tasks() if task.finished)


def unfinished(recorded):
    return [task.name for task in recorded.tasks() if not task.finished]


def only(recorded, name):
    (task,) = [task for task in recorded.tasks() if task.name == name]
    return task
