"""Finds the tasks and markers at the two ends of each relation."""

import bisect
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from pyittbind.trace import _decode
from pyittbind.trace import _layouts as native
from pyittbind.trace._native import Rows, columns
from pyittbind.trace._recording import Recording
from pyittbind.trace._source import Source
from pyittbind.trace.events import Id, Marker, Relation

# A task's tid and `began`, or a marker's tid and negated time.
Key = tuple[int, int]


class Arrow(NamedTuple):
    """One end of one. An arrow runs from the end that starts earlier to the other."""

    number: int
    is_source: bool
    has_width: bool  # Whether both ends last some time.


class _End(NamedTuple):
    start: int
    key: Key
    name: str
    duration: int


class Arrows:
    """Those of one recording."""

    def __init__(self) -> None:
        self.ends: dict[Key, list[Arrow]] = defaultdict(list)
        # For each head: "child_of" and the like, with the names of the tails.
        self.args: dict[Key, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
        self.loose: list[Relation] = []
        self._began: Rows = _sorted(())

    def find(self, source: Source, recording: Recording, numbers: Iterator[int]) -> None:
        relations: list[tuple[Relation, int]] = []
        for batch in source.batches_of(recording):
            rows, found = _decode.rows_and_events(batch, Relation)
            relations += zip(found, rows["began"].tolist(), strict=True)
        by_id, by_began = _candidates(source, recording, relations)
        for relation, began in relations:
            tail = _nearest(by_id.get(relation.tail), relation.time_ns)
            head = _nearest(by_id.get(relation.head), relation.time_ns)
            if began:
                same = by_began.get(began, [])
                here = (end for end in same if end.key[0] == relation.tid)
                head = next(here, same[0] if same else None)
            if not head or not tail or head is tail:
                self.loose.append(relation)
                continue
            number, has_width = next(numbers), bool(head.duration and tail.duration)
            for end in (head, tail):
                self.ends[end.key].append(Arrow(number, end is min(head, tail), has_width))
            self.args[head.key][relation.name].append(tail.name)
        self._began = _sorted(began for _, began in self.ends if began >= 0)

    def touching(self, tasks: Rows) -> Rows:
        """A mask that has every task with an arrow, and few others."""
        return _among(tasks["began"], self._began)

    def args_of(self, key: Key) -> dict[str, str]:
        return {name: ", ".join(tails) for name, tails in self.args.get(key, {}).items()}


def marker_key(marker: Marker) -> Key:
    return marker.tid, -marker.time_ns


def _sorted(numbers: Iterable[int]) -> Rows:
    return np.sort(np.fromiter(numbers, np.uint64))


def _among(values: Rows, known: Rows) -> Rows:
    """Unlike `np.isin`, this does not sort `known` again for each batch."""
    found: Rows = np.searchsorted(known, values) < np.searchsorted(known, values, "right")
    return found


def _candidates(
    source: Source, recording: Recording, relations: list[tuple[Relation, int]]
) -> tuple[dict[Id | None, list[_End]], dict[int, list[_End]]]:
    ids = {id for relation, _ in relations for id in (relation.head, relation.tail) if id}
    mixed_ids = _sorted(first ^ second for first, second in ids)
    current = _sorted(began for _, began in relations if began)
    by_id: dict[Id | None, list[_End]] = defaultdict(list)
    by_began: dict[int, list[_End]] = defaultdict(list)
    for batch in source.batches_of(recording):
        tasks = batch.tasks
        has_id = (tasks["id1"] | tasks["id2"]) != 0
        named = has_id & _among(tasks["id1"] ^ tasks["id2"], mixed_ids)
        tasks = tasks[named | _among(tasks["began"], current)]
        fields = "start duration site tid began id1 id2 flags"
        for start, duration, site, tid, began, *id, flags in columns(tasks, fields):
            name = batch.scan.sites[site].name
            end = _End(start, (tid, began), name, duration or flags & native.UNFINISHED)
            by_began[began].append(end)
            by_id[id[0], id[1]].append(end)
        for marker in _decode.events_of(batch, Marker):
            if marker.id in ids:
                by_id[marker.id].append(_End(marker.time_ns, marker_key(marker), marker.name, 0))
    for ends in by_id.values():
        ends.sort()
    return by_id, by_began


def _nearest(ends: list[_End] | None, time: int) -> _End | None:
    """Clients reuse ids, so this takes the latest to have begun by `time`, or else the next."""
    if not ends:
        return None
    return ends[max(bisect.bisect_right(ends, time, key=lambda end: end.start) - 1, 0)]
