"""One pass over one recording, in batches of rows."""

from collections.abc import Iterator
from typing import NamedTuple, get_args

import numpy as np

from pyittbind._lib import BatchView, ScanOptions, ScanStatus
from pyittbind.trace import _layouts as native
from pyittbind.trace._layouts import Depth, Kind
from pyittbind.trace._native import Column, Rows, checked, columns, library
from pyittbind.trace._recording import Recording
from pyittbind.trace._selection import ALL_TIME, Selection, Window
from pyittbind.trace._values import text
from pyittbind.trace.events import TaskKind, ThreadName

_KINDS: tuple[TaskKind, ...] = get_args(TaskKind)
_EVERYTHING = Selection()


class Site(NamedTuple):
    """What tasks of one name have in common."""

    kind: TaskKind
    domain: str
    name: str


class Batch(NamedTuple):
    """Tasks come as they end. `new_sites` and `new_paths` continue those of the scan's last."""

    scan: "Scan"
    tasks: Rows
    records: Rows
    attached: Rows
    data: bytes
    new_sites: list[Site]
    new_paths: Rows
    thread_names: dict[int, ThreadName]  # By their order in the batch.


class Scan:
    def __init__(
        self,
        recording: Recording,
        selection: Selection = _EVERYTHING,
        window: Window = ALL_TIME,
        *,
        depth: Depth = Depth.TASKS,
    ) -> None:
        self.recording = recording
        self.selection = selection
        self.handle = recording.open_scan(ScanOptions(recording.offset, *window, depth))
        self._is_whole = depth != Depth.SKIM
        self.status = ScanStatus()
        self.sites: list[Site] = []
        # By address: the name, the type's name, and whether it is a barrier.
        self.sync_objects: dict[int, tuple[str, str, bool]] = {}
        self._kept_sites = Column()
        self._chosen_thread_names: dict[int, str] = {}

    def batches(self, *, finish: bool = True) -> Iterator[Batch]:
        more = True
        while more:
            view = BatchView()
            more = bool(checked(library().pyittbind_reader_next(self.handle, finish, view)))
            self.status = view.status
            if not more and self._is_whole:
                self.recording.status = view.status
            yield self._batch(view)

    def _batch(self, view: BatchView) -> Batch:
        data = view.data.copy()
        records = np.frombuffer(view.records.copy(), native.RECORD)
        kinds = records["kind"]
        self.recording.define(records[kinds < Kind.THREAD_NAME], data)
        sites = self._name_sites(np.frombuffer(view.sites.copy(), native.SITE))
        self.sites += sites
        return Batch(
            self,
            self._selected(np.frombuffer(view.tasks.copy(), native.TASK), sites),
            records[kinds >= Kind.METADATA],
            np.frombuffer(view.attached.copy(), native.RECORD),
            data,
            sites,
            np.frombuffer(view.paths.copy(), native.PATH),
            self._name_threads(records[kinds == Kind.THREAD_NAME], data),
        )

    def _selected(self, tasks: Rows, new_sites: list[Site]) -> Rows:
        selection = self.selection
        if selection.domains or selection.names:
            self._kept_sites.extend([selection.keeps(site.domain, site.name) for site in new_sites])
            tasks = tasks[self._kept_sites.values[tasks["site"]] != 0]
        if selection.min_duration_ns:
            unfinished = tasks["flags"] & native.UNFINISHED != 0
            tasks = tasks[(tasks["duration"] >= selection.min_duration_ns) | unfinished]
        return tasks

    def _name_sites(self, rows: Rows) -> list[Site]:
        recording = self.recording
        recording.symbols.look_up(rows["name"][rows["naming"] == native.BY_ADDRESS].tolist())
        sites = []
        for kind_number, domain_number, handle, naming in columns(rows, "kind domain name naming"):
            kind, domain = _KINDS[kind_number], recording.domains[domain_number]
            if naming == native.BY_ADDRESS:
                name = recording.symbols.function(handle)
            elif kind in ("frame", "region") and not recording.names[handle]:
                name = domain
            elif naming == native.NAME_LOST:
                name = "(began before the window)"
            else:
                name = recording.names[handle]
            sites.append(Site(kind, domain, name))
        return sites

    def _name_threads(self, rows: Rows, data: bytes) -> dict[int, ThreadName]:
        events = {}
        pid, chosen = self.recording.process.pid, self._chosen_thread_names
        fields = "order tid type shown data length"
        for order, tid, from_system, time, start, length in columns(rows, fields):
            name = text(data[start : start + length])
            self.recording.thread_names[tid] = name
            # A ring repeats the name in every chunk.
            if not from_system and chosen.get(tid) != name:
                chosen[tid] = name
                events[order] = ThreadName(name, time, pid, tid)
        return events
