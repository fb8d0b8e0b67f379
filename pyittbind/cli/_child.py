"""Runs a command so that signals and the exit status are as they would be without us."""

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


class _Witness:
    """An idle process beside the command, which shows whether a signal went to all of us.

    Ctrl-C, mpirun and Slurm signal the whole group. Passing that on would deliver it twice, and a
    second Ctrl-C breaks into the clean-up of the first. The signal itself does not say who else got
    it, but it stays pending in the witness, which inherits our blocked signals.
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
        """The signals that reached the witness since the last call."""
        if self._process is None:
            return set()
        time.sleep(_GROUP_DELIVERY_SECONDS)
        pending = 0
        with contextlib.suppress(OSError, IndexError):  # Some sandboxes have no such line.
            status = Path(f"/proc/{self._process.pid}/status").read_text()
            pending = int(status.partition("ShdPnd:")[2].split()[0], 16)
        if pending:
            successor = self._start()
            self.close()
            self._process = successor
        return {number for number in _PASSED_ON if pending >> (number - 1) & 1}

    def close(self) -> None:
        if self._process:
            self._process.communicate()


def inherited_environment() -> dict[str, str]:
    """Our environment, without the LC_CTYPE that Python adds to it in the C locale."""
    environment = dict(os.environ)
    with contextlib.suppress(OSError):
        if b"\0LC_CTYPE=" not in b"\0" + Path("/proc/self/environ").read_bytes():
            environment.pop("LC_CTYPE", None)
    return environment


def run(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """Waits for the command. Returns its exit status, or minus the signal that ended it."""
    prctl = _lib.load("", _lib.LIBC).prctl
    awaited = {*_PASSED_ON, signal.SIGCHLD}
    # If this were ignored, the kernel would discard the exit status.
    on_child = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)

    def prepare() -> None:
        prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)  # The one signal that we cannot pass on.
        signal.signal(signal.SIGCHLD, on_child)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    try:
        # Descriptors stay open: MPI launchers and make talk through inherited ones.
        child = subprocess.Popen(command, env=environment, close_fds=False, preexec_fn=prepare)
        with contextlib.closing(_Witness()) as witness:
            while child.poll() is None:
                number = signal.sigwait(awaited)
                if number != signal.SIGCHLD:
                    _pass_on(number, child, witness)
        _take_pending()  # These were meant for the command.
        return child.returncode
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        signal.signal(signal.SIGCHLD, on_child)


def _pass_on(first: int, child: "subprocess.Popen[bytes]", witness: _Witness) -> None:
    to_group = witness.received()
    if os.getpgid(child.pid) != os.getpgrp():
        to_group.clear()
    for number in {first, *_take_pending()} - to_group:
        child.send_signal(number)


def _take_pending() -> list[int]:
    return [info.si_signo for info in iter(lambda: signal.sigtimedwait(_PASSED_ON, 0), None)]


def end_like(status: int) -> int:
    """Dies of the signal that ended the command, if one did. Otherwise returns its status."""
    if status >= 0:
        return status
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # Our core would overwrite the command's.
    if -status != signal.SIGKILL:
        signal.signal(-status, signal.SIG_DFL)
    signal.raise_signal(-status)
    return 128 - status
