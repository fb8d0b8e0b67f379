"""Relations, such as "child_of", between two tasks or markers. They are drawn as arrows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from pyittbind.trace._kinds import fields, marker, task
from pyittbind.trace._kinds.arguments import Arguments, joined
from pyittbind.trace._kinds.base import Anchors, CountSection, Drawer, Drawing, EventKind, Links
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Numbering, among
from pyittbind.trace._read.grouping import Texts, latest
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import Relation

# What is kept of each relation of a process. `began` is that of its head, if that is the task which
# was open, and otherwise 0. `text` is the number of its name.
_RELATION = np.dtype(
    [("shown", "i8"), ("tid", "u4"), ("text", "u4")]
    + [(name, "u8") for name in ("domain", "began", "id1", "id2", "other1", "other2")]
)
# A task or a marker that a relation may mean. One that is `in_child` belongs to a child process.
_END = np.dtype(
    [
        ("start", "i8"),
        ("tid", "u4"),
        ("text", "u4"),
    ]
    + [(name, "?") for name in ("is_task", "has_duration", "in_child")]
    + [(name, "u8") for name in ("identity", "id1", "id2")]
)
_NOTES_AT_ONCE = 8192


def _names(batch: Batch, rows: Array) -> Texts:
    # The packed format stores the relation's number, and SEA stores its name.
    known = batch.scan.recording.names
    return Texts.of(
        lambda number, name: layouts.RELATIONS.get(number) or known[name] or "unknown",
        rows["type"],
        rows["name"],
    )


def _decode(batch: Batch, rows: Array) -> Iterator[Any]:
    heads, tails = fields.ids(rows, "id1 id2"), fields.ids(rows, "other1 other2")
    return fields.common(batch, rows, heads, tails, names=_names(batch, rows).each())


class _Relations(CountSection):
    key, title = "relations", "Relations"

    def add(self, batch: Batch) -> None:
        self.count(KIND, batch)


class _Drawer(Drawer):
    """Finds every arrow in advance, since a relation may come long after the tasks that it joins.

    That takes two more passes over the recording, which are skipped if it has no relations.
    If a relation's tail is a shared id, it also takes a pass over each of the process's children.
    """

    def __init__(self, drawing: Drawing) -> None:
        super().__init__(drawing)
        self._texts: Numbering[str] = Numbering()
        self._without_arrow = np.empty(0, _RELATION)
        if KIND.record in drawing.source.surveys[drawing.recording].record_counts:
            self._find_arrows()

    def finish(self) -> None:
        for first in range(0, len(self._without_arrow), _NOTES_AT_ONCE):
            rows, arguments = self._without_arrow[first : first + _NOTES_AT_ONCE], Arguments()
            arguments.add_ids("head", rows["id1"], rows["id2"])
            arguments.add_ids("tail", rows["other1"], rows["other2"])
            names = Texts.of(self._texts.keys.__getitem__, rows["text"])
            self.drawing.notes("Relations", rows, names, arguments)

    def _batches(self) -> Iterator[Batch]:
        return self.drawing.source.batches_of(self.drawing.recording)

    def _find_arrows(self) -> None:
        relations = joined([np.empty(0, _RELATION), *map(self._relations, self._batches())])
        if not len(relations):
            return
        ends = self._possible_ends(relations)
        heads, tails = _heads(ends, relations), _by_id(ends, relations, "other1", "other2")
        drawn = (heads >= 0) & (tails >= 0) & (heads != tails)
        self._without_arrow = relations.compress(~drawn)
        links = Links(
            Anchors(ends["start"], ends["tid"], ends["identity"]),
            Texts(self._texts.keys, ends["text"]),
            ends["has_duration"],
            Texts(self._texts.keys, relations["text"][drawn]),
            heads[drawn],
            tails[drawn],
        )
        self.drawing.arrows(links)

    def _relations(self, batch: Batch) -> Array:
        rows = KIND.rows(batch)
        kept = np.empty(len(rows), _RELATION)
        for name in ("shown", "tid", "domain", "began", "id1", "id2", "other1", "other2"):
            kept[name] = rows[name]
        kept["text"] = _names(batch, rows).numbered(self._texts)
        return kept

    def _possible_ends(self, relations: Array) -> Array:
        """Returns the tasks and markers that the relations may mean, sorted by their starts."""
        # NumPy can search for only one number, so search for the XOR of an id's two halves. That
        # may let a few unrelated tasks through, which does no harm.
        halves = [relations[f"{name}1"] ^ relations[f"{name}2"] for name in ("id", "other")]
        mixed_ids, open_heads = np.sort(np.concatenate(halves)), np.sort(relations["began"])

        def is_named(rows: Array) -> Array:
            first, second = rows["id1"], rows["id2"]
            named: Array = (first | second != 0) & among(first ^ second, mixed_ids)
            return named

        parts = [np.empty(0, _END)]
        for batch in self._batches():
            tasks, markers = batch.tasks, marker.KIND.rows(batch)
            parts.append(
                self._task_ends(batch, is_named(tasks) | among(tasks["began"], open_heads))
            )
            if len(markers := markers.compress(is_named(markers))):
                names = marker.KIND.names(batch, markers)
                parts.append(self._ends(markers, marker.anchors(markers), names))
        for child in self.drawing.children if layouts.SHARED_ID in relations["other1"] else ():
            for batch in self.drawing.source.batches_of(child):
                is_shared = batch.tasks["id1"] == layouts.SHARED_ID
                parts.append(self._task_ends(batch, is_shared & is_named(batch.tasks)))
                parts[-1]["in_child"] = True
        ends = joined(parts)
        del parts
        # Of two ends that start together, the arrow must leave the one that is written first.
        order = np.lexsort((ends["identity"], ends["tid"], ends["in_child"], ends["start"]))
        return ends.take(order)

    def _task_ends(self, batch: Batch, mask: Array) -> Array:
        tasks = batch.tasks.compress(mask)
        ends = self._ends(tasks, task.anchors(tasks), task.names(batch, tasks))
        ends["is_task"] = True
        ends["has_duration"] = (tasks["duration"] | tasks["flags"] & layouts.UNFINISHED) != 0
        return ends

    def _ends(self, rows: Array, anchors: Anchors, names: Texts) -> Array:
        ends = np.zeros(len(rows), _END)
        ends["start"], ends["tid"], ends["identity"] = anchors
        ends["id1"], ends["id2"] = rows["id1"], rows["id2"]
        ends["text"] = names.numbered(self._texts)
        return ends


def _by_id(ends: Array, relations: Array, first: str, second: str) -> Array:
    """Returns the position of the end that has each id, or -1.

    Programs reuse ids, so take the latest end that began by the time of the relation, or else the
    first after it.
    """
    ids = [relations[first], relations[second]]
    found = latest([ends["id1"], ends["id2"]], ends["start"], ids, relations["shown"])
    return np.where(ids[0] | ids[1], found, -1)


def _heads(ends: Array, relations: Array) -> Array:
    heads = _by_id(ends, relations, "id1", "id2")
    sought = np.flatnonzero(relations["began"])
    began = ends["identity"] * (ends["is_task"] & ~ends["in_child"])
    # Tasks on several threads can share a `began`. Prefer the relation's own thread.
    for keys, names in (([began, ends["tid"]], ("began", "tid")), ([began], ("began",))):
        wanted = [relations[name][sought] for name in names]
        heads[sought] = latest(keys, ends["start"], wanted, relations["shown"][sought])
        sought = sought[heads[sought] < 0]
    return heads


# A selection by name is meant for the tasks, and should keep the arrows between those it keeps.
KIND: EventKind[Relation] = EventKind(
    23,
    Relation,
    _decode,
    [_Relations],
    _Drawer,
    names=_names,
    selected_by_name=False,
    timeline_work=6,
)
