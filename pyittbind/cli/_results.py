"""Prints the summary and writes the timeline, once the program under `run` has ended."""

import shlex
import sys
from pathlib import Path

from pyittbind import trace
from pyittbind._record import _folders
from pyittbind._text import say
from pyittbind.cli import _terminal
from pyittbind.trace.events import Task, ThreadName

_SUMMARY_ROWS, _FINDINGS = 15, 3


def present(folder: Path, *, quiet: bool) -> bool:
    """Prints the summary and writes the timeline. Returns False if there is nothing to show."""
    with _terminal.progress("Reading") as progress:
        recording = trace.open(folder, progress=progress)
        if _is_empty(recording) and not recording.warnings:
            return False
        summary = None if quiet else recording.summary(top=_SUMMARY_ROWS)
        explanation = {} if quiet else recording.explain()
        warnings = recording.warnings
    if summary is None:
        for warning in warnings:
            say(f"warning: {warning}")
    elif sys.stderr:
        _terminal.show(summary, sys.stderr)
        print(file=sys.stderr)
        if explanation["findings"]:
            _terminal.show(trace.finding_lines(explanation, str(folder), _FINDINGS), sys.stderr)
            print(file=sys.stderr)
    _leave_timeline(folder, quiet)
    return True


def _is_empty(recording: trace.Trace) -> bool:
    """Tells whether the trace has only what the collector adds itself: thread names and pauses."""
    return all(
        isinstance(event, ThreadName)
        or (isinstance(event, Task) and (event.domain, event.name) == ("IntelSEAPI", "PAUSE"))
        for event in recording.events()
    )


def _leave_timeline(folder: Path, quiet: bool) -> None:
    timeline = folder / _folders.TIMELINE
    folder_word, timeline_word = shlex.quote(str(folder)), shlex.quote(str(timeline))
    timeline.unlink(missing_ok=True)  # After --append, the old one would be out of date.
    with _terminal.progress("Exporting") as progress:
        recording = trace.open(folder, progress=progress)
        if is_quick := trace.has_quick_timeline(recording):
            recording.export(timeline)
    if not is_quick:
        say(
            "no timeline was made, since that would take much time or memory; "
            "--start, --end and --min-duration bring it down to what a browser opens:"
        )
        say(f"  pyittbind export {folder_word} -o {timeline_word}")
    elif not quiet:
        say(f"open {timeline_word} in https://ui.perfetto.dev, or: pyittbind view {folder_word}")
