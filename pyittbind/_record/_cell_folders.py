"""Removes the folders that a notebook's cell got by default, when that cell is run again.

Such a folder has a label that names the cell. The label is a file, so it goes away with the folder
and outlasts the kernel. The new run gets another name, so no path comes to mean other data.
"""

import contextlib
import json
import os
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from pyittbind._record import _cells, _folders, _running
from pyittbind._record._cells import CellRun
from pyittbind._record._claims import Claim

if TYPE_CHECKING:
    from pyittbind._record._recording import Recording

# What `record()` has returned in this kernel.
recordings: "weakref.WeakSet[Recording]" = weakref.WeakSet()


def prepare(claim: Claim, *, is_named: bool, append: bool) -> None:
    """Call it in a kernel, with the package's lock, before recording into a folder just claimed."""
    _cells.ignore_kernel_threads()
    if not append:
        _mark_replaced(claim.folder)
    run = _cells.current()
    # The ranks of a job share their folder, so no single one may remove it.
    if is_named or not run or claim.job.size != 1:
        return
    # A full or read-only disk must not stop the program.
    with contextlib.suppress(OSError):
        for folder in list(claim.folder.parent.glob(f"{_folders.DEFAULT_NAME}*")):
            if _is_replaced_by(run, folder):
                _remove(folder)
        facts = {"place": _place(claim.folder), "pid": os.getpid(), "run": run}
        (claim.folder / _folders.CELL_LABEL).write_text(json.dumps(facts))


def _remove(folder: Path) -> None:
    if left_running := _running.started_here(folder):
        left_running.stop()
    _mark_replaced(folder)
    with contextlib.suppress(OSError):
        _folders.remove([*_folders.recordings(folder), folder / _folders.CELL_LABEL])
        folder.rmdir()  # This fails, as it should, if the user has put a file there.


def _mark_replaced(folder: Path) -> None:
    for recording in recordings:
        if os.path.realpath(recording.path) == os.path.realpath(folder):
            recording._is_replaced = True


def _place(folder: Path) -> list[str]:
    """This changes if the user renames or copies the folder, or runs another notebook."""
    notebook = os.environ.get("JPY_SESSION_NAME", "")
    return [os.uname().nodename, os.path.realpath(folder), notebook]


def _is_replaced_by(run: CellRun, folder: Path) -> bool:
    try:
        facts = json.loads((folder / _folders.CELL_LABEL).read_bytes())
        earlier = CellRun(*facts["run"])
        is_in_use = earlier.kernel != run.kernel and os.path.exists(f"/proc/{facts['pid']}")
        return facts["place"] == _place(folder) and run.repeats(earlier) and not is_in_use
    except (OSError, ValueError, LookupError, TypeError):
        return False
