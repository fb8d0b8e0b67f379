"""Decides where each task goes on the timeline, for every format that has one.

Other events are drawn by their modules in _kinds/, which call `_ProcessTimeline` as a `Drawing`.
canvas.py explains the words slice, lane, band and group.
"""

import itertools
import os
from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from pyittbind.trace._export.arrows import Arrow, Arrows, FlowArrows
from pyittbind.trace._export.canvas import Band, Canvas, Extra, numbered
from pyittbind.trace._export.layout import Layout
from pyittbind.trace._kinds import task
from pyittbind.trace._kinds.base import Anchor, Args, ArrowEnd, Interval
from pyittbind.trace._kinds.registry import KINDS
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import (
    Array,
    Column,
    LazyDict,
    Numbering,
    columns,
    paired,
    translated,
)
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Site
from pyittbind.trace._read.source import Source
from pyittbind.trace.events import Event, Number, Value

# A viewer collapses a group at first, and this name sorts after those of the bands with tasks. Both
# keep a library's many notes from burying the tasks.
_NOTES_GROUP = "Trace metadata"
# In place of a band's number: the task goes on the band of its own thread or track.
_ON_THREAD = -1
_MAX_PROCESS_NAME = 80


class _Identifiers:
    """Hands out pids and tids that are unique in the trace, and the real ones where possible.

    A viewer merges processes or threads that have the same number. But two hosts can use the same
    number, and Linux reuses them.
    """

    def __init__(self) -> None:
        self._used: set[int] = set()
        self._spare = itertools.count(1 << 23)  # Linux gives out none this high.

    def claim(self, wanted: int) -> int:
        while wanted in self._used or not 0 < wanted < 1 << 30:
            wanted = next(self._spare)
        self._used.add(wanted)
        return wanted


class Timeline(Generic[Extra]):
    """Draws a trace on a canvas, one process after another."""

    def __init__(self, source: Source, canvas: Canvas[Extra]) -> None:
        self.source, self.canvas = source, canvas
        self.several_hosts = len({one.process.host for one in source.recordings}) > 1
        self.identifiers = _Identifiers()
        self.lane_numbers, self.arrow_numbers = itertools.count(1), itertools.count(1)
        self._labels: Numbering[str] = Numbering()

    def draw(self) -> None:
        self.source.survey()  # Thread names must be known before the first task is drawn.
        every_batch = self.source.batches(flow_lanes=True)
        for recording, batches in itertools.groupby(every_batch, lambda one: one.scan.recording):
            process = _ProcessTimeline(self, recording)
            for _, of_one_scan in itertools.groupby(batches, lambda one: one.scan):
                for batch in of_one_scan:
                    process.add(batch)
                process.end_scan()
            process.finish()

    def labels(self, texts: list[str]) -> list[int]:
        """Returns the number of each text, and declares the new ones to the canvas."""
        known = len(self._labels.keys)
        numbers = [self._labels(text) + 1 for text in texts]
        if len(self._labels.keys) > known:
            self.canvas.labels(known + 1, self._labels.keys[known:])
        return numbers


class _ProcessTimeline(Generic[Extra]):
    def __init__(self, timeline: Timeline[Extra], recording: ProcessRecording) -> None:
        self.source, self.recording = timeline.source, recording
        self.added_args: dict[Event, dict[str, Value]] = {}
        self._timeline, self._canvas = timeline, timeline.canvas
        self._pid = timeline.identifiers.claim(recording.process.pid)
        self._canvas.process(self._pid, _process_name(recording, self._pid, timeline.several_hosts))
        self._layout = Layout(self._canvas, timeline.lane_numbers)
        self._arrows = Arrows()
        self._no_extra = self._canvas.extra({}, ())
        self._threads = LazyDict(self._thread_band)
        self._graph_lanes = LazyDict(self._graph_lane)
        self._instant_lanes = LazyDict(self._instant_lane)
        self._start_scan()
        drawers = (kind.drawer(self) for kind in KINDS.values())
        self._drawers = sorted(drawers, key=lambda drawer: drawer.order)

    def _start_scan(self) -> None:
        # These are indexed by a site's number, which holds only within one scan.
        self._site_names, self._site_domains, self._site_bands = Column(), Column(), Column()
        self._site_nests = Column()
        self._flow_arrows = FlowArrows(self._timeline.arrow_numbers)

    def add(self, batch: Batch) -> None:
        sites = batch.new_sites
        self._site_names.extend(self._timeline.labels([site.name for site in sites]))
        self._site_domains.extend(self._timeline.labels([site.domain for site in sites]))
        self._site_bands.extend([self._band_of_site(site) for site in sites])
        self._site_nests.extend([site.kind != "overlapped" for site in sites])
        if len(batch.tasks):
            self._layout.add(self._task_slices(batch))
        for drawer in self._drawers:
            drawer.add(batch)
        self.added_args.clear()

    def end_scan(self) -> None:
        for drawer in self._drawers:
            drawer.end_scan()
        self._start_scan()

    def finish(self) -> None:
        self._layout.flush()
        for drawer in self._drawers:
            drawer.finish()
        # Draw any intervals that they have just added.
        self._layout.flush()

    # The methods of Drawing, which documents them.

    def instant(
        self, place: tuple[int, int] | str, event: Sequence[Any], args: Args | None
    ) -> None:
        lane, time = self._instant_lanes[place], event[2]
        if args or self._arrows.ends:
            extra = self._extra(args or {}, (event[4], -time))
        else:
            extra = self._no_extra
        self._canvas.instant(lane, time if time > 0 else 0, event[1], event[0], extra)

    def note(self, title: str, event: Sequence[Any], args: Args) -> None:
        domain, name, time = event[:3]
        lane = self._layout.first_lane(Band("nested", title, _NOTES_GROUP))
        self._canvas.instant(lane, max(time, 0), name, domain, self._canvas.extra(args, ()))

    def graph(
        self, series: tuple[str, str, bool], time: int, value: Number, stack: Sequence[str]
    ) -> None:
        self._canvas.counter(self._graph_lanes[series], time if time > 0 else 0, value, stack)

    def intervals(self, group: str, category: str, intervals: Sequence[Interval]) -> None:
        if not intervals:
            return
        tids, names, starts, ends = zip(*intervals, strict=True)
        slices = np.zeros(len(intervals), layouts.SLICE)
        slices["band"] = [
            self._layout.bands(Band("nested", f"{thread.name} {thread.tid}", group))
            for thread in map(self._threads.__getitem__, tids)
        ]
        slices["start"], slices["end"] = starts, np.maximum(starts, ends)
        slices["name"] = self._timeline.labels(list(names))
        slices["category"] = self._timeline.labels([category])
        slices["flags"], slices["nests"] = layouts.IRREGULAR, True
        self._layout.add(slices)

    def arrow(self, name: str, head: ArrowEnd, tail: ArrowEnd) -> None:
        self._arrows.add(next(self._timeline.arrow_numbers), name, head, tail)

    def _thread_band(self, tid: int) -> Band:
        is_main = tid == self.recording.process.pid
        shown = self._pid if is_main else self._timeline.identifiers.claim(tid)
        return Band("thread", self.recording.thread_names.get(tid) or "Thread", tid=shown)

    def _band_at(self, track_number: int, tid: int) -> Band:
        track = self.recording.tracks[track_number]
        return Band("nested", track.name, track.group) if track else self._threads[tid]

    def _band_of_site(self, site: Site) -> int:
        if site.kind == "task":
            return _ON_THREAD
        if site.kind == "overlapped":
            return self._layout.bands(Band("overlapped", f"Overlapped: {site.domain}"))
        # All frames share one band, since OpenMP makes a new domain for each parallel region.
        names = {"frame": "Frames", "event": "Events", "region": f"Regions: {site.domain}"}
        return self._layout.bands(Band("nested", names[site.kind]))

    def _band_of_flow(self, lane: int) -> int:
        # The scan has made sure that these tasks nest, so the band needs only its first lane.
        return self._layout.bands(Band("nested", numbered("Flow", lane)))

    def _task_slices(self, batch: Batch) -> Array:
        tasks, sites = batch.tasks, batch.tasks["site"].astype(np.intp)
        slices = np.zeros(len(tasks), layouts.SLICE)
        for field in ("start", "id1", "id2", "parent1", "parent2", "depth", "flags"):
            slices[field] = tasks[field]
        unfinished = tasks["flags"] & layouts.UNFINISHED != 0
        slices["end"] = np.where(unfinished, layouts.NEVER_ENDS, tasks["start"] + tasks["duration"])
        slices["name"] = self._site_names.values[sites]
        slices["category"] = self._site_domains.values[sites]
        slices["nests"] = self._site_nests.values[sites]
        bands = self._site_bands.values[sites]
        on_flow = slices["flags"] & layouts.ON_FLOW_LANE != 0
        if on_flow.any():
            bands[on_flow] = translated(tasks["track"][on_flow], self._band_of_flow)
            slices["nests"][on_flow] = True
        placed = ((bands == _ON_THREAD) | (tasks["track"] != 0)) & ~on_flow
        bands[placed] = translated(
            paired(tasks["track"], tasks["tid"])[placed].view(np.uint64),
            lambda key: self._layout.bands(self._band_at(*divmod(key, 1 << 32))),
        )
        slices["band"] = bands
        _hide_generated_ids(slices)
        self._add_extras(batch, slices)
        return slices

    def _add_extras(self, batch: Batch, slices: Array) -> None:
        tasks, details = batch.tasks, task.details(batch)
        between_flows = self._flow_arrows.of_tasks(batch)
        noted = tasks["flags"] & (layouts.UNFINISHED | layouts.BEGAN_BEFORE)
        has_extra = (noted | tasks["attached"] | tasks["group"]) != 0
        if self._arrows.ends:
            has_extra |= self._arrows.touching(tasks)
        positions = np.flatnonzero(has_extra)
        fields = columns(tasks[positions], "flags group tid began")
        numbers = []
        for position, (flags, group, tid, began) in zip(positions.tolist(), fields, strict=True):
            args, stack = details.get(position) or ({}, ())
            if stack:
                args["itt.stack"] = "\n".join(stack)
            if group:
                args["itt.group"] = self.recording.names[group]
            if flags & layouts.UNFINISHED:
                args["itt.unfinished"] = True
            if flags & layouts.BEGAN_BEFORE:
                args["itt.began_before_window"] = True
            parent, arrows = between_flows.get(position) or (None, ())
            if parent is not None:
                args["itt.within"] = parent
            numbers.append(self._layout.keep(self._extra(args, (tid, began), arrows)))
        slices["extra"][positions] = numbers

    def _extra(self, args: Args, anchor: Anchor, more: Sequence[Arrow] = ()) -> Extra:
        arrows = self._arrows
        if anchor not in arrows.ends:
            return self._canvas.extra(args, more)
        return self._canvas.extra({**arrows.args_of(anchor), **args}, [*arrows.ends[anchor], *more])

    def _instant_lane(self, place: tuple[int, int] | str) -> int:
        band = Band("nested", place) if isinstance(place, str) else self._band_at(*place)
        return self._layout.first_lane(band)

    def _graph_lane(self, series: tuple[str, str, bool]) -> int:
        domain, name, is_bytes = series
        band = Band("bytes" if is_bytes else "counter", name)
        # A viewer would merge graphs with the same name, so add the domain to the later ones.
        while band in self._layout.bands:
            band = band._replace(name=f"{band.name} ({domain})")
        return self._layout.first_lane(band)


def _hide_generated_ids(slices: Array) -> None:
    """Clears the ids that the package made up, which would mean nothing among the arguments."""
    for first, second in (("id1", "id2"), ("parent1", "parent2")):
        generated = np.flatnonzero(slices[first] == layouts.GENERATED_ID)
        slices[first][generated] = slices[second][generated] = 0


def _process_name(recording: ProcessRecording, shown_pid: int, several_hosts: bool) -> str:
    process = recording.process
    words = (os.path.basename(word) if os.path.isabs(word) else word for word in process.command)
    name = " ".join(words)[:_MAX_PROCESS_NAME] or "Process"
    facts = {
        f"rank {process.rank}": process.rank is not None,
        process.host: several_hosts,
        f"pid {process.pid}": shown_pid != process.pid,
    }
    prefix = ", ".join(fact for fact, applies in facts.items() if applies)
    return f"{prefix}: {name}" if prefix else name
