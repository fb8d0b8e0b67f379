"""What the module of a kind of event provides, and the timeline that it may draw on.

Such a module ends with `KIND = EventKind(...)` and has a line in registry.py. marker.py and
histogram.py are short examples. Plain tasks are not such a kind: there are millions of them, so
_analysis/ and _export/ work on their arrays directly.

Sections and drawers work on a batch's rows too. Only a user who asks for events gets named tuples.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

import numpy as np

from pyittbind.trace._kinds import fields
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.grouping import Groups, Texts, mapped
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.source import Source
from pyittbind.trace.events import Event

_E = TypeVar("_E", bound=Event)

# One row of a report. A key that ends in _ns or _bytes is shown with a unit in tables.
Row = dict[str, Any]
# Formats a value for a table, given the key of its column.
FormatCell = Callable[[str, Any], str]

NAME_COLUMNS = {"name": "Name", "domain": "Domain"}


class Section:
    """Adds up events into one section of a report, and describes that section's table.

    Each recording is added up in a section of its own, perhaps on another machine. Those of the
    later recordings are then merged into that of the first.
    """

    # The section's key in the report, and its name for `report --section`.
    key: ClassVar[str]
    title: ClassVar[str] = ""
    # The table's heading for each key of a row. A section without columns has no table.
    columns: ClassVar[Mapping[str, str]] = {}
    # The columns that are aligned to the left.
    text_columns: ClassVar[Sequence[str]] = tuple(NAME_COLUMNS)
    # The columns that a narrow terminal drops, in this order.
    spare_columns: ClassVar[Sequence[str]] = ()
    # Whether it keeps all its rows whatever `top` is, since they are the parts of one whole.
    is_always_whole: ClassVar[bool] = False

    def add(self, batch: Batch) -> None:
        """Is called with every batch of one recording."""
        raise NotImplementedError

    def end_scan(self) -> None:
        """Is called after the last batch. From then on, the section must be fit to pickle."""

    def merge(self, later: Any) -> None:
        """Adds the totals of `later`, which is of the same class."""
        raise NotImplementedError

    def rows(self) -> list[Row]:
        """Is called once, at the end. Returns rows that JSON can hold, the most important first."""
        raise NotImplementedError

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        """Turns the report's rows into the table's. Override it to hide rows or to add cells."""
        return rows


class Anchors(NamedTuple):
    """Columns that together tell the tasks and markers of a process apart."""

    start: Array
    tid: Array
    identity: Array


class Links(NamedTuple):
    """Arrows, and the tasks and markers at their ends. The ends are sorted by their starts."""

    ends: Anchors
    end_names: Texts
    has_duration: Array
    # For each arrow: its name, such as "child_of", and two positions among the ends.
    names: Texts
    heads: Array
    tails: Array


class Drawing(Protocol):
    """The timeline of one process. What is drawn here appears in every timeline format.

    A band is a titled strip of the timeline, such as a thread. A group holds several bands. The
    methods take at least one row. Unless they say otherwise, the rows are records.
    """

    source: Source
    recording: ProcessRecording
    # The processes that work for this one. They are drawn after it.
    children: Sequence[ProcessRecording]
    # What other kinds give to the selected markers of the current batch.
    marker_arguments: Arguments

    def markers(self, rows: Array, names: Texts, is_wide: Array) -> None:
        """Draws points in time on their threads or tracks, and the wide ones on a shared band."""

    def notes(self, title: str, rows: Array, names: Texts, arguments: Arguments) -> None:
        """Draws points in time out of the way, in a band of the group "Trace metadata"."""

    def graphs(
        self, rows: Array, names: Texts, arguments: Arguments, *, shows_bytes: bool = False
    ) -> None:
        """Adds each row's first argument, a number, to the graph of its domain and name."""

    def intervals(self, group: str, category: str, rows: Array, names: Texts) -> None:
        """Draws rows that have a `start`, an `end` and a `tid` in a group, a band for each thread.

        An interval with the end layouts.NEVER_ENDS lasts as long as an unfinished task does.
        """

    def stacks(self, rows: Array, names: Texts, categories: Texts) -> None:
        """Draws rows like those of `intervals`, which also have a `depth` and nest by it."""

    def flame_graph(self, rows: Array, frames: Mapping[int, Sequence[str]]) -> None:
        """Adds samples to their threads' flame graphs. `frames` has each stack, outermost first."""

    def arrows(self, links: Links) -> None:
        """Joins tasks and markers, also of `children`. Call it before the first batch is drawn."""


class Drawer:
    """Draws one kind of event for one process."""

    # Within a batch, a drawer with a lower `order` runs earlier.
    order: ClassVar[int] = 0

    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing

    def add(self, batch: Batch) -> None:
        """Is called with each batch, after the batch's tasks have been drawn."""

    def finish(self) -> None:
        """Is called once, after the last batch."""


@dataclass(frozen=True)
class EventKind(Generic[_E]):
    # Its number in packed_format.h. The module is named after it: heap.py for Kind::kHeap.
    record: int
    event_type: type[_E]
    # Yields the fields of one event for each of the given rows of a batch's records.
    decode: Callable[[Batch, Array], Iterable[tuple[Any, ...]]]
    sections: Sequence[type[Section]] = ()
    drawer: type[Drawer] = Drawer
    # Returns a mask of the rows that `decode` understands. A later release may write others.
    understands: Callable[[Array], Array] | None = None
    # Returns the rows with what `decode` and `names` must know of earlier ones. It also gets those
    # that are not selected.
    complete: Callable[[Batch, Array], Array] | None = None
    names: Callable[[Batch, Array], Texts] = fields.names
    # Whether a selection by name applies.
    selected_by_name: bool = True
    # The time or memory that the timeline needs for one of these, whichever is scarcer, as a
    # multiple of a plain task's. It comes on top of what the record's size accounts for.
    timeline_work: int = 0

    def rows(self, batch: Batch, mask: Array | bool = True) -> Array:
        """Returns the selected records of this kind, among those of the batch in `mask`."""
        if not len(batch.records):
            return batch.records
        rows = batch.records.compress((batch.records["kind"] == self.record) & mask)
        if self.understands and len(rows):
            rows = rows.compress(self.understands(rows))
        if not len(rows):
            return rows
        if self.complete:
            rows = self.complete(batch, rows)
        kept = rows["flags"] & layouts.OUTSIDE_WINDOW == 0
        if batch.scan.selection.domains or batch.scan.selection.names:
            kept &= self._selected(batch, rows)
        return rows if kept.all() else rows.compress(kept)

    def decoded(self, batch: Batch, rows: Array) -> list[_E]:
        return list(build(self.event_type, self.decode(batch, rows))) if len(rows) else []

    def events(self, batch: Batch) -> list[_E]:
        """Returns the batch's selected events of this kind."""
        return self.decoded(batch, self.rows(batch))

    def by_name(self, batch: Batch, rows: Array) -> tuple[list[tuple[str, str]], Groups]:
        """Groups the rows by domain and name. Returns those two for each group, and the groups."""
        domains, names = fields.domains(batch.scan.recording, rows), self.names(batch, rows)
        groups = Groups(domains.positions, names.positions)
        keys = [(domains.distinct[domain], names.distinct[name]) for domain, name in groups]
        return keys, groups

    def _selected(self, batch: Batch, rows: Array) -> Array:
        domains, names = batch.scan.recording.domains, self.names(batch, rows)
        has_domain = "domain" in self.event_type._fields

        def keeps(domain: int, name: int) -> bool:
            return batch.scan.selection.keeps(
                domains[domain] if has_domain else "",
                names.distinct[name] if self.selected_by_name else None,
            )

        return mapped(keeps, rows["domain"], names.positions).astype(np.bool_)


def build(event_type: type[_E], fields: Iterable[tuple[Any, ...]]) -> Iterator[_E]:
    """Makes named tuples, in a third of the time that their own constructor takes."""
    return map(tuple.__new__, repeat(event_type), fields)


def zeroed_rows(
    *figures: str, keys: tuple[str, str] = ("domain", "name")
) -> LazyDict[tuple[str, str], Row]:
    """Returns a dict of rows by their two keys. A new row starts with each figure at 0."""
    return LazyDict(partial(_zeroed_row, keys, figures))


def _zeroed_row(keys: tuple[str, str], figures: tuple[str, ...], key: tuple[str, str]) -> Row:
    return dict(zip(keys, key, strict=True)) | dict.fromkeys(figures, 0)


def add_rows(rows: dict[Any, Row], later: Mapping[Any, Row]) -> None:
    """Merges rows in which every integer is a figure that can be added up."""
    for key, row in later.items():
        if (total := rows.setdefault(key, row)) is not row:
            total.update({name: total[name] + row[name] for name in row if type(row[name]) is int})


def largest_first(rows: Mapping[Any, Row], figure: str) -> list[Row]:
    return sorted(rows.values(), key=lambda row: -row[figure])


class CountSection(Section):
    """A section that only counts events, by their domain and name."""

    columns = NAME_COLUMNS | {"count": "Count"}

    def __init__(self) -> None:
        self._counts: Counter[tuple[Any, ...]] = Counter()

    def count(self, kind: EventKind[Any], batch: Batch) -> None:
        if len(rows := kind.rows(batch)):
            keys, groups = kind.by_name(batch, rows)
            self._counts.update(dict(zip(keys, groups.counts(), strict=True)))

    def merge(self, later: "CountSection") -> None:
        self._counts.update(later._counts)

    def rows(self) -> list[Row]:
        counts = self._counts.most_common()
        return [{"domain": domain, "name": name, "count": n} for (domain, name), n in counts]
