"""Writes the events of Chrome's JSON as the calls that a program would have made, in their order.

The native reader then matches them as it does those of any recording.
"""

from collections.abc import Iterator

import numpy as np

from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Numbering
from pyittbind.trace._read.chrome_events import Events
from pyittbind.trace._read.chrome_places import Places
from pyittbind.trace._read.chrome_tasks import Happenings, Role
from pyittbind.trace._read.grouping import mapped, spread
from pyittbind.trace._read.layouts import RecordKind
from pyittbind.trace._read.life import LAST_TIME_KIND

_STEPS_AT_ONCE = 1024
_SCOPES = {name: number for number, name in layouts.SCOPES.items()}
_MARKER_SCOPES = {"g": _SCOPES["global"], "p": _SCOPES["process"]}
_DEPENDS = next(number for number, name in layouts.RELATIONS.items() if name == "dependent_on")
# The kind of record for each Role. A counter has only a record for each of its arguments.
_KINDS = np.array([0, RecordKind.TASK_BEGIN, RecordKind.MARKER, 0, RecordKind.RELATION])
# Some records, and the data that they point to.
Calls = tuple[Array, bytes]


class CallWriter:
    def __init__(self, events: Events, places: Places) -> None:
        self._problems, self._sites = events.problems, places.sites
        self._all = happenings = Happenings(events, places)
        self._arguments, self._values = events.arguments(), events.values()
        self._argument_counts = events.rows()["args"]
        self._first_arguments = np.cumsum(self._argument_counts) - self._argument_counts
        self._key_texts = list(events.keys)
        # The number 0 stands for no name and no domain.
        self._names: Numbering[str] = Numbering()
        self._domains: Numbering[str] = Numbering()
        self._names(""), self._domains("")
        self._keys = _table(list(map(self._names, self._key_texts)))
        self._site_names = _table([self._names(site.name) for site in self._sites])
        self._site_domains = _table([self._domains(site.category) for site in self._sites])
        self._site_scopes = _table(
            [
                _MARKER_SCOPES.get(
                    "p" if places.is_whole_profile(site) else site.mode, _SCOPES["thread"]
                )
                for site in self._sites
            ]
        )
        every = happenings.places
        self._processes = _table([place.process for place in every])
        self._tids = _table([place.tid for place in every])
        self._span_types = _table([layouts.TASK_KINDS.index(place.kind) for place in every])
        self._tracks = _table([bool(place.track) for place in every]) * np.arange(1, len(every) + 1)
        self._has_id = np.zeros(len(happenings.role), bool)
        for ends in (happenings.source, happenings.target):
            self._has_id[ends[ends >= 0]] = True
        self._began = np.zeros(len(happenings.role), np.int64)

    def calls(self, process: int) -> Iterator[Calls]:
        happenings = self._all
        is_ours = self._processes[happenings.place] == process
        rows, is_end = self._steps(np.flatnonzero(is_ours & (happenings.role != Role.NONE)))
        defined_names, defined_domains = {0}, {0}
        for first in range(0, len(rows), _STEPS_AT_ONCE):
            part = slice(first, first + _STEPS_AT_ONCE)
            calls = self._with_arguments(rows[part], is_end[part])
            if not first:
                yield from self._define_places(np.unique(happenings.place[rows]), defined_names)
            yield _define(RecordKind.NAME, self._names, calls["name"], defined_names)
            yield _define(RecordKind.DOMAIN, self._domains, calls["domain"], defined_domains)
            yield calls, self._values.data
        if len(ends := happenings.open_until[is_ours[happenings.unfinished]]):
            last = np.zeros(1, layouts.RECORD)
            last["kind"], last["time"], last["shown"] = LAST_TIME_KIND, ends.max(), ends.max()
            yield last, b""

    def _steps(self, rows: Array) -> tuple[Array, Array]:
        """Sorts the rows by time, with a task's row once more for its end, and marks the ends."""
        happenings = self._all
        rows = rows[np.lexsort((-happenings.end[rows], happenings.start[rows]))]
        starts, ends, ranks = happenings.start[rows], happenings.end[rows], np.arange(len(rows))
        # A task is identified by its start, moved on as far as it takes to make that unique.
        self._began[rows] = np.maximum.accumulate(np.maximum(starts, 1) - ranks) + ranks
        ended = np.flatnonzero((happenings.role[rows] == Role.TASK) & (ends != layouts.NEVER_ENDS))
        # At one moment, ends come first, from the inside out. But a task without a duration ends
        # right after its own begin.
        turns = np.where(ends[ended] > starts[ended], -1 - ended, 2 * ended + 1)
        order = np.lexsort((np.append(2 * ranks, turns), np.append(starts, ends[ended])))
        return np.append(rows, rows[ended])[order], order >= len(rows)

    def _with_arguments(self, rows: Array, is_end: Array) -> Array:
        happenings, steps = self._all, self._records(rows, is_end)
        # The arguments follow a begin, or precede an end that has some of its own.
        givers = np.where(is_end, happenings.closer[rows], rows)
        has_arguments = (givers >= 0) & (steps["kind"] != RecordKind.RELATION)
        counts = self._argument_counts[givers] * has_arguments
        owners, members = spread(self._first_arguments[givers], counts)
        calls = steps.repeat(counts + 1)
        positions = np.arange(len(owners)) + owners + ~is_end[owners]
        keys, values = self._arguments[members].T
        roles, kinds = happenings.role[rows][owners], steps["kind"][owners]
        is_task, starts = roles == Role.TASK, self._values.bounds[values]
        fields = {
            "kind": RecordKind.METADATA,
            "name": self._keys[keys],
            "type": self._values.types[values],
            "data": starts,
            "length": self._values.bounds[values + 1] - starts,
            "value": np.where(is_task, _SCOPES["task"], _SCOPES["marker"]),
            "flags": np.where(kinds < RecordKind.SPAN_BEGIN, layouts.ON_TASK, layouts.ON_SPAN)
            * is_task,
            "id1": 0,
            "id2": 0,
        }
        for field, column in fields.items():
            calls[field][positions] = column
        if steps["kind"].all():
            return calls
        is_sample = roles == Role.COUNTER
        sites = happenings.site[rows][owners][is_sample]
        calls[positions[is_sample]] = self._samples(
            calls[positions[is_sample]], sites, keys[is_sample]
        )
        return calls.compress(calls["kind"] != 0)

    def _records(self, rows: Array, is_end: Array) -> Array:
        happenings, steps = self._all, np.zeros(len(rows), layouts.RECORD)
        roles, sites, places = happenings.role[rows], happenings.site[rows], happenings.place[rows]
        is_task, is_arrow = roles == Role.TASK, roles == Role.ARROW
        is_span = is_task & (self._span_types[places] + self._tracks[places] != 0)
        steps["kind"] = (
            _KINDS[roles] + is_end + is_span * (RecordKind.SPAN_BEGIN - RecordKind.TASK_BEGIN)
        )
        steps["time"] = steps["shown"] = np.where(
            is_end, happenings.end[rows], happenings.start[rows]
        )
        steps["stream"], steps["tid"] = places + 1, self._tids[places]
        steps["domain"] = self._site_domains[sites]
        steps["name"] = self._site_names[sites] * ~(is_end | is_arrow)
        steps["track"] = self._tracks[places] * (is_task | (roles == Role.MARKER))
        point_types = np.where(is_arrow, _DEPENDS, self._site_scopes[sites])
        steps["type"] = np.where(is_task, self._span_types[places], point_types)
        steps["began"] = self._began[rows] * is_task
        heads = np.where(self._has_id[rows] & ~is_end, rows, happenings.target[rows])
        for name, tasks in (("id", heads), ("other", happenings.source[rows])):
            steps[f"{name}1"], steps[f"{name}2"] = (tasks >= 0) * layouts.GENERATED_ID, tasks + 1
        return steps

    def _samples(self, calls: Array, sites: Array, keys: Array) -> Array:
        """Turns the arguments of counter events into samples. Any but a number gets the kind 0."""

        def series(site: int, key: int) -> int:
            name, part = self._sites[site].name, self._key_texts[key]
            return self._names(name if part in ("value", name) else f"{name} {part}")

        is_number = calls["type"] != layouts.TEXT
        self._problems["values of counters left out for not being numbers: {}"] += int(
            (~is_number).sum()
        )
        data = np.frombuffer(self._values.data, np.uint8)
        places = calls["data"][is_number].astype(np.int64)[:, None] + np.arange(8)
        calls["value"][is_number] = data[places].view(np.uint64).ravel()
        calls["kind"], calls["name"] = is_number * RecordKind.COUNTER, mapped(series, sites, keys)
        calls["length"] = 0
        return calls

    def _define_places(self, numbers: Array, defined_names: set[int]) -> Iterator[Calls]:
        places = {number: self._all.places[number] for number in numbers.tolist()}
        tracks = {number + 1: place.track for number, place in places.items() if place.track}
        records = np.zeros(len(tracks), layouts.RECORD)
        records["kind"], records["index"] = RecordKind.TRACK, list(tracks)
        records["name"] = [self._names(track.name) for track in tracks.values()]
        records["value"] = [self._names(track.group or "") for track in tracks.values()]
        used = np.append(records["name"], records["value"])
        yield _define(RecordKind.NAME, self._names, used, defined_names)
        yield records, b""
        names = {place.tid: place.thread_name for place in places.values() if place.thread_name}
        records, data = _with_texts(RecordKind.THREAD_NAME, list(names.values()))
        # The type 1 says that the program did not choose the name, so that it is no event.
        records["tid"], records["type"] = list(names), 1
        yield records, data


def _table(numbers: list[int] | list[bool]) -> Array:
    return np.array(numbers, np.int64)


def _define(kind: RecordKind, texts: Numbering[str], used: Array, defined: set[int]) -> Calls:
    """Returns the definitions of those numbers in `used` that have none yet."""
    new = sorted(set(np.unique(used).tolist()) - defined)
    defined.update(new)
    records, data = _with_texts(kind, [texts.keys[number] for number in new])
    records["index"] = new
    return records, data


def _with_texts(kind: RecordKind, texts: list[str]) -> Calls:
    encoded = [text.encode() for text in texts]
    records = np.zeros(len(texts), layouts.RECORD)
    records["kind"], records["length"] = kind, list(map(len, encoded))
    records["data"] = np.cumsum(records["length"]) - records["length"]
    return records, b"".join(encoded)
