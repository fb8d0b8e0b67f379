"""Reads one recording from start to end, in batches of NumPy arrays.

The native reader has already matched each task's begin with its end. This module adds the names.
"""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from pyittbind._lib import BatchView, Bytes, ScanOptions, ScanStatus
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, columns
from pyittbind.trace._read.keys import borrowed
from pyittbind.trace._read.layouts import Depth, RecordKind
from pyittbind.trace._read.library import Handle, checked, library
from pyittbind.trace._read.recording import CACHED_NAMES, ProcessRecording
from pyittbind.trace._read.selection import ALL_TIME, Selection, Window
from pyittbind.trace._read.values import text
from pyittbind.trace._read.within_tasks import WithinTasks
from pyittbind.trace.events import TaskKind, ThreadName

_EVERYTHING = Selection()


class Site(NamedTuple):
    """The kind, domain and name that many tasks share. A task holds only its site's number."""

    kind: TaskKind
    domain: str
    name: str


class Sites(dict[int, Site]):
    """The sites of a scan by their numbers. It holds a few, and makes the rest when asked."""

    def __init__(self, recording: ProcessRecording, scan: Handle) -> None:
        self._recording, self._scan, self.count = recording, scan, 0

    def add(self, rows: Array) -> list[Site]:
        if len(self) > CACHED_NAMES:
            self.clear()
        sites = _named_sites(self._recording, rows) if len(rows) else []
        self.update(enumerate(sites, self.count))
        self.count += len(sites)
        return sites

    def load(self, numbers: Array) -> None:
        """Makes these sites now, which is much quicker than making them one at a time."""
        if len(self) < self.count:
            self._make([number for number in np.unique(numbers).tolist() if number not in self])

    def __missing__(self, number: int) -> Site:
        self._make([number])
        return self[number]

    def _make(self, numbers: list[int]) -> None:
        view = Bytes()
        library().pyittbind_reader_view_sites(self._scan, view)
        sites = _named_sites(self._recording, borrowed(view, layouts.SITE)[numbers])
        self.update(zip(numbers, sites, strict=True))


class FlowPlan(NamedTuple):
    """What a scan must know in advance to give each flow of work a lane of the timeline.

    Each array holds the sorted `began` of some tasks. native/reader/flow_lanes.h says why.
    """

    outliving: Array
    continued: Array


class Batch(NamedTuple):
    """A few thousand consecutive tasks and other records."""

    scan: "Scan"
    # Rows of layouts.TASK, in the order in which the tasks ended.
    tasks: Array
    # Rows of layouts.RECORD: every event that is not a task or a thread's name. Only from
    # Depth.EVENTS on does that include the tasks' metadata.
    records: Array
    # Rows of layouts.RECORD: the stacks, metadata and relations that `tasks` point to.
    attached: Array
    # The texts, stacks and other bytes that the records point to.
    data: bytes
    # The sites and call-tree nodes that first appear here. Their numbers continue from the
    # previous batch of the scan.
    new_sites: list[Site]
    new_paths: Array
    # The key is the event's position among the tasks and records of this batch.
    thread_names: dict[int, ThreadName]
    # Like `tasks`, but before the selection by domain, name and duration.
    every_task: Array
    # Only with Depth.CALLS: rows of layouts.RECORD and of layouts.KINSHIP.
    calls: Array
    kinships: Array

    def new_sites_in(self, domain: str) -> list[tuple[int, str]]:
        """Returns the number and name of each new site of this domain's plain tasks."""
        if not self.new_sites or domain not in self.scan.recording.domains.values():
            return []
        numbered = enumerate(self.new_sites, self.scan.sites.count - len(self.new_sites))
        return [(number, site.name) for number, site in numbered if site[:2] == ("task", domain)]

    def data_of(self, rows: Array) -> list[bytes]:
        """Returns the bytes that belong to each of these records."""
        data = self.data
        return [data[start : start + length] for start, length in columns(rows, "data length")]


class Scan:
    """One pass over the part of a recording that lies in `windows`."""

    def __init__(
        self,
        recording: ProcessRecording,
        selection: Selection = _EVERYTHING,
        windows: Sequence[Window] = (ALL_TIME,),
        *,
        depth: Depth = Depth.TASKS,
        flow_plan: FlowPlan | None = None,
    ) -> None:
        self.recording = recording
        self.selection = selection
        # If so, a figure that relates several tasks to each other may be wrong.
        self.is_thinned = selection.thins or recording.is_thinned
        self.windows = recording.held_parts(windows)
        bounds = np.array(self.windows, np.int64).reshape(-1, 2)
        self._window_ends = bounds[:, 1].copy()
        options = ScanOptions(recording.offset, bounds.ctypes.data, len(bounds), depth)
        self.handle = recording.open_scan(options)
        self._flow_plan = flow_plan  # The native scan points into it.
        if flow_plan:
            arrays = (part for one in flow_plan for part in (one.ctypes.data, len(one)))
            library().pyittbind_reader_plan_flows(self.handle, *arrays)
        self._extent = recording.stored_extent() if list(windows) == [ALL_TIME] else None
        self._is_whole = depth != Depth.SKIM
        self.status = ScanStatus()
        self.sites = Sites(recording, self.handle)
        self._bytes_fed = 0
        # What the decoder of a kind of event remembers between batches, by its record number.
        self.decoder_state: dict[int, Any] = {}
        self._kept_sites = Column()
        self._within = WithinTasks() if selection.domains or selection.names else None
        self._chosen_thread_names: dict[int, str] = {}

    def batches(self, *, finish: bool = True) -> Iterator[Batch]:
        """Yields at least one batch. With `finish`, the last has the tasks that never ended."""
        for block, stored_size in self.recording.blocks():
            if block is not None:
                checked(library().pyittbind_reader_feed(self.handle, block, len(block)))
            self._bytes_fed += stored_size
            yield from self._drain(finish=False, is_last=False)
        yield from self._drain(finish=finish, is_last=True)

    def _drain(self, *, finish: bool, is_last: bool) -> Iterator[Batch]:
        more = True
        while more:
            view = BatchView()
            more = bool(checked(library().pyittbind_reader_next(self.handle, finish, view)))
            self.status = view.status
            self.status.bytes_read += self._bytes_fed
            if self._extent:
                self.status.first = min(self.status.first, self._extent[0])
                self.status.last = max(self.status.last, self._extent[1])
            if not more and is_last and self._is_whole:
                self.recording.status = self.status
            yield self._batch(view)
        for samples in self._within.rest() if self._within and is_last else ():
            yield self._batch(BatchView())._replace(records=samples)

    def window_numbers(self, times: Array) -> Array:
        """Returns the position in `windows` of the one that holds each time."""
        return np.searchsorted(self._window_ends, times, "right")

    def _batch(self, view: BatchView) -> Batch:
        data = view.data.copy()
        records = np.frombuffer(view.records.copy(), layouts.RECORD)
        kinds = records["kind"].astype(np.int64)
        # `compress` copies whole rows, where a mask in brackets would copy field by field.
        self.recording.define(records.compress(kinds < RecordKind.THREAD_NAME), data)
        sites = self.sites.add(np.frombuffer(view.sites.copy(), layouts.SITE))
        is_event = kinds >= RecordKind.METADATA
        is_event &= kinds != layouts.SAMPLE_START_KIND
        events = records if is_event.all() else records.compress(is_event)
        attached = np.frombuffer(view.attached.copy(), layouts.RECORD)
        self.recording.load_names(np.concatenate([events["name"], attached["name"]]))
        tasks = np.frombuffer(view.tasks.copy(), layouts.TASK)
        selected = self._selected(tasks, sites)
        if self._within:
            starts = records.compress(kinds == layouts.SAMPLE_START_KIND)
            events = self._within.add(starts, events, selected)
        return Batch(
            self,
            selected,
            events,
            attached,
            data,
            sites,
            np.frombuffer(view.paths.copy(), layouts.PATH),
            self._name_threads(records.compress(kinds == RecordKind.THREAD_NAME), data),
            tasks,
            np.frombuffer(view.calls.copy(), layouts.RECORD),
            np.frombuffer(view.kinships.copy(), layouts.KINSHIP),
        )

    def _selected(self, tasks: Array, new_sites: list[Site]) -> Array:
        selection = self.selection
        if selection.domains or selection.names:
            self._kept_sites.extend([selection.keeps(site.domain, site.name) for site in new_sites])
            tasks = tasks.compress(self._kept_sites.values[tasks["site"]])
        if selection.min_duration_ns:
            unfinished = tasks["flags"] & layouts.UNFINISHED != 0
            tasks = tasks.compress((tasks["duration"] >= selection.min_duration_ns) | unfinished)
        return tasks

    def _name_threads(self, rows: Array, data: bytes) -> dict[int, ThreadName]:
        events = {}
        pid, chosen = self.recording.process.pid, self._chosen_thread_names
        fields = "order tid within_tid type shown data length"
        for order, writer, other, from_system, time, start, length in columns(rows, fields):
            tid, name = other or writer, text(data[start : start + length])
            self.recording.thread_names[tid] = name
            # Only a change of name is an event, since a ring repeats the name in every chunk.
            if not from_system and chosen.get(tid) != name:
                chosen[tid] = name
                events[order] = ThreadName(name, time, pid, tid)
        return events


def _named_sites(recording: ProcessRecording, rows: Array) -> list[Site]:
    by_address = rows["naming"] == layouts.BY_ADDRESS
    recording.symbols.look_up(rows["name"][by_address].tolist())
    recording.load_names(rows["name"][~by_address])
    sites = []
    for kind_number, domain_number, handle, naming in columns(rows, "kind domain name naming"):
        kind, domain = layouts.TASK_KINDS[kind_number], recording.domains[domain_number]
        if naming == layouts.BY_ADDRESS:
            name = recording.symbols.function(handle)
        elif kind in ("frame", "region") and not recording.names[handle]:
            name = domain
        elif naming == layouts.NAME_LOST:
            name = "(began before the window)"
        else:
            name = recording.names[handle]
        sites.append(Site(kind, domain, name))
    return sites
