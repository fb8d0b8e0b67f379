"""Other libraries' annotations, which reach a collector only if it was named before they loaded."""

import ctypes
import os
import sys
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
_NVTX_PACKAGE = ("The nvtx package", "nvtx")

_missed: list[tuple[str, str]] = []
_warned: set[str] = set()


def invite(*, nvtx: bool = True) -> ctypes.CDLL:
    """Attaches our collector, and names it for the libraries that are yet to load."""
    collector = _binding.attach_own_collector()
    _startup.prepare()
    if not os.environ.get(_binding.VARIABLE):
        loaded = Path("/proc/self/maps").read_bytes()
        _missed[:] = [client for file, client in _CLIENTS.items() if file.encode() in loaded]
        os.environ[_binding.VARIABLE] = _paths.collector()
    if nvtx and not os.environ.get(_binding.NVTX_VARIABLE):
        if _has_nvtx_package_settled():
            _missed.append(_NVTX_PACKAGE)
        # The attached collector may be another installation's, and only it knows our recordings.
        # But under another file name, it would be taken for another vendor's tool.
        attached, ours = Path(collector._name), Path(_paths.collector())
        is_usable = attached.is_absolute() and attached.name == ours.name
        os.environ[_binding.NVTX_VARIABLE] = str(attached if is_usable else ours)
    return collector


def _has_nvtx_package_settled() -> bool:
    """It looks for a tool when it makes its first domain, which a mere decorator has it do."""
    domains = getattr(sys.modules.get("nvtx.nvtx"), "_get_domain_cached", None)
    has_domains = domains and hasattr(domains, "cache_info") and domains.cache_info().currsize
    return bool(has_domains) and not os.environ.get("NVTX_DISABLE")


def warn_of_missed_libraries(collector: ctypes.CDLL, *, nvtx: bool = True) -> None:
    """Warns of libraries that were loaded too early: the program once, and each trace."""
    for library, module in _missed:
        if (library, module) == _NVTX_PACKAGE and not nvtx:
            continue
        message = (
            f"{library} was imported before a collector was named, so its annotations are missing; "
            f"call pyittbind.preload() before `import {module}`"
        )
        collector.pyittbind_collector_note(message.encode())
        if library not in _warned:
            _warned.add(library)
            warnings.warn(message, RuntimeWarning, stacklevel=_callers.program_frame()[1])
