"""Which collector the annotations go to, and the functions that reach it.

A collector that has been attached stays attached until the process ends.
"""

from __future__ import annotations

import os
import sys
from _thread import RLock

from pyittbind._attach import _accelerator
from pyittbind._errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes
    from types import SimpleNamespace

    from pyittbind import _lib as lib
    from pyittbind._attach._loader import Outcome

__all__ = ["attach_named_collector", "attach_own_collector", "lib", "own_collector", "warn"]

VARIABLE = "INTEL_LIBITTNOTIFY64"
NVTX_VARIABLE = "NVTX_INJECTION64_PATH"

attached = False
# Whether the collector is ours. Any other gets only the calls that VTune is documented to show.
own = False
# The result of the latest attempt to attach a collector; None before the first.
outcome: Outcome | None = None
# The path of the NVTX tool, such as Nsight Systems, to which our collector sends every event.
nvtx_tool: str | None = None

# These, and `lib`, exist once `attached` is true. Until then not even ctypes is imported.
has_shim = False
shim: ctypes.CDLL
collecting_garbage: ctypes.c_int
itt: SimpleNamespace
listening: ctypes.c_uint32

_lasting_notes: list[str] = []
_lock = RLock()


def lock() -> RLock:
    """Guards the package's shared state. Reentrant, for signal handlers and finalizers."""
    # While Python finalizes no other thread runs, so no lock is needed. And waiting could hang,
    # since a daemon thread may have been stopped while it held the lock.
    return RLock() if sys.is_finalizing() else _lock


def attach_named_collector() -> None:
    """Attaches the collector or the NVTX tool that the environment names. A failure only warns."""
    named = os.environ.get(VARIABLE)
    if named and not attached and (outcome is None or outcome.named != named):
        from pyittbind._attach import _loader

        _use(_loader.bind_named(named))
    if os.environ.get(NVTX_VARIABLE) and not nvtx_tool:
        _attach_nvtx_tool()


def _attach_nvtx_tool() -> None:
    """Such a tool knows nothing of ITT, so our collector stands between the annotations and it."""
    global nvtx_tool
    from pyittbind._attach import _loader, _nvtx

    if not _nvtx.wants_annotations():
        return
    if outcome is None:
        try:
            _use(_loader.bind_own(instead_of=None))
        except OSError as error:
            warn(f"annotations do not reach the NVTX tool, since the collector is broken ({error})")
    if collector := own_collector():
        nvtx_tool = _nvtx.forward(collector)


def attach_own_collector() -> ctypes.CDLL:
    """Our collector, after attaching it if need be. Raises Error if another is attached."""
    with lock():
        attach_named_collector()
        if not attached:
            from pyittbind._attach import _loader

            _use(_loader.bind_own(instead_of=outcome))
    library = own_collector()
    if library is None:
        raise Error(
            f"the collector {outcome and outcome.collector} is attached, and only pyittbind's own "
            f"can do this; unset {VARIABLE}, or run outside that profiler"
        )
    return library


def own_collector() -> ctypes.CDLL | None:
    """The attached collector, if it is a copy of ours."""
    return outcome.own if outcome else None


def warn(message: str) -> None:
    """Writes a warning to stderr, and into the traces that are being recorded."""
    from pyittbind._attach import _loader

    _loader.warn(message, own_collector())


def note_in_every_trace(message: str) -> bool:
    """Writes a message into the current traces and all later ones. Returns whether it is new."""
    is_new = message not in _lasting_notes
    if is_new:
        _lasting_notes.append(message)
        repeat_notes()
    return is_new


def warn_once(message: str) -> None:
    """Writes a warning to stderr the first time, and into the current traces and all later ones."""
    if note_in_every_trace(message):
        warn(message)


def repeat_notes() -> None:
    """Writes those messages into a trace that has just begun."""
    if collector := own_collector():
        for message in _lasting_notes:
            collector.pyittbind_collector_note(message.encode())


def load_shim() -> None:
    """Makes `shim` and `lib` exist, with or without a collector."""
    global has_shim, shim, lib, collecting_garbage
    if not has_shim:
        from pyittbind import _lib as lib

        shim, collecting_garbage = lib.shim(), lib.garbage_collector_flag()
        if "t" in sys.abiflags:
            shim.pyittbind_expect_no_gil()
        if _accelerator.available:
            _accelerator.native.load(shim._handle, lib.addressof(collecting_garbage))
        has_shim = True


def _use(result: Outcome) -> None:
    global attached, own, outcome, itt, listening
    outcome = result
    if result.collector is None:
        return
    import ctypes

    load_shim()
    itt = lib.entry_points(shim.pyittbind_table())
    listening = ctypes.c_uint32.from_address(shim.pyittbind_listening())
    own = result.own is not None
    attached = True
    if _accelerator.available:
        _accelerator.native.attach(own)


def _renew_lock() -> None:
    global _lock
    _lock = RLock()


os.register_at_fork(after_in_child=_renew_lock)
