"""What the module of a kind of event provides, and the timeline that it may draw on.

Such a module ends with `KIND = EventKind(...)` and has a line in registry.py. marker.py and
histogram.py are short examples. Plain tasks are not such a kind: there are millions of them, so
_analysis/ and _export/ work on their arrays directly.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.source import Source
from pyittbind.trace.events import Event, Number, Value

_E = TypeVar("_E", bound=Event)

# One row of a report. A key that ends in _ns or _bytes is shown with a unit in tables.
Row = dict[str, Any]
# Formats a value for a table, given the key of its column.
FormatCell = Callable[[str, Any], str]
Args = Mapping[str, Value]
# Identifies a task or a marker within a process: the tid, and then the task's `began` or the
# marker's time with a minus sign.
Anchor = tuple[int, int]
# A tid, a name, a start and an end. An end of layouts.NEVER_ENDS leaves the interval open.
Interval = tuple[int, str, int, int]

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


class ArrowEnd(NamedTuple):
    """The task or marker at one end of an arrow."""

    start: int
    anchor: Anchor
    name: str
    has_duration: bool


class Drawing(Protocol):
    """The timeline of one process. What is drawn here appears in every timeline format.

    A band is a titled strip of the timeline, such as a thread. A group holds several bands.
    """

    source: Source
    recording: ProcessRecording
    # Arguments that one kind gives to the events of another. This is emptied after each batch.
    added_args: dict[Event, dict[str, Value]]

    def instant(
        self, place: tuple[int, int] | str, event: Sequence[Any], args: Args | None
    ) -> None:
        """Draws a point in time for an event that starts with (domain, name, time, pid, tid).

        `place` is a track number (0 for none) and a tid, or else the title of a band of its own.
        Arrows whose anchor is the event's (tid, -time) are attached to the point.
        """

    def note(self, title: str, event: Sequence[Any], args: Args) -> None:
        """Like `instant`, but out of the way, in a band of the group "Trace metadata"."""

    def graph(
        self, series: tuple[str, str, bool], time: int, value: Number, stack: Sequence[str]
    ) -> None:
        """Adds a value to a graph. `series` is its domain, its name and whether it shows bytes."""

    def intervals(self, group: str, category: str, intervals: Sequence[Interval]) -> None:
        """Draws the intervals in a group of that name, which has a band for each thread."""

    def arrow(self, name: str, head: ArrowEnd, tail: ArrowEnd) -> None:
        """Joins two tasks or markers. Call it before the first batch, as they are not drawn yet."""


class Drawer:
    """Draws one kind of event for one process."""

    # Within a batch, a drawer with a lower `order` runs earlier.
    order: ClassVar[int] = 0

    def __init__(self, drawing: Drawing) -> None:
        self.drawing = drawing

    def add(self, batch: Batch) -> None:
        """Is called with each batch, after the batch's tasks have been drawn."""

    def end_scan(self) -> None:
        """Is called after each scan. There are several if the selected cuts do not adjoin."""

    def finish(self) -> None:
        """Is called once, after the last scan."""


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
    # Whether a selection by name applies. It is matched against the event's second field, so put
    # the name there.
    selected_by_name: bool = True

    def events(self, batch: Batch) -> list[_E]:
        """Returns the batch's selected events of this kind."""
        return self.rows_and_events(batch)[1]

    def rows_and_events(self, batch: Batch) -> tuple[Array, list[_E]]:
        """Like `events`, but also returns the record that each was decoded from."""
        if not len(batch.records):
            return batch.records, []
        rows = batch.records[batch.records["kind"] == self.record]
        if self.understands:
            rows = rows[self.understands(rows)]
        if not len(rows):
            return rows, []
        decoded = list(build(self.event_type, self.decode(batch, rows)))
        kept = rows["flags"] & layouts.OUTSIDE_WINDOW == 0
        selection, by_name = batch.scan.selection, self.selected_by_name
        if selection.domains or selection.names:
            kept &= [
                selection.keeps(getattr(event, "domain", ""), str(event[1]) if by_name else None)
                for event in decoded
            ]
        if kept.all():
            return rows, decoded
        return rows[kept], [one for one, keep in zip(decoded, kept.tolist(), strict=True) if keep]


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

    def count(self, events: Iterable[Event]) -> None:
        self._counts.update(event[:2] for event in events)

    def merge(self, later: "CountSection") -> None:
        self._counts.update(later._counts)

    def rows(self) -> list[Row]:
        counts = self._counts.most_common()
        return [{"domain": domain, "name": name, "count": n} for (domain, name), n in counts]
