"""Estimates the work of a timeline in advance, so that `run` makes one unasked only if it is small.

The unit is what a plain task needs of the time or of the memory that `run` allows.
"""

from pyittbind.trace._kinds.registry import KINDS
from pyittbind.trace._read.source import Source

# This many plain tasks take a few seconds, and a browser struggles with more.
_LIMIT = 5_000_000
# Counting the tasks would take a pass of its own, but their size gives an upper bound. Size also
# stands for arguments and long texts.
_BYTES_OF_A_TASK = 13
# Each distinct name stays in memory, and each process has files to open.
_NAME, _PROCESS = 10, 3000


def is_quick(source: Source) -> bool:
    """Tells whether a timeline of the whole trace takes only seconds, and less than 300 MB."""
    work = source.size // _BYTES_OF_A_TASK + _PROCESS * len(source.recordings)
    if work > _LIMIT:
        return False
    for survey in source.survey():
        counts = survey.record_counts
        work += sum(kind.timeline_work * counts.get(kind.record, 0) for kind in KINDS.values())
        work += _NAME * survey.name_count
    return work <= _LIMIT
