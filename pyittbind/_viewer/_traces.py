"""What `Trace.view()` does: exports the timeline, and shows it in a notebook or in a browser."""

import os
import tempfile
import weakref
from pathlib import Path
from typing import TYPE_CHECKING

from pyittbind import _arguments
from pyittbind._record import _cells
from pyittbind._text import say
from pyittbind._viewer import _foreground, _inline
from pyittbind._viewer._server import Page, installed_ui

if TYPE_CHECKING:
    from pyittbind.trace import Trace


def view(trace: "Trace", port: int) -> None:
    if not isinstance(port, int):
        raise _arguments.wrong_type("port", "an int", port)
    if not 0 <= port <= 65535:
        raise ValueError(f"port must be from 0 to 65535, not {port}")
    page = _exported(trace, is_inline=_cells.kernel() is not None)
    for warning in trace.warnings:
        say(f"warning: {warning}")
    if page.is_inline:
        _inline.show(page, port)
    else:
        _foreground.serve_until_interrupted(page, installed_ui(), port)


def _exported(trace: "Trace", *, is_inline: bool) -> Page:
    """The page's file is open but has no name, so even a kernel that is killed leaves nothing."""
    with tempfile.TemporaryDirectory(prefix="pyittbind-") as scratch:
        timeline = Path(scratch, "timeline.pftrace")
        trace.export(timeline)
        descriptor = os.open(timeline, os.O_RDONLY)
    page = Page(Path(f"/proc/self/fd/{descriptor}"), _title(trace), is_inline=is_inline)
    # A request that is being answered holds the page, so its number never means another file.
    weakref.finalize(page, os.close, descriptor)
    return page


def _title(trace: "Trace") -> str:
    path = Path(trace.processes[0].path if trace.processes else "trace")
    return path.parent.name if path.suffix == ".itt" else path.name
