"""The library that NVTX's clients load: our collector, or a tool such as Nsight Systems."""

import ctypes
import os

from pyittbind import _lib, _paths
from pyittbind._attach._binding import NVTX_VARIABLE


def names_our_collector() -> bool:
    """Whether NVTX's clients are sent to our collector, of whichever installation."""
    named = os.environ.get(NVTX_VARIABLE, "")
    return os.path.basename(named) == os.path.basename(_paths.collector())


def other_tool() -> str | None:
    """The tool that has taken NVTX's variable, if any."""
    return None if names_our_collector() else os.environ.get(NVTX_VARIABLE) or None


def wants_annotations() -> bool:
    # The nvtx package has the same switch, and takes any value to mean off.
    return bool(other_tool()) and not os.environ.get("NVTX_DISABLE")


def forward(collector: ctypes.CDLL) -> str | None:
    """Has the collector send its events to that tool. Returns the tool's path if it does."""
    if not hasattr(collector, "pyittbind_collector_forward_to_nvtx"):
        return None
    library = _lib.load(collector._name, _lib.NVTX, keep_gil=True)
    tool: bytes | None = library.pyittbind_collector_forward_to_nvtx()
    return os.fsdecode(tool) if tool else None
