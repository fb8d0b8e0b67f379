"""Decodes tasks: everything that has a begin and an end, so also regions, frames and events."""

from collections import Counter
from collections.abc import Iterator
from itertools import repeat
from operator import itemgetter

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._kinds.base import Anchors, Row, build
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array, columns, looked_up
from pyittbind.trace._read.grouping import Groups, Texts, spread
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


def open_rows(batch: Batch, rows: Array) -> Iterator[tuple[int, Row]]:
    """Yields the tid of each of these unfinished tasks, and the task as JSON has it."""
    found = details(batch._replace(tasks=rows)) if len(rows) else {}
    for position, row in enumerate(columns(rows, "site tid depth start duration")):
        site, tid, depth, start, duration = row
        args = found[position][0] if position in found else {}
        times = {"depth": depth, "start_ns": start, "duration_ns": duration}
        yield tid, batch.scan.sites[site]._asdict() | times | {"args": values.json_safe(args)}


def names(batch: Batch, rows: Array) -> Texts:
    batch.scan.sites.load(rows["site"])
    return Texts.of(lambda site: batch.scan.sites[site].name, rows["site"])


def anchors(rows: Array) -> Anchors:
    return Anchors(rows["start"], rows["tid"], rows["began"])


def attached_records(batch: Batch) -> tuple[Array, Array]:
    """Returns the position in the batch of each attached record's task, and those records."""
    owners, positions = spread(batch.tasks["first_attached"], batch.tasks["attached"])
    # Unless some tasks were left out, these are all of them already.
    is_all = len(positions) == len(batch.attached)
    return owners, batch.attached if is_all else batch.attached.take(positions)


def add_metadata(arguments: Arguments, batch: Batch, owners: Array, attached: Array) -> None:
    """Adds the arguments that `details` gives, without making a Python object for each."""
    arguments.add_metadata(*metadata_records(batch, owners, attached), batch.data)


def metadata_records(batch: Batch, owners: Array, attached: Array) -> tuple[Array, Texts, Array]:
    """Keeps those of `attached_records` that are arguments. Returns owners, keys and records."""
    if not (is_metadata := attached["kind"] == _METADATA).all():
        owners, attached = owners[is_metadata], attached.compress(is_metadata)
    keys = fields.metadata_keys(batch, attached)
    if (to_number := attached["type"] == layouts.FORMATTED).any():
        groups, texts = Groups(owners, keys.positions), keys.distinct
        to_number[groups.firsts] = False
        keys = Texts.of(
            lambda key, repeats: f"{texts[key]} {repeats + 1}" if repeats else texts[key],
            keys.positions,
            groups.counted_so_far(to_number) * to_number,
        )
    return owners, keys, attached


def add_stacks(arguments: Arguments, batch: Batch, owners: Array, attached: Array) -> None:
    is_begin = attached["kind"] < _METADATA
    fields.add_stacks(arguments, batch, owners[is_begin], attached.compress(is_begin))
