"""Runs a command, which gets the same signals and gives the same status as if run directly."""

import contextlib
import os
import resource
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from pyittbind import _lib
from pyittbind._record._witness import Witness

_PASSED_ON = {
    signal.SIGHUP,
    signal.SIGINT,
    signal.SIGQUIT,
    signal.SIGABRT,
    signal.SIGUSR1,
    signal.SIGUSR2,
    signal.SIGALRM,
    signal.SIGTERM,
    signal.SIGXCPU,
    signal.SIGWINCH,
    *range(signal.SIGRTMIN, signal.SIGRTMAX + 1),
}
_PR_SET_PDEATHSIG = 1
_GROUP_DELIVERY_SECONDS = 0.02


class _GroupSignals:
    """Tells whether a signal was sent to our whole process group, or only to us.

    Ctrl-C, mpirun and Slurm signal the whole group, so the command has the signal already. Passing
    it on would deliver it twice, and a second Ctrl-C interrupts the clean-up after the first.

    A signal does not say who else received it. So we keep an idle `cat` in the group. It inherits
    our blocked signals, so one that is sent to the group stays pending there, as /proc shows.
    """

    def __init__(self) -> None:
        self._process = self._start()

    @staticmethod
    def _start() -> "subprocess.Popen[bytes] | None":
        cat = shutil.which("cat", path=os.defpath) or shutil.which("cat")
        quiet = subprocess.DEVNULL
        if cat is None:
            return None
        return subprocess.Popen([cat], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet)

    def received(self) -> set[int]:
        """Returns the signals that were sent to the group since the last call."""
        if self._process is None:
            return set()
        time.sleep(_GROUP_DELIVERY_SECONDS)
        pending = 0
        with contextlib.suppress(OSError, IndexError):  # Some sandboxes lack the line ShdPnd.
            status = Path(f"/proc/{self._process.pid}/status").read_text()
            pending = int(status.partition("ShdPnd:")[2].split()[0], 16)
        if pending:
            # A pending signal cannot be cleared from outside, so replace the process.
            successor = self._start()
            self.close()
            self._process = successor
        return {number for number in _PASSED_ON if pending >> (number - 1) & 1}

    def close(self) -> None:
        if self._process:
            self._process.communicate()


def inherited_environment() -> dict[str, str]:
    """Returns our environment, without the LC_CTYPE that Python adds in the C locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):
        if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
            environment.pop("LC_CTYPE", None)
    return environment


def run(command: Sequence[str], environment: Mapping[str, str], witness: Witness) -> int:
    """Waits for the command. Returns its exit status, or minus the signal that ended it."""
    prctl = _lib.load("", _lib.LIBC).prctl
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    # If our parent left SIGCHLD ignored, the kernel would discard the exit status.
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def prepare() -> None:
        # We cannot catch SIGKILL to pass it on, so have the kernel send it when we die.
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        # Leave file descriptors open, since MPI launchers and make talk through inherited ones.
        child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare)
        with contextlib.closing(_GroupSignals()) as group_signals, witness.watching(child.pid):
            while child.poll() is None:
                number = signal.sigwait(awaited)
                if number != signal.SIGCHLD:
                    _pass_on(number, child, group_signals)
        _take_pending()  # Discard late signals, which were meant for the command.
        return child.returncode
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGCHLD, on_child)


def _pass_on(first: int, child: "subprocess.Popen[bytes]", group_signals: _GroupSignals) -> None:
    to_group = group_signals.received()
    if os.getpgid(child.pid) != os.getpgrp():
        to_group.clear()
    for number in {first, *_take_pending()} - to_group:
        child.send_signal(number)


def _take_pending() -> list[int]:
    return [info.si_signo for info in iter(lambda: signal.sigtimedwait(_PASSED_ON, 0), None)]


def end_like(status: int) -> int:
    """If a signal killed the command, kills us with the same one. Otherwise returns the status."""
    if status >= 0:
        return status
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Keep the command's core dump.
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    return 128 - status
