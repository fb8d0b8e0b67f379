"""Other libraries' annotations, which reach a collector only if it was named before they loaded."""

import ctypes
import os
import warnings
from pathlib import Path

from pyittbind import _binding, _paths

# Each makes its domains while it loads, and those made with no collector named stay dead.
_CLIENTS = {
    "/libtorch_cpu.so": ("PyTorch", "torch"),
    "/libopenvino.so": ("OpenVINO", "openvino"),
    "/pyitt/native.": ("pyitt", "pyitt"),
}

_too_late: list[tuple[str, str]] = []


def invite() -> ctypes.CDLL:
    """Attaches our collector, and names it for the libraries that are yet to load."""
    collector = _binding.attach_own_collector()
    if not os.environ.get(_binding.VARIABLE):
        loaded = Path("/proc/self/maps").read_bytes()
        _too_late[:] = [client for file, client in _CLIENTS.items() if file.encode() in loaded]
        os.environ[_binding.VARIABLE] = _paths.collector()
    return collector


def warn_of_latecomers(collector: ctypes.CDLL) -> None:
    """Warns the caller of a public function, and the traces that are being written."""
    for library, module in _too_late:
        message = (
            f"{library} was imported before a collector was named, so its annotations are missing; "
            f"call pyittbind.preload() before `import {module}`"
        )
        collector.pyittbind_collector_note(message.encode())
        warnings.warn(message, RuntimeWarning, stacklevel=3)
