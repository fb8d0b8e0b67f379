"""Relations, such as "child_of", between two tasks or markers. They are drawn as arrows."""

import bisect
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from pyittbind.trace._kinds import fields, marker
from pyittbind.trace._kinds.base import (
    ArrowEnd,
    CountSection,
    Drawer,
    Drawing,
    EventKind,
)
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, among, columns, sorted_array
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import (
    Id,
    Relation,
)

# A relation, and the `began` of its head if that is the task that was open. Otherwise it is 0.
_Found = tuple[Relation, int]


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    # The packed format stores the relation's number, and SEA stores its name.
    known = batch.scan.recording.names
    names = [
        layouts.RELATIONS.get(number) or known[name] or "unknown"
        for number, name in columns(rows, "type name")
    ]
    heads, tails = fields.ids(rows, "id1 id2"), fields.ids(rows, "other1 other2")
    return fields.common(batch, rows, heads, tails, names=names)


class _Relations(CountSection):
    key, title = "relations", "Relations"

    def add(self, batch: Batch) -> None:
        self.count(KIND.events(batch))


class _Drawer(Drawer):
    """Finds every arrow in advance, since a relation may come long after the tasks that it joins.

    That takes two more passes over the recording, which are skipped if it has no relations.
    """

    def __init__(self, drawing: Drawing) -> None:
        super().__init__(drawing)
        self._without_arrow: list[Relation] = []
        if KIND.record in drawing.source.surveys[drawing.recording].record_kinds:
            self._find_arrows()

    def finish(self) -> None:
        for relation in self._without_arrow:
            ends = {"head": relation.head, "tail": relation.tail}
            args = {name: f"{id[0]}:{id[1]}" for name, id in ends.items() if id}
            self.drawing.note("Relations", relation, args)

    def _batches(self) -> Iterator[Batch]:
        return self.drawing.source.batches_of(self.drawing.recording)

    def _find_arrows(self) -> None:
        relations: list[_Found] = []
        for batch in self._batches():
            rows, found = KIND.rows_and_events(batch)
            relations += zip(found, rows["began"].tolist(), strict=True)
        by_id, by_began = _possible_ends(self._batches(), relations)
        for relation, began in relations:
            tail = _nearest(by_id.get(relation.tail), relation.time_ns)
            head = _nearest(by_id.get(relation.head), relation.time_ns)
            if began:
                # Tasks on several threads can share a `began`. Prefer the relation's own thread.
                same = by_began.get(began, [])
                here = (end for end in same if end.anchor[0] == relation.tid)
                head = next(here, same[0] if same else None)
            if head and tail and head is not tail:
                self.drawing.arrow(relation.name, head, tail)
            else:
                self._without_arrow.append(relation)


def _possible_ends(
    batches: Iterator[Batch], relations: list[_Found]
) -> tuple[dict[Id | None, list[ArrowEnd]], dict[int, list[ArrowEnd]]]:
    """Returns the tasks and markers that the relations may mean, by id and by `began`."""
    ids = {id for relation, _ in relations for id in (relation.head, relation.tail) if id}
    # NumPy can search for only one number, so search for the XOR of an id's two halves. That may
    # let a few unrelated tasks through, which does no harm.
    mixed_ids = sorted_array(first ^ second for first, second in ids)
    open_heads = sorted_array(began for _, began in relations if began)
    by_id: dict[Id | None, list[ArrowEnd]] = defaultdict(list)
    by_began: dict[int, list[ArrowEnd]] = defaultdict(list)
    for batch in batches:
        tasks = batch.tasks
        has_id = (tasks["id1"] | tasks["id2"]) != 0
        named = has_id & among(tasks["id1"] ^ tasks["id2"], mixed_ids)
        tasks = tasks[named | among(tasks["began"], open_heads)]
        wanted = "start duration site tid began id1 id2 flags"
        for start, duration, site, tid, began, *id, flags in columns(tasks, wanted):
            has_duration = bool(duration or flags & layouts.UNFINISHED)
            end = ArrowEnd(start, (tid, began), batch.scan.sites[site].name, has_duration)
            by_began[began].append(end)
            by_id[id[0], id[1]].append(end)
        for one in marker.KIND.events(batch):
            if one.id in ids:
                anchor = (one.tid, -one.time_ns)
                by_id[one.id].append(ArrowEnd(one.time_ns, anchor, one.name, False))
    for ends in by_id.values():
        ends.sort()
    return by_id, by_began


def _nearest(ends: list[ArrowEnd] | None, time: int) -> ArrowEnd | None:
    """Programs reuse ids, so take the latest end that began by `time`, or else the first after."""
    if not ends:
        return None
    return ends[max(bisect.bisect_right(ends, time, key=lambda end: end.start) - 1, 0)]


# A selection by name is meant for the tasks, and should keep the arrows between those it keeps.
KIND: EventKind[Relation] = EventKind(
    23, Relation, _decode, [_Relations], _Drawer, selected_by_name=False
)
