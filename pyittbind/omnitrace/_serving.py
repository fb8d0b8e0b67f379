"""Python functions as the callbacks of another program."""

import contextlib
import ctypes
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from pyittbind._attach import _binding
from pyittbind._core import _waiting
from pyittbind._errors import Error
from pyittbind.omnitrace import _callbacks, _files, _gate, _libraries, _operations
from pyittbind.omnitrace._callbacks import Annotated, Named, Switch

if TYPE_CHECKING:
    from subprocess import Popen

_Path = str | os.PathLike[str]

# This is CHANNEL_VARIABLE in native/omnitrace/channel.h.
_VARIABLE = "PYITTBIND_OMNITRACE_SERVER"
# Ctrl-C in a terminal reaches the program too, and it gets this long to end by itself.
_GRACE_SECONDS = 0.25


class ExitStatus(int):
    """A program's exit status, with the number of its calls that were dropped."""

    dropped = 0

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def serve(
    command: _Path | Sequence[_Path],
    *,
    start_trace: Switch | None = None,
    stop_trace: Switch | None = None,
    start_thread_trace: Switch | None = None,
    stop_thread_trace: Switch | None = None,
    push_region: Named | None = None,
    pop_region: Named | Switch | None = None,
    progress: Named | None = None,
    push_annotated_region: Annotated | None = None,
    pop_annotated_region: Annotated | None = None,
    annotated_progress: Annotated | None = None,
    chain: bool = False,
    capacity: int = 1_000_000,
    cwd: _Path | None = None,
    env: Mapping[str, str] | None = None,
) -> ExitStatus:
    """Runs a program, and calls these callbacks for its omnitrace calls and its children's.

    The callbacks are as for `configure`. They run on this thread, in the order of the calls. The
    program never waits for them: up to `capacity` calls wait instead, and more are dropped. With
    `chain`, the program also passes its calls to its ITT collector.

    Returns the exit status as `subprocess.call` does. Its `dropped` counts the dropped calls.
    """
    # This module is loaded with `region`, whose users should not pay for the import.
    import subprocess

    callbacks = (
        *(start_trace, stop_trace, start_thread_trace, stop_thread_trace),
        *(push_region, pop_region, progress),
        *(push_annotated_region, pop_annotated_region, annotated_progress),
    )
    routes = _callbacks.routes(callbacks, queued=True)
    capacity = _callbacks.checked_capacity(capacity)
    if not command:
        raise ValueError("command must name a program")
    _gate.open_once()
    gate = _libraries.gate()
    with _receiver(routes, capacity, chain) as receiver:
        environment = dict(os.environ if env is None else env)
        environment |= _files.bridge_variables(environment)
        environment[_VARIABLE] = gate.pyittbind_gate_receiver_address(receiver).decode()
        program = subprocess.Popen(command, cwd=cwd, env=environment)
        try:
            _deliver(receiver, routes, program)
        finally:
            _end(program)
        status = ExitStatus(program.returncode)
        status.dropped = gate.pyittbind_gate_receiver_close(receiver)
    if status.dropped:
        _binding.warn(
            f"{status.dropped} omnitrace calls were dropped: serve()'s capacity of {capacity} was "
            "too small, or a signal had interrupted or stopped another call"
        )
    return status


@contextlib.contextmanager
def _receiver(routes: _operations.Routes, capacity: int, chain: bool) -> Iterator[ctypes.c_void_p]:
    gate, receiver = _libraries.gate(), ctypes.c_void_p()
    mask = _operations.mask(routes)
    if error := gate.pyittbind_gate_receiver_create(mask, capacity, bool(chain), receiver):
        raise Error(f"cannot make shared memory for {capacity} calls: {os.strerror(error)}")
    try:
        yield receiver
    finally:
        gate.pyittbind_gate_receiver_close(receiver)
        gate.pyittbind_gate_receiver_destroy(receiver)


def _deliver(
    receiver: ctypes.c_void_p, routes: _operations.Routes, program: "Popen[bytes]"
) -> None:
    receive = _libraries.gate(keep_gil=True).pyittbind_gate_receive
    # This polls, so that a call costs the program no system call to wake Python.
    while program.poll() is None:
        _waiting.until(lambda: receive(receiver, routes) or program.poll() is not None)
    # Children that outlive the program could otherwise keep this going for ever.
    _libraries.gate().pyittbind_gate_receiver_close(receiver)
    while receive(receiver, routes):
        pass


def _end(program: "Popen[bytes]") -> None:
    """If an exception has interrupted `serve`, the program must not run on unseen."""
    try:
        _waiting.until(lambda: program.poll() is not None, time.monotonic() + _GRACE_SECONDS)
    finally:
        program.kill()
        program.wait()
