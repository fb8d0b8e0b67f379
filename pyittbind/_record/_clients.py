"""Other libraries' annotations, which reach a collector only if it was named before they loaded."""

import ctypes
import os
import warnings
from pathlib import Path

from pyittbind import _paths
from pyittbind._attach import _binding
from pyittbind._core import _callers

# Each makes its domains while it loads, and those made with no collector named stay dead.
_CLIENTS = {
    "/libtorch_cpu.so": ("PyTorch", "torch"),
    "/libopenvino.so": ("OpenVINO", "openvino"),
    "/pyitt/native.": ("pyitt", "pyitt"),
}

_too_late: list[tuple[str, str]] = []
_warned: set[str] = set()


def invite() -> ctypes.CDLL:
    """Attaches our collector, and names it for the libraries that are yet to load."""
    collector = _binding.attach_own_collector()
    if not os.environ.get(_binding.VARIABLE):
        loaded = Path("/proc/self/maps").read_bytes()
        _too_late[:] = [client for file, client in _CLIENTS.items() if file.encode() in loaded]
        os.environ[_binding.VARIABLE] = _paths.collector()
    return collector


def warn_of_latecomers(collector: ctypes.CDLL) -> None:
    """Warns the program once, and every trace that is being written."""
    for library, module in _too_late:
        message = (
            f"{library} was imported before a collector was named, so its annotations are missing; "
            f"call pyittbind.preload() before `import {module}`"
        )
        collector.pyittbind_collector_note(message.encode())
        if library not in _warned:
            _warned.add(library)
            warnings.warn(message, RuntimeWarning, stacklevel=_callers.program_frame()[1])
