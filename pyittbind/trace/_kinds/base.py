"""Sums up everything other than tasks. Each class here makes one section of a report."""

from collections import Counter, defaultdict
from typing import Any

import numpy as np

from pyittbind.trace import _layouts as native
from pyittbind.trace import events
from pyittbind.trace._decode import events_of, rows_and_events
from pyittbind.trace._json import plain
from pyittbind.trace._native import columns
from pyittbind.trace._recording import MAX_PATH_DEPTH, MemoryUse, Recording, Table
from pyittbind.trace._scan import Batch, Scan
from pyittbind.trace._task_totals import Row
from pyittbind.trace._waits import Waits, label

_Key = tuple[str, str]


class Section:
    def add(self, batch: Batch) -> None:
        raise NotImplementedError

    def rows(self) -> list[Row]:
        """The most important first."""
        raise NotImplementedError


def _table(*figures: str, keys: _Key = ("domain", "name")) -> Table[_Key, Row]:
    return Table(lambda key: dict(zip(keys, key, strict=True)) | dict.fromkeys(figures, 0))


def _largest_first(table: dict[Any, Row], figure: str) -> list[Row]:
    return sorted(table.values(), key=lambda row: -row[figure])


class Counts(Section):
    def __init__(self, event_type: type[events.Marker] | type[events.Relation]) -> None:
        self._event_type: type[events.Event] = event_type
        self._counts: Counter[tuple[Any, ...]] = Counter()

    def add(self, batch: Batch) -> None:
        self._counts.update(event[:2] for event in events_of(batch, self._event_type))

    def rows(self) -> list[Row]:
        counts = self._counts.most_common()
        return [{"domain": domain, "name": name, "count": n} for (domain, name), n in counts]


class Counters(Section):
    def __init__(self) -> None:
        self._rows = _table("count", "min", "max", "last")
        self._times: dict[_Key, int] = {}

    def add(self, batch: Batch) -> None:
        samples = defaultdict(list)
        for sample in events_of(batch, events.CounterSample):
            samples[sample.domain, sample.name].append(sample)
        for key, series in samples.items():
            row = self._rows[key]
            values = [sample.value for sample in series]
            if row["count"]:
                values += (row["min"], row["max"])
            # NaN is a counter's least or greatest value only if it has no other.
            ordered = [value for value in values if value == value] or values
            row.update(count=row["count"] + len(series), min=min(ordered), max=max(ordered))
            last = max(reversed(series), key=lambda sample: sample.time_ns)
            if last.time_ns >= self._times.get(key, last.time_ns):
                self._times[key], row["last"] = last.time_ns, last.value

    def rows(self) -> list[Row]:
        return [plain(row) for row in _largest_first(self._rows, "count")]


class Histograms(Section):
    def __init__(self) -> None:
        self._rows = _table("count")
        self._latest: dict[_Key, events.Histogram] = {}

    def add(self, batch: Batch) -> None:
        for histogram in events_of(batch, events.Histogram):
            key = (histogram.domain, histogram.name)
            self._rows[key]["count"] += 1
            if histogram.time_ns >= self._latest.get(key, histogram).time_ns:
                self._latest[key] = histogram

    def rows(self) -> list[Row]:
        for key, latest in self._latest.items():
            self._rows[key].update(x=plain(latest.x), y=plain(latest.y))
        return _largest_first(self._rows, "count")


class LooseMetadata(Section):
    """That which is on no task."""

    def __init__(self) -> None:
        self._rows = _table("count", keys=("domain", "key"))

    def add(self, batch: Batch) -> None:
        for metadata in loose_metadata(batch):
            row = self._rows[metadata.domain, metadata.key]
            row.update(count=row["count"] + 1, scope=metadata.scope, last=metadata.value)

    def rows(self) -> list[Row]:
        return [plain(row) for row in self._rows.values()]


def loose_metadata(batch: Batch) -> list[events.Metadata]:
    records = batch.records[batch.records["flags"] & native.ON_TASK_OR_SPAN == 0]
    found = events_of(batch._replace(records=records), events.Metadata)
    # SEA's way to name the process, which is shown as its command.
    return [metadata for metadata in found if metadata.key != "__process__"]


class Groups(Section):
    def __init__(self) -> None:
        self._rows = _table("count", "tasks", "total_ns")

    def add(self, batch: Batch) -> None:
        for group in events_of(batch, events.TaskGroup):
            self._rows[group.domain, group.name]["count"] += 1
        names, sites = batch.scan.recording.names, batch.scan.sites
        members = batch.tasks[batch.tasks["group"] != 0]
        for site, name, duration in columns(members, "site group duration"):
            row = self._rows[sites[site].domain, names[name]]
            row["tasks"] += 1
            row["total_ns"] += duration

    def rows(self) -> list[Row]:
        return _largest_first(self._rows, "total_ns")


class SyncObjects(Section):
    """Objects of one name and type share a row."""

    def __init__(self) -> None:
        figures = ("objects", "waits", "wait_ns", "holds", "hold_ns", "still_waiting")
        self._rows = _table(*figures, keys=("name", "type"))
        self._scan: Scan | None = None
        self._waits = Waits()

    def add(self, batch: Batch) -> None:
        if batch.scan is not self._scan:
            self._finish_scan()
            self._scan = batch.scan
        syncs = events_of(batch, events.Sync)
        for sync in syncs:
            if sync.action == "create":
                self._rows[label(sync), sync.type]["objects"] += 1
        for kind, begin, end_ns in self._waits.add(syncs):
            row = self._rows[label(begin), begin.type]
            row[f"{kind}s"] += 1
            row[f"{kind}_ns"] += end_ns - begin.time_ns
        self._waits.note_activity(batch.tasks)

    def _finish_scan(self) -> None:
        for sync in self._waits.still_waiting():
            self._rows[label(sync), sync.type]["still_waiting"] += 1
        self._waits = Waits()

    def rows(self) -> list[Row]:
        self._finish_scan()
        return sorted(self._rows.values(), key=lambda row: (-row["wait_ns"], -row["hold_ns"]))


class Heap(Section):
    """Bytes are summed over processes, each at its own peak."""

    def __init__(self) -> None:
        self._rows = _table("allocations", "frees", "allocated_bytes", "live_bytes", "peak_bytes")
        self._use: dict[tuple[Recording, _Key], tuple[int, int]] = {}

    def add(self, batch: Batch) -> None:
        recording = batch.scan.recording
        for block in events_of(batch, events.Allocation):
            key = (block.domain, block.name)
            row = self._rows[key]
            if block.action == "allocate":
                row["allocations"] += 1
                row["allocated_bytes"] += block.size
            else:
                row["frees"] += 1
            _, peak = self._use.get((recording, key), (0, 0))
            self._use[recording, key] = (block.bytes_in_use, max(peak, block.bytes_in_use))

    def rows(self) -> list[Row]:
        for (_, key), (live, peak) in self._use.items():
            self._rows[key]["live_bytes"] += live
            self._rows[key]["peak_bytes"] += peak
        return _largest_first(self._rows, "peak_bytes")


class Memory(Section):
    """What the feature `memstat` recorded."""

    def __init__(self) -> None:
        self._use: dict[Recording, dict[int, MemoryUse]] = {}

    def add(self, batch: Batch) -> None:
        use = self._use.setdefault(batch.scan.recording, {})
        with_path = batch._replace(records=batch.records[np.flatnonzero(batch.records["index"])])
        rows, _ = rows_and_events(with_path, events.Allocation)
        for index, blocks, size in columns(rows, "index count path_bytes"):
            *_, peak_blocks, peak_bytes = use.get(index) or MemoryUse((), 0, 0, 0, 0)
            use[index] = MemoryUse(
                (), blocks, size, max(peak_blocks, blocks), max(peak_bytes, size)
            )

    def rows(self) -> list[Row]:
        figures = MemoryUse._fields[1:]
        rows: Table[tuple[str, ...], Row] = Table(
            lambda path: {"path": list(path)} | dict.fromkeys(figures, 0)
        )
        for recording, by_index in self._use.items():
            paths = _memory_paths(recording)
            named = [use._replace(path=paths.get(index, ())) for index, use in by_index.items()]
            for use in named + recording.stored_memory():
                for figure in figures:
                    rows[use.path][figure] += getattr(use, figure)
        return _largest_first(rows, "peak_bytes")


def _memory_paths(recording: Recording) -> dict[int, tuple[str, ...]]:
    definitions = recording.memory_paths
    recording.symbols.look_up(path.address for path in definitions.values() if path.address)
    paths: dict[int, tuple[str, ...]] = {}
    for index, (parent, handle, address) in sorted(definitions.items()):
        if index > 1:
            name = recording.symbols.function(address) if address else recording.names[handle]
            paths[index] = (*paths.get(parent, ()), name)[:MAX_PATH_DEPTH]
    return paths
