"""Decodes tasks: everything that has a begin and an end, so also regions, frames and events."""

from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.base import build
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import columns, looked_up
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import Task, Value

# A task's arguments and its stack.
Details = tuple[dict[str, Value], tuple[str, ...]]

# A plain int, because comparing with an enum's member is slow in a loop.
_METADATA = int(layouts.RecordKind.METADATA)


def tasks(batch: Batch) -> Iterator[Task]:
    rows, recording = batch.tasks, batch.scan.recording
    if not len(rows):
        return iter(())
    process, count = recording.process, len(rows)
    args: list[dict[str, Value]] = [{}] * count
    stacks: list[tuple[str, ...]] = [()] * count
    for position, found in details(batch).items():
        args[position], stacks[position] = found
    batch.scan.sites.load(rows["site"])
    sites = looked_up(batch.scan.sites, rows["site"])
    task_fields = (
        *(map(itemgetter(field), sites) for field in range(3)),
        *(rows[name].tolist() for name in ("start", "duration", "self", "depth")),
        repeat(process.pid),
        rows["tid"].tolist(),
        repeat(process.host),
        repeat(process.rank),
        (rows["flags"] & layouts.UNFINISHED == 0).tolist(),
        (rows["flags"] & layouts.BEGAN_BEFORE != 0).tolist(),
        map(dict.copy, args),
        fields.ids(rows, "id1 id2"),
        fields.ids(rows, "parent1 parent2"),
        looked_up(recording.tracks, rows["track"]),
        stacks,
        [recording.names[group] if group else None for group in rows["group"].tolist()],
    )
    return build(Task, zip(*task_fields, strict=False))


def details(batch: Batch) -> dict[int, Details]:
    """Returns the details of each task that has any, by the task's position in the batch."""
    attached, names = batch.attached, batch.scan.recording.names
    if not len(attached):
        return {}
    # If a task has a stack, its begin record holds it and is its first attached record.
    is_begin = attached["kind"] < _METADATA
    stacks = dict(
        zip(
            np.flatnonzero(is_begin).tolist(), fields.stacks(batch, attached[is_begin]), strict=True
        )
    )
    records = list(zip(columns(attached, "kind type name"), batch.data_of(attached), strict=True))
    positions = np.flatnonzero(batch.tasks["attached"])
    ranges = columns(batch.tasks[positions], "first_attached attached")
    found = {}
    for position, (first, count) in zip(positions.tolist(), ranges, strict=True):
        args: dict[str, Value] = {}
        repeats: Counter[str] | None = None
        for (kind, value_type, name), data in records[first : first + count]:
            if kind != _METADATA:
                continue
            key = values.metadata_key(value_type, names[name])
            # Keep every formatted text, under a numbered key. Other values replace the earlier one.
            if value_type == layouts.FORMATTED and key in args:
                repeats = repeats or Counter()
                repeats[key] += 1
                key = f"{key} {repeats[key] + 1}"
            args[key] = values.metadata(value_type, data)
        found[position] = (args, stacks.get(first, ()))
    return found
