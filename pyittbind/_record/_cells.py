"""Finds the IPython cell that is running, and the threads that only serve its kernel.

Nothing here imports IPython.
"""

import sys
import threading
from typing import Any, NamedTuple

from pyittbind._core import _threads

_KERNEL_MODULES = ("ipykernel.", "IPython.core.history")


class CellRun(NamedTuple):
    """One execution of a notebook's cell."""

    kernel: str
    # The id of the frontend's request, which differs for each execution.
    request: str
    # JupyterLab and VS Code send the cell's id, but not every frontend does.
    cell_id: str | None
    text: str

    def repeats(self, earlier: "CellRun") -> bool:
        """Whether this is a later execution of the same cell."""
        if self.kernel != earlier.kernel:
            # VS Code numbers the cells anew when it opens a notebook, so an id alone proves little.
            return bool(self.cell_id) and (self.cell_id, self.text) == earlier[2:]
        is_same_cell = self.cell_id == earlier.cell_id and (
            self.cell_id or self.text == earlier.text
        )
        return bool(is_same_cell) and self.request != earlier.request


def kernel() -> Any:
    """The Jupyter kernel that this process is, or None."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return getattr(get_ipython and get_ipython(), "kernel", None)


def executions() -> list[Any]:
    """IPython's `ExecutionInfo` for each cell that the caller runs within, innermost first.

    IPython's events would not do. They come too early for the cell that imports this package, and
    do not tell a cell's own code from a thread or an asyncio task that runs at the same time.
    """
    found = []
    frame: Any = sys._getframe()
    while frame is not None:
        if frame.f_code.co_name == "run_cell_async":
            info = frame.f_locals.get("info")
            if hasattr(info, "raw_cell"):
                found.append(info)
        frame = frame.f_back
    return found


def current() -> CellRun | None:
    """None outside a kernel, and in code that no cell has called, such as a widget's callback."""
    running = kernel()
    if not hasattr(running, "get_parent") or not (cells := executions()):
        return None
    import hashlib

    request = running.get_parent().get("header", {}).get("msg_id")
    cell_id = getattr(cells[-1], "cell_id", None)
    text = hashlib.sha256(ascii(cells[-1].raw_cell).encode()).hexdigest()
    return CellRun(running.ident, request, cell_id, text) if request else None


def ignore_kernel_threads() -> None:
    """Keeps the sampler from the kernel's idle threads, whose waiting would top every table."""
    for thread in threading.enumerate():
        owner = getattr(thread, "_target", None) or type(thread)
        is_kernels = str(getattr(owner, "__module__", "")).startswith(_KERNEL_MODULES)
        # A subshell's thread runs cells.
        if is_kernels and thread.native_id and "Subshell" not in type(thread).__name__:
            _threads.early_wishes[thread.native_id] = None
