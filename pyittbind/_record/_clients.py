"""Other libraries' annotations, which reach a collector only if it was named before they loaded."""

import ctypes
import os
import warnings
from pathlib import Path

from pyittbind import _paths
from pyittbind._attach import _binding
from pyittbind._core import _callers
from pyittbind._record import _startup

# These libraries create their domains as they load. A domain that is created while no collector is
# named never records. By a part of the library's path: its name, and its module.
_CLIENTS = {
    "/libtorch_cpu.so": ("PyTorch", "torch"),
    "/libopenvino.so": ("OpenVINO", "openvino"),
    "/pyitt/native.": ("pyitt", "pyitt"),
}

_missed: list[tuple[str, str]] = []
_warned: set[str] = set()


def invite() -> ctypes.CDLL:
    """Attaches our collector, and names it for the libraries that are yet to load."""
    collector = _binding.attach_own_collector()
    _startup.prepare()
    if not os.environ.get(_binding.VARIABLE):
        loaded = Path("/proc/self/maps").read_bytes()
        _missed[:] = [client for file, client in _CLIENTS.items() if file.encode() in loaded]
        os.environ[_binding.VARIABLE] = _paths.collector()
    return collector


def warn_of_missed_libraries(collector: ctypes.CDLL) -> None:
    """Warns of libraries that were loaded too early: the program once, and each trace."""
    for library, module in _missed:
        message = (
            f"{library} was imported before a collector was named, so its annotations are missing; "
            f"call pyittbind.preload() before `import {module}`"
        )
        collector.pyittbind_collector_note(message.encode())
        if library not in _warned:
            _warned.add(library)
            warnings.warn(message, RuntimeWarning, stacklevel=_callers.program_frame()[1])
