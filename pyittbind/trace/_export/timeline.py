"""Decides where on the timeline each event goes, for every format that draws one."""

import itertools
import os
from typing import Generic

import numpy as np

from pyittbind.trace import _decode, events
from pyittbind.trace import _layouts as native
from pyittbind.trace._event_totals import loose_metadata
from pyittbind.trace._export.arrows import Arrows, marker_key
from pyittbind.trace._export.canvas import Args, Canvas, Extra, Row
from pyittbind.trace._export.layout import Layout
from pyittbind.trace._native import Column, Rows, columns, paired, translated
from pyittbind.trace._recording import Recording, Table
from pyittbind.trace._scan import Batch, Site
from pyittbind.trace._source import Source
from pyittbind.trace._task_totals import Numbering
from pyittbind.trace._waits import Interval, Waits, label
from pyittbind.trace.events import Value

# Groups start collapsed, and these names sort after those of the rows with tasks. Both keep a
# runtime's own events from burying the tasks.
_SYNC_GROUP, _NOTES_GROUP = "Sync objects", "Trace metadata"
_ON_THREAD = -1
_MAX_PROCESS_NAME = 80


class _Identifiers:
    """Viewers take equal pids or tids for one; between hosts, or after reuse, they are not."""

    def __init__(self) -> None:
        self._used: set[int] = set()
        self._spare = itertools.count(1 << 23)  # Above any that Linux gives out.

    def claim(self, wanted: int) -> int:
        while wanted in self._used or not 0 < wanted < 1 << 30:
            wanted = next(self._spare)
        self._used.add(wanted)
        return wanted


class Timeline(Generic[Extra]):
    def __init__(self, source: Source, canvas: Canvas[Extra]) -> None:
        self.source, self.canvas = source, canvas
        self.several_hosts = len({one.process.host for one in source.recordings}) > 1
        self.identifiers = _Identifiers()
        self.lane_numbers, self.arrow_numbers = itertools.count(1), itertools.count(1)
        self._labels: Numbering[str] = Numbering()

    def draw(self) -> None:
        surveys = dict(zip(self.source.recordings, self.source.survey(), strict=True))
        by_recording = itertools.groupby(self.source.batches(), lambda one: one.scan.recording)
        for recording, batches in by_recording:
            process = _ProcessTimeline(self, recording)
            if surveys[recording].has_relations:
                process.arrows.find(self.source, recording, self.arrow_numbers)
            for _, of_one_scan in itertools.groupby(batches, lambda one: one.scan):
                for batch in of_one_scan:
                    process.add(batch)
                process.end_scan()
            process.finish()

    def labels(self, texts: list[str]) -> list[int]:
        known = len(self._labels.keys)
        numbers = [self._labels(text) + 1 for text in texts]
        if len(self._labels.keys) > known:
            self.canvas.labels(known + 1, self._labels.keys[known:])
        return numbers


class _ProcessTimeline(Generic[Extra]):
    def __init__(self, timeline: Timeline[Extra], recording: Recording) -> None:
        self.arrows = Arrows()
        self._timeline, self._canvas, self._recording = timeline, timeline.canvas, recording
        self._pid = timeline.identifiers.claim(recording.process.pid)
        self._canvas.process(self._pid, _process_name(recording, self._pid, timeline.several_hosts))
        self._layout = Layout(self._canvas, timeline.lane_numbers)
        self._threads = Table(self._thread_row)
        self._counter_lanes = Table(self._counter_lane)
        self._marker_lanes = Table(self._marker_lane)
        self._start_scan()

    def _start_scan(self) -> None:
        self._site_names, self._site_domains, self._site_rows = Column(), Column(), Column()
        self._site_nests = Column()
        self._waits = Waits()

    def add(self, batch: Batch) -> None:
        sites = batch.new_sites
        self._site_names.extend(self._timeline.labels([site.name for site in sites]))
        self._site_domains.extend(self._timeline.labels([site.domain for site in sites]))
        self._site_rows.extend([self._row_of_site(site) for site in sites])
        self._site_nests.extend([site.kind != "overlapped" for site in sites])
        if len(batch.tasks):
            self._layout.add(self._task_slices(batch))
        if len(batch.records):
            self._add_instants(batch)
            self._add_counters(batch)
            self._add_waits(list(self._waits.add(_decode.events_of(batch, events.Sync))))
        self._waits.note_activity(batch.tasks)

    def end_scan(self) -> None:
        waiting = self._waits.still_waiting()
        self._add_waits([Interval("wait", sync, native.NEVER_ENDS) for sync in waiting])
        self._start_scan()

    def finish(self) -> None:
        self._layout.flush()
        for relation in self.arrows.loose:
            ends = {"head": relation.head, "tail": relation.tail}
            args = {name: f"{id[0]}:{id[1]}" for name, id in ends.items() if id}
            self._note("Relations", relation[:3], args)

    def _thread_row(self, tid: int) -> Row:
        is_main = tid == self._recording.process.pid
        shown = self._pid if is_main else self._timeline.identifiers.claim(tid)
        return Row("thread", self._recording.thread_names.get(tid) or "Thread", tid=shown)

    def _row_at(self, track_number: int, tid: int) -> Row:
        track = self._recording.tracks[track_number]
        return Row("nested", track.name, track.group) if track else self._threads[tid]

    def _row_of_site(self, site: Site) -> int:
        if site.kind == "task":
            return _ON_THREAD
        if site.kind == "overlapped":
            return self._layout.rows(Row("overlapped", f"Overlapped: {site.domain}"))
        # One row for all frames, since OpenMP makes a domain for each parallel region.
        names = {"frame": "Frames", "event": "Events", "region": f"Regions: {site.domain}"}
        return self._layout.rows(Row("nested", names[site.kind]))

    def _task_slices(self, batch: Batch) -> Rows:
        tasks, sites = batch.tasks, batch.tasks["site"].astype(np.intp)
        slices = np.zeros(len(tasks), native.SLICE)
        for field in ("start", "id1", "id2", "parent1", "parent2", "depth", "flags"):
            slices[field] = tasks[field]
        unfinished = tasks["flags"] & native.UNFINISHED != 0
        slices["end"] = np.where(unfinished, native.NEVER_ENDS, tasks["start"] + tasks["duration"])
        slices["name"] = self._site_names.values[sites]
        slices["category"] = self._site_domains.values[sites]
        slices["nests"] = self._site_nests.values[sites]
        rows = self._site_rows.values[sites]
        placed = (rows == _ON_THREAD) | (tasks["track"] != 0)
        rows[placed] = translated(
            paired(tasks["track"], tasks["tid"])[placed].view(np.uint64),
            lambda key: self._layout.rows(self._row_at(*divmod(key, 1 << 32))),
        )
        slices["row"] = rows
        self._add_extras(batch, slices)
        return slices

    def _add_extras(self, batch: Batch, slices: Rows) -> None:
        tasks, details = batch.tasks, _decode.details(batch)
        noted = tasks["flags"] & (native.UNFINISHED | native.BEGAN_BEFORE)
        has_extra = (noted | tasks["attached"] | tasks["group"]) != 0
        if self.arrows.ends:
            has_extra |= self.arrows.touching(tasks)
        positions = np.flatnonzero(has_extra)
        fields = columns(tasks[positions], "flags group tid began")
        numbers = []
        for position, (flags, group, tid, began) in zip(positions.tolist(), fields, strict=True):
            args, stack = details.get(position) or ({}, ())
            if stack:
                args["itt.stack"] = "\n".join(stack)
            if group:
                args["itt.group"] = self._recording.names[group]
            if flags & native.UNFINISHED:
                args["itt.unfinished"] = True
            if flags & native.BEGAN_BEFORE:
                args["itt.began_before_window"] = True
            numbers.append(self._layout.keep(self._extra(args, (tid, began))))
        slices["extra"][positions] = numbers

    def _extra(self, args: dict[str, Value], key: tuple[int, int]) -> Extra:
        if key not in self.arrows.ends:
            return self._canvas.extra(args, ())
        return self._canvas.extra({**self.arrows.args_of(key), **args}, self.arrows.ends[key])

    def _add_waits(self, intervals: list[Interval]) -> None:
        slices = np.zeros(len(intervals), native.SLICE)
        names = [f"{kind} {_sync_name(begin)}" for kind, begin, _ in intervals]
        threads = (self._threads[begin.tid] for _, begin, _ in intervals)
        slices["row"] = [
            self._layout.rows(Row("nested", f"{thread.name} {thread.tid}", _SYNC_GROUP))
            for thread in threads
        ]
        slices["start"] = [begin.time_ns for _, begin, _ in intervals]
        slices["end"] = [max(begin.time_ns, end) for _, begin, end in intervals]
        slices["name"] = self._timeline.labels(names)
        slices["category"] = self._timeline.labels(["sync"] * len(intervals))
        slices["flags"], slices["nests"] = native.IRREGULAR, True
        if intervals:
            self._layout.add(slices)

    def _add_instants(self, batch: Batch) -> None:
        rows, markers = _decode.rows_and_events(batch, events.Marker)
        marker_args = self._add_metadata(batch, markers)
        rich, plain = marker_args or self.arrows.ends, self._canvas.extra({}, ())
        for marker, track in zip(markers, rows["track"].tolist(), strict=True):
            is_wide = marker.scope in ("global", "process") and not track
            lane = self._marker_lanes[None if is_wide else (track, marker.tid)]
            extra = self._extra(marker_args.get(marker, {}), marker_key(marker)) if rich else plain
            self._canvas.instant(lane, max(marker.time_ns, 0), marker.name, marker.domain, extra)
        for histogram in _decode.events_of(batch, events.Histogram):
            self._note("Histograms", histogram[:3], {"x": histogram.x, "y": histogram.y})
        for group in _decode.events_of(batch, events.TaskGroup):
            self._note("Task groups", group[:3], {})

    def _marker_lane(self, place: tuple[int, int] | None) -> int:
        return self._layout.first_lane(self._row_at(*place) if place else Row("nested", "Markers"))

    def _add_metadata(
        self, batch: Batch, markers: list[events.Marker]
    ) -> dict[events.Marker, dict[str, Value]]:
        """Draws what is on no task, but returns what is on one of `markers`."""
        marker_args: dict[events.Marker, dict[str, Value]] = {}
        latest: dict[int, events.Marker] = {}
        later = markers[::-1]
        for metadata in loose_metadata(batch):
            while later and later[-1].time_ns <= metadata.time_ns:
                marker = later.pop()
                latest[marker.tid] = marker
            if metadata.scope == "marker" and metadata.tid in latest:
                marker_args.setdefault(latest[metadata.tid], {})[metadata.key] = metadata.value
            else:
                self._note("Values", metadata[:3], {"value": metadata.value})
        return marker_args

    def _note(self, row_name: str, event: tuple[str, str, int], args: Args) -> None:
        domain, name, time = event
        lane = self._layout.first_lane(Row("nested", row_name, _NOTES_GROUP))
        self._canvas.instant(lane, max(time, 0), name, domain, self._canvas.extra(args, ()))

    def _add_counters(self, batch: Batch) -> None:
        lanes, draw = self._counter_lanes, self._canvas.counter
        for sample in _decode.events_of(batch, events.CounterSample):
            lane = lanes[sample.domain, sample.name, False]
            draw(lane, max(sample.time_ns, 0), sample.value, sample.stack)
        for block in _decode.events_of(batch, events.Allocation):
            lane = lanes[block.domain, f"{block.name}: bytes in use", True]
            draw(lane, max(block.time_ns, 0), block.bytes_in_use, ())

    def _counter_lane(self, key: tuple[str, str, bool]) -> int:
        domain, name, is_bytes = key
        row = Row("bytes" if is_bytes else "counter", name)
        while row in self._layout.rows:
            row = row._replace(name=f"{row.name} ({domain})")
        return self._layout.first_lane(row)


def _sync_name(sync: events.Sync) -> str:
    # The type first, since OpenMP's names are only places in the source.
    return label(sync) if sync.type in ("", label(sync)) else f"{sync.type}: {sync.name}"


def _process_name(recording: Recording, shown_pid: int, several_hosts: bool) -> str:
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
