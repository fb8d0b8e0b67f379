"""Turns a batch's rows into the typed events."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from operator import itemgetter
from typing import Any, TypeVar, get_args

import numpy as np

from pyittbind.trace import _layouts as native
from pyittbind.trace import _values
from pyittbind.trace import events as model
from pyittbind.trace._layouts import Kind
from pyittbind.trace._native import Rows, columns
from pyittbind.trace._scan import Batch
from pyittbind.trace.events import Event, Id, Task, Value

_E = TypeVar("_E", bound=Event)
Details = tuple[dict[str, Value], tuple[str, ...]]

_SCOPES = dict(enumerate(get_args(model.Scope)))
_RELATIONS = {
    1: "dependent_on",
    2: "sibling_of",
    3: "parent_of",
    4: "continuation_of",
    5: "child_of",
    6: "continued_by",
    7: "predecessor_to",
}
_SYNC_ACTIONS = ("create", "rename", "prepare", "cancel", "acquired", "releasing", "destroy")
_BARRIER = 1
_SIGNED, _DOUBLE = 2, 8


def events(batch: Batch) -> Iterator[Event]:
    """Every event, in the order of the calls. A task stands where it ended."""
    if not len(batch.records) and not batch.thread_names:
        return tasks(batch)
    sources: list[Iterator[Event]] = [tasks(batch), iter(batch.thread_names.values())]
    orders = [batch.tasks["order"], np.array(list(batch.thread_names), np.uint32)]
    decoded: list[Event]
    for event_type in _DECODERS:
        rows, decoded = rows_and_events(batch, event_type)
        orders.append(rows["order"])
        sources.append(iter(decoded))
    turns = np.repeat(np.arange(len(sources)), list(map(len, orders)))
    return map(next, _looked_up(sources, turns[np.argsort(np.concatenate(orders))]))


def count(batch: Batch) -> int:
    """How many events `events` gives when nothing is selected, without making them."""
    kinds = batch.records["kind"]
    others = np.isin(kinds, [kind for kind, _ in _DECODERS.values()]).sum() if len(kinds) else 0
    return len(batch.tasks) + len(batch.thread_names) + int(others)


def events_of(batch: Batch, event_type: type[_E]) -> list[_E]:
    """Those of one type other than Task. Syncs may be asked for only once, of every batch."""
    return rows_and_events(batch, event_type)[1]


def rows_and_events(batch: Batch, event_type: type[_E]) -> tuple[Rows, list[_E]]:
    if not len(batch.records):
        return batch.records, []
    kind, decode = _DECODERS[event_type]
    rows = batch.records[batch.records["kind"] == kind]
    if kind == Kind.SYNC:
        rows = rows[rows["type"] < len(_SYNC_ACTIONS)]
    if not len(rows):
        return rows, []
    decoded = list(_build(event_type, decode(batch, rows)))
    kept = rows["flags"] & native.OUTSIDE_WINDOW == 0
    selection = batch.scan.selection
    if selection.domains or selection.names:
        # An arrow belongs to its tasks, whatever its own name.
        by_name = kind != Kind.RELATION
        kept &= [
            selection.keeps(getattr(event, "domain", ""), str(event[1]) if by_name else None)
            for event in decoded
        ]
    if kept.all():
        return rows, decoded
    return rows[kept], [event for event, keep in zip(decoded, kept.tolist(), strict=True) if keep]


def tasks(batch: Batch) -> Iterator[Task]:
    rows, recording = batch.tasks, batch.scan.recording
    if not len(rows):
        return iter(())
    process, count = recording.process, len(rows)
    args: list[dict[str, Value]] = [{}] * count
    stacks: list[tuple[str, ...]] = [()] * count
    for position, found in details(batch).items():
        args[position], stacks[position] = found
    sites = _looked_up(batch.scan.sites, rows["site"])
    fields = (
        *(map(itemgetter(field), sites) for field in range(3)),
        *(rows[name].tolist() for name in ("start", "duration", "self", "depth")),
        repeat(process.pid),
        rows["tid"].tolist(),
        repeat(process.host),
        repeat(process.rank),
        (rows["flags"] & native.UNFINISHED == 0).tolist(),
        (rows["flags"] & native.BEGAN_BEFORE != 0).tolist(),
        map(dict.copy, args),
        _ids(rows, "id1 id2"),
        _ids(rows, "parent1 parent2"),
        _looked_up(recording.tracks, rows["track"]),
        stacks,
        [recording.names[group] if group else None for group in rows["group"].tolist()],
    )
    return _build(Task, zip(*fields, strict=False))


def details(batch: Batch) -> dict[int, Details]:
    """The arguments and the stack of each task that has any, by its position in the batch."""
    attached, names = batch.attached, batch.scan.recording.names
    if not len(attached):
        return {}
    is_begin = attached["kind"] < Kind.METADATA
    stacks = dict(
        zip(np.flatnonzero(is_begin).tolist(), _stacks(batch, attached[is_begin]), strict=True)
    )
    records = list(zip(columns(attached, "kind type name"), _data(batch, attached), strict=True))
    positions = np.flatnonzero(batch.tasks["attached"])
    ranges = columns(batch.tasks[positions], "first_attached attached")
    found = {}
    for position, (first, count) in zip(positions.tolist(), ranges, strict=True):
        args: dict[str, Value] = {}
        repeats: Counter[str] | None = None
        for (kind, value_type, name), data in records[first : first + count]:
            if kind != _METADATA:
                continue
            key = _values.metadata_key(value_type, names[name])
            # Formatted texts add to one another; other values replace the earlier one.
            if value_type == _values.FORMATTED and key in args:
                repeats = repeats or Counter()
                repeats[key] += 1
                key = f"{key} {repeats[key] + 1}"
            args[key] = _values.metadata(value_type, data)
        found[position] = (args, stacks.get(first, ()))
    return found


def _build(event_type: type[_E], fields: Iterable[tuple[Any, ...]]) -> Iterator[_E]:
    # A third of the cost of the generated constructor.
    return map(tuple.__new__, repeat(event_type), fields)


def _looked_up(table: Any, keys: Rows) -> list[Any]:
    return list(map(table.__getitem__, keys.tolist()))


def _ids(rows: Rows, names: str) -> Sequence[Id | None]:
    if not any(rows[name].any() for name in names.split()):
        return [None] * len(rows)
    return [pair if pair != (0, 0) else None for pair in columns(rows, names)]


def _data(batch: Batch, rows: Rows) -> list[bytes]:
    data = batch.data
    return [data[start : start + length] for start, length in columns(rows, "data length")]


def _stacks(batch: Batch, rows: Rows) -> list[tuple[str, ...]]:
    if not rows["length"].any():
        return [()] * len(rows)
    raw, symbols = _data(batch, rows), batch.scan.recording.symbols
    distinct = {data: _values.addresses(data) for data in set(raw)}
    symbols.look_up_stacks(distinct.values())
    named = {data: symbols.stack(addresses) for data, addresses in distinct.items()}
    return [named[data] for data in raw]


def _zip(batch: Batch, rows: Rows, names: list[str] | None, *rest: Iterable[Any]) -> Iterator[Any]:
    """The fields that most events start with (domain, name, time, pid, tid), then `rest`."""
    recording = batch.scan.recording
    return zip(
        _looked_up(recording.domains, rows["domain"]),
        names or _looked_up(recording.names, rows["name"]),
        rows["shown"].tolist(),
        repeat(recording.process.pid),
        rows["tid"].tolist(),
        *rest,
        strict=False,
    )


def _scopes(numbers: Rows) -> list[str]:
    return [_SCOPES.get(number, "unknown") for number in numbers.tolist()]


def _markers(batch: Batch, rows: Rows) -> Iterator[Any]:
    tracks = _looked_up(batch.scan.recording.tracks, rows["track"])
    return _zip(batch, rows, None, _scopes(rows["type"]), _ids(rows, "id1 id2"), tracks)


def _counters(batch: Batch, rows: Rows) -> Iterator[Any]:
    bits = rows["value"]
    values = bits.astype(object)
    for number_type, code in ((_SIGNED, "i8"), (_DOUBLE, "f8")):
        chosen = rows["type"] == number_type
        values[chosen] = bits[chosen].view(code)
    return _zip(batch, rows, None, values.tolist(), _stacks(batch, rows))


def _metadata(batch: Batch, rows: Rows) -> Iterator[Any]:
    types = rows["type"].tolist()
    names = _looked_up(batch.scan.recording.names, rows["name"])
    keys = list(map(_values.metadata_key, types, names))
    values = map(_values.metadata, types, _data(batch, rows))
    return _zip(batch, rows, keys, values, _scopes(rows["value"]))


def _relations(batch: Batch, rows: Rows) -> Iterator[Any]:
    # SEA stores the name, and the packed format its number.
    known = batch.scan.recording.names
    names = [
        _RELATIONS.get(number) or known[name] or "unknown"
        for number, name in columns(rows, "type name")
    ]
    return _zip(batch, rows, names, _ids(rows, "id1 id2"), _ids(rows, "other1 other2"))


def _groups(batch: Batch, rows: Rows) -> Iterator[Any]:
    return _zip(batch, rows, None, _ids(rows, "id1 id2"), _ids(rows, "other1 other2"))


def _histograms(batch: Batch, rows: Rows) -> Iterator[Any]:
    shapes = zip(columns(rows, "value type count"), _data(batch, rows), strict=True)
    pairs = (_values.histogram(x, y, count, data) for (x, y, count), data in shapes)
    x, y = zip(*pairs, strict=True)
    return _zip(batch, rows, None, x, y)


def _allocations(batch: Batch, rows: Rows) -> Iterator[Any]:
    sizes = (rows[name].tolist() for name in ("address", "value", "bytes"))
    for freed, fields in zip(rows["type"].tolist(), _zip(batch, rows, None, *sizes), strict=True):
        yield ("free" if freed else "allocate", *fields)


def _syncs(batch: Batch, rows: Rows) -> Iterator[Any]:
    recording, objects = batch.scan.recording, batch.scan.sync_objects
    fields = zip(
        columns(rows, "type address name value count shown tid"), _data(batch, rows), strict=True
    )
    for (number, address, handle, type_handle, attribute, time, tid), data in fields:
        action = _SYNC_ACTIONS[number]
        name, type_name, barrier = objects.get(address, ("", "", False))
        # The creation may lie before the recording or its ring, so packed records repeat it.
        if action == "create" or (address not in objects and (handle or type_handle)):
            name, type_name = recording.sync_names(handle, type_handle)
            barrier = attribute == _BARRIER
            objects[address] = (name, type_name, barrier)
        if action == "rename":
            name = _values.text(data) or recording.names[handle]
            objects[address] = (name, type_name, barrier)
        elif action == "destroy":
            objects.pop(address, None)
        yield (action, name, time, recording.process.pid, tid, address, type_name, barrier)


_METADATA = int(Kind.METADATA)
_DECODERS: dict[type, tuple[Kind, Callable[[Batch, Rows], Iterator[Any]]]] = {
    model.Metadata: (Kind.METADATA, _metadata),
    model.Marker: (Kind.MARKER, _markers),
    model.CounterSample: (Kind.COUNTER, _counters),
    model.Relation: (Kind.RELATION, _relations),
    model.TaskGroup: (Kind.GROUP, _groups),
    model.Histogram: (Kind.HISTOGRAM, _histograms),
    model.Sync: (Kind.SYNC, _syncs),
    model.Allocation: (Kind.HEAP, _allocations),
}
