"""The summary of a cell, with the notebook's names for cells, and without the kernel's calls."""

import traceback
from typing import Any

from pyittbind.trace import Summary, Trace
from pyittbind.trace._analysis.report import Analysis

_ROWS = 10


def of_cell(trace: Trace, shell: Any, callers: set[tuple[str, str]]) -> Summary:
    """`callers` are the functions through which the kernel ran the cell."""
    analysis = Analysis(trace._source, by=None, by_arg=None, tree=False, sort=None, top=_ROWS)
    # Some twenty of them lie under every sample, and would fill the table.
    analysis.rows["samples"] = [
        row
        for row in analysis.rows["samples"]
        if row["self_ns"] or (row["file"], row["function"].rpartition(".")[2]) not in callers
    ]
    for row in (*analysis.rows["lines"], *analysis.rows["samples"]):
        row["file"] = _cell_name(row["file"], shell)
    return Summary(analysis)


def kernel_callers(shell: Any) -> set[tuple[str, str]]:
    """The file and name of each function on this thread's stack, but for those of cells."""
    return {
        (frame.f_code.co_filename, frame.f_code.co_name)
        for frame, _ in traceback.walk_stack(None)
        if frame.f_globals is not shell.user_global_ns
    }


def _cell_name(file: str, shell: Any) -> str:
    """A kernel compiles each cell under a name such as /tmp/ipykernel_81/2950133.py."""
    # Old releases of IPython lack this method. It returns ("Cell", "In[3]"), or None.
    describe = getattr(shell.compile, "format_code_name", None)
    label = describe and describe(file)
    return str(label[1]) if label else file
