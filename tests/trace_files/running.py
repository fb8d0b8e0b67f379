"""Programs that stay alive, and wait at chosen places, while a test reads their recording."""

import contextlib
import os
import signal
import struct
import subprocess
import sys
import textwrap
import time

import harness

PRELUDE = """\
import os, sys, threading
import pyittbind as itt
def pause():
    print(flush=True)
    sys.stdin.readline()
"""


class Program:
    """Runs `source` up to its first `pause()`. With `run`, it does so under those options."""

    def __init__(self, source, script, folder, run=None, env=None):
        self.folder = folder
        script.write_text(PRELUDE + textwrap.dedent(source))
        command, env = [sys.executable, script], env or {}
        if run is None:
            env = harness.recording_to(folder) | env
        else:
            command = [sys.executable, "-m", "pyittbind", "run", "-o", folder, *run, *command]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
        self.process = subprocess.Popen(
            command, env=harness.environment(**env), start_new_session=True, **pipes
        )
        assert self.process.stdout.readline()

    def go_on(self):
        """Lets it run until its next `pause()`."""
        self.process.stdin.write(b"\n")
        assert self.process.stdout.readline()

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait() == 0

    def kill(self):
        if not self.process.stdout.closed:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        with self.process:
            pass


def until(condition):
    """Returns the first true result. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def move_to_other_host(folder, clock_behind_ns=0):
    """Gives each file another boot id and wall clock, and takes away its header's checksum."""
    for path in folder.glob("*.itt"):
        with path.open("r+b", buffering=0) as file:
            [wall] = struct.unpack("<Q", os.pread(file.fileno(), 8, 32))
            changes = {248: bytes(8), 32: struct.pack("<Q", wall - clock_behind_ns), 80: b"other"}
            for offset, content in changes.items():
                os.pwrite(file.fileno(), content, offset)
