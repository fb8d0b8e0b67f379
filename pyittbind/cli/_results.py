"""What `run` shows and leaves once the program has ended."""

import shlex
import sys
from pathlib import Path

from pyittbind import trace
from pyittbind._record import _folders
from pyittbind.cli import _terminal
from pyittbind.cli._messages import say
from pyittbind.trace.events import Task, ThreadName

# About five million tasks. Beyond that a browser struggles, and the user should choose a window.
_LARGE_BYTES = 64 << 20
_SUMMARY_ROWS = 15


def present(folder: Path, *, quiet: bool) -> bool:
    """Prints the summary and writes the timeline. Returns False if there is nothing to show."""
    with _terminal.progress("Reading") as progress:
        recording = trace.open(folder, progress=progress)
        if _is_empty(recording) and not recording.warnings:
            return False
        summary = None if quiet else recording.summary(top=_SUMMARY_ROWS)
        warnings = recording.warnings
    if summary is None:
        for warning in warnings:
            say(f"warning: {warning}")
    elif sys.stderr:
        _terminal.show(summary, sys.stderr)
        print(file=sys.stderr)
    _leave_timeline(folder, quiet)
    return True


def _is_empty(recording: trace.Trace) -> bool:
    """Whether it holds only what the collector notes unasked: threads' names, and pauses."""
    return all(
        isinstance(event, ThreadName)
        or (isinstance(event, Task) and (event.domain, event.name) == ("IntelSEAPI", "PAUSE"))
        for event in recording.events()
    )


def _leave_timeline(folder: Path, quiet: bool) -> None:
    timeline = folder / _folders.TIMELINE
    folder_word, timeline_word = shlex.quote(str(folder)), shlex.quote(str(timeline))
    timeline.unlink(missing_ok=True)  # One from before --append would mislead.
    with _terminal.progress("Exporting") as progress:
        recording = trace.open(folder, progress=progress)
        if recording.size <= _LARGE_BYTES:
            recording.export(timeline)
    if recording.size > _LARGE_BYTES:
        say(
            f"no timeline was made, since the recording is large ({recording.size >> 20} MiB); "
            "--start, --end and --min-duration bring it down to what a browser opens:"
        )
        say(f"  pyittbind export {folder_word} -o {timeline_word}")
    elif not quiet:
        say(f"open {timeline_word} in https://ui.perfetto.dev, or: pyittbind view {folder_word}")
