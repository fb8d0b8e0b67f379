"""Decides where each task goes on the timeline, for every format that has one.

Other events are drawn by their modules in _kinds/, which call `_ProcessTimeline` as a `Drawing`.
canvas.py explains the words slice, lane, band and group.
"""

import dataclasses
import itertools
import os
from collections.abc import Mapping, Sequence

import numpy as np

from pyittbind.trace._export.arrows import Arrows, add_flow_arrows
from pyittbind.trace._export.canvas import Band, Canvas, numbered
from pyittbind.trace._export.layout import Layout
from pyittbind.trace._kinds import fields, marker, task
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._kinds.base import Links
from pyittbind.trace._kinds.registry import KINDS
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, LazyDict, translated
from pyittbind.trace._read.families import Families, role
from pyittbind.trace._read.grouping import Texts, mapped
from pyittbind.trace._read.layouts import Shape
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch, Site
from pyittbind.trace._read.source import Source
from pyittbind.trace._read.stacks import FUNCTION_DOMAIN, short_path

# A viewer collapses a group at first, and this name sorts after those of the bands with tasks. Both
# keep a library's many notes from burying the tasks.
_NOTES_GROUP = "Trace metadata"
# In place of a band's number: the task goes on the band of its own thread or track.
_ON_THREAD = -1
_MAX_PROCESS_NAME = 80
# A flame graph gets a point for each period of the sampler, unless that makes more than this many.
_MOST_FLAME_POINTS = 2_000_000
_USUAL_PERIOD_NS = 10_000_000
# A process that exits this close to the trace's last event has ended along with the trace.
_EXIT_NS = 500_000_000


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


class Timeline:
    """Draws a trace on a canvas, one process after another."""

    def __init__(self, source: Source, canvas: Canvas) -> None:
        self.source, self.canvas = source, canvas
        self.identifiers = _Identifiers()
        # The survey also finds the thread names, which are needed for the first task.
        surveys = dict(zip(source.recordings, source.survey(), strict=True))
        self.last_ns = max(survey.last_ns for survey in surveys.values())
        self.several_hosts = len({one.process.host for one in source.recordings}) > 1
        self.families = Families({one: survey.first_ns or 0 for one, survey in surveys.items()})
        self.process_tracks: dict[ProcessRecording, int] = {}
        # A parent leaves its arrows here for each child, which may have their other ends.
        self.parents_arrows: dict[ProcessRecording, Arrows] = {}
        sampled_ns = sum(survey.sampled_ns for survey in surveys.values())
        self.least_flame_step = max(sampled_ns // _MOST_FLAME_POINTS, 1000)
        # Each set of arrows is numbered upwards from one of these, which keeps the sets apart.
        self.arrow_bases = itertools.count(1 << 32, 1 << 32)

    def ends_open_tasks(self, recording: ProcessRecording) -> bool:
        """Whether they get an end, at the time when their process was last known alive.

        A viewer marks a slice without an end as unfinished, and draws it to the end of the trace.
        That is better where it is about as long, or where nothing is known.
        """
        if recording.state == "ended":
            return abs(self.source.surveys[recording].last_alive_ns - self.last_ns) > _EXIT_NS
        return recording.state != "unknown"

    def draw(self) -> None:
        in_order = dataclasses.replace(self.source, recordings=self.families.in_order())
        every_batch = in_order.batches(flow_lanes=True)
        for recording, batches in itertools.groupby(every_batch, lambda one: one.scan.recording):
            process = _ProcessTimeline(self, recording)
            for batch in batches:
                process.add(batch)
            process.finish()
        self.canvas.finish()


class _ProcessTimeline:
    def __init__(self, timeline: Timeline, recording: ProcessRecording) -> None:
        self.source, self.recording = timeline.source, recording
        self.marker_arguments = Arguments()
        self._timeline, self._canvas = timeline, timeline.canvas
        self._encoder = timeline.canvas.encoder
        self._pid = timeline.identifiers.claim(recording.process.pid)
        self.children: Sequence[ProcessRecording] = timeline.families.children[recording]
        parent, tracks = timeline.families.parents.get(recording), timeline.process_tracks
        name = _process_name(recording, parent, self._pid, timeline.several_hosts)
        parent_track = tracks.get(parent, 0) if parent else 0
        tracks[recording] = self._canvas.process(self._pid, name, parent_track)
        self._ends_open_tasks = timeline.ends_open_tasks(recording)
        self._open_until = layouts.NEVER_ENDS
        self._layout = Layout(self._canvas)
        inherited = timeline.parents_arrows.pop(recording, None)
        self._arrows = [inherited] if inherited else []
        self._flow_arrow_base = next(timeline.arrow_bases)
        self._threads = LazyDict(self._thread_band)
        self._graph_lanes = LazyDict(self._graph_lane)
        # These are indexed by a site's number.
        self._site_names, self._site_domains, self._site_bands = Column(), Column(), Column()
        self._site_nests = Column()
        self._site_places: dict[int, str] = {}  # Only for traced functions.
        drawers = (kind.drawer(self) for kind in KINDS.values())
        self._drawers = sorted(drawers, key=lambda drawer: drawer.order)

    def add(self, batch: Batch) -> None:
        if self._ends_open_tasks and batch.scan.windows:
            self._open_until = min(batch.scan.status.last_alive, batch.scan.windows[-1][1])
        if sites := batch.new_sites:
            self._note_places(sites)
            self._site_names.extend([self._encoder.label(site.name) for site in sites])
            self._site_domains.extend([self._encoder.label(site.domain) for site in sites])
            self._site_bands.extend([self._band_of_site(site) for site in sites])
            self._site_nests.extend([site.kind != "overlapped" for site in sites])
        if len(batch.tasks):
            slices, arguments = self._task_slices(batch), self._task_arguments(batch)
            self._layout.add(self._encoder.with_arguments(slices, arguments))
        self.marker_arguments = Arguments()
        for drawer in self._drawers:
            drawer.add(batch)

    def finish(self) -> None:
        for drawer in self._drawers:
            drawer.finish()
        self._layout.flush()

    # The methods of Drawing, which documents them.

    def markers(self, rows: Array, names: Texts, is_wide: Array) -> None:
        def lane(wide: bool, track: int, tid: int) -> int:
            band = Band("nested", "Markers") if wide else self._band_at(track, tid)
            return self._layout.first_lane(band)

        for arrows in self._arrows:
            arrows.add_to(self.marker_arguments, marker.anchors(rows))
        lanes = mapped(lane, is_wide, rows["track"], rows["tid"])
        self._draw_points(Shape.INSTANT, lanes, rows, names, self.marker_arguments)

    def notes(self, title: str, rows: Array, names: Texts, arguments: Arguments) -> None:
        lane = self._layout.first_lane(Band("nested", title, _NOTES_GROUP))
        self._draw_points(Shape.INSTANT, lane, rows, names, arguments)

    def graphs(
        self, rows: Array, names: Texts, arguments: Arguments, *, shows_bytes: bool = False
    ) -> None:
        def lane(domain: int, name: int) -> int:
            series = self.recording.domains[domain], names.distinct[name], shows_bytes
            return self._graph_lanes[series]

        lanes = mapped(lane, rows["domain"], names.positions)
        self._draw_points(Shape.SAMPLE, lanes, rows, None, arguments)

    def intervals(self, group: str, category: str, rows: Array, names: Texts) -> None:
        def band(tid: int) -> int:
            thread = self._threads[tid]
            return self._layout.bands(Band("nested", f"{thread.name} {thread.tid}", group))

        slices = np.zeros(len(rows), layouts.SLICE)
        slices["band"] = mapped(band, rows["tid"])
        ends = np.where(rows["end"] == layouts.NEVER_ENDS, self._open_until, rows["end"])
        slices["start"], slices["end"] = rows["start"], np.maximum(rows["start"], ends)
        slices["name"] = names.numbered(self._encoder.label)
        slices["category"] = self._encoder.label(category)
        slices["flags"], slices["nests"] = layouts.IRREGULAR, True
        self._layout.add(self._encoder.with_arguments(slices, Arguments()))

    def stacks(self, rows: Array, names: Texts, categories: Texts) -> None:
        def band(tid: int) -> int:
            thread = self._threads[tid]
            return self._layout.bands(Band("nested", f"Stacks of {thread.name} {thread.tid}"))

        slices = np.zeros(len(rows), layouts.SLICE)
        slices["band"] = mapped(band, rows["tid"])
        slices["start"], slices["end"], slices["depth"] = rows["start"], rows["end"], rows["depth"]
        slices["name"] = names.numbered(self._encoder.label)
        slices["category"] = categories.numbered(self._encoder.label)
        # Like tasks that were cut at a window's start, many of them start together.
        slices["flags"], slices["nests"] = layouts.CLIPPED, True
        self._layout.add(self._encoder.with_arguments(slices, Arguments()))

    def flame_graph(self, rows: Array, frames: Mapping[int, Sequence[str]]) -> None:
        slices = np.zeros(len(rows), layouts.SLICE)
        slices["shape"], slices["start"] = Shape.STACK, np.maximum(rows["shown"], 0)
        slices["end"] = rows["shown"] + rows["count"].astype(np.int64)
        slices["lane"] = mapped(
            lambda tid: self._layout.first_lane(self._threads[tid]), rows["tid"]
        )
        stacks, positions = np.unique(rows["index"], return_inverse=True)
        labels = [
            np.fromiter(map(self._encoder.label, frames[stack]), np.uint32).tobytes()
            for stack in stacks.tolist()
        ]
        arguments, owners = Arguments(), np.arange(len(rows))
        arguments.add_values(owners, "frames", layouts.U32, labels, positions)
        periods = np.where(rows["value"], np.minimum(rows["value"], 10**9), _USUAL_PERIOD_NS)
        steps = np.maximum(periods.astype(np.int64), self._timeline.least_flame_step)
        arguments.add_numbers(owners, "step", layouts.S64, steps)
        self._canvas.draw(self._encoder.with_arguments(slices, arguments))

    def arrows(self, links: Links) -> None:
        self._arrows.append(arrows := Arrows(links, next(self._timeline.arrow_bases)))
        self._timeline.parents_arrows.update(dict.fromkeys(self.children, arrows))

    def _draw_points(
        self,
        shape: Shape,
        lanes: Array | int,
        rows: Array,
        names: Texts | None,
        arguments: Arguments,
    ) -> None:
        slices = np.zeros(len(rows), layouts.SLICE)
        slices["shape"], slices["lane"] = shape, lanes
        slices["start"] = np.maximum(rows["shown"], 0)
        if names:
            slices["name"] = names.numbered(self._encoder.label)
            slices["category"] = fields.domains(self.recording, rows).numbered(self._encoder.label)
        self._canvas.draw(self._encoder.with_arguments(slices, arguments))

    def _note_places(self, new_sites: list[Site]) -> None:
        for number, site in enumerate(new_sites, len(self._site_names.values)):
            place = site.domain == FUNCTION_DOMAIN and self.recording.stacks.places.get(site.name)
            if place:
                self._site_places[number] = f"{short_path(place[0])}:{place[1]}"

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
        for field in ("start", "depth", "flags"):
            slices[field] = tasks[field]
        slices["end"] = tasks["start"] + tasks["duration"]
        if not self._ends_open_tasks:
            slices["end"][tasks["flags"] & layouts.UNFINISHED != 0] = layouts.NEVER_ENDS
        slices["name"] = self._site_names.values[sites]
        slices["category"] = self._site_domains.values[sites]
        slices["nests"] = self._site_nests.values[sites]
        bands = self._site_bands.values[sites]
        on_flow = slices["flags"] & layouts.ON_FLOW_LANE != 0
        if on_flow.any():
            bands[on_flow] = translated(tasks["track"][on_flow], self._band_of_flow)
            slices["nests"][on_flow] = True
        placed = ((bands == _ON_THREAD) | (tasks["track"] != 0)) & ~on_flow
        bands[placed] = mapped(
            lambda track, tid: self._layout.bands(self._band_at(track, tid)),
            tasks["track"][placed],
            tasks["tid"][placed],
        )
        slices["band"] = bands
        return slices

    def _task_arguments(self, batch: Batch) -> Arguments:
        tasks, arguments = batch.tasks, Arguments()
        for arrows in self._arrows:
            arrows.add_to(arguments, task.anchors(tasks))
        if len(batch.attached):
            owners, attached = task.attached_records(batch)
            task.add_metadata(arguments, batch, owners, attached)
            task.add_stacks(arguments, batch, owners, attached)
            add_flow_arrows(arguments, batch, owners, attached, self._flow_arrow_base)
        if self._site_places:
            places = Texts.of(lambda site: self._site_places.get(site, ""), tasks["site"])
            calls = np.flatnonzero(places.numbered(bool))
            arguments.add_texts(
                calls, "itt.source", places._replace(positions=places.positions[calls])
            )
        if len(members := np.flatnonzero(tasks["group"])):
            groups = Texts.of(self.recording.names.__getitem__, tasks["group"][members])
            arguments.add_texts(members, "itt.group", groups)
        flags = tasks["flags"].copy()
        arguments.add_flags("itt.unfinished", flags & layouts.UNFINISHED != 0)
        arguments.add_flags("itt.began_before_window", flags & layouts.BEGAN_BEFORE != 0)
        for name in ("id", "parent"):
            first, second = tasks[f"{name}1"], tasks[f"{name}2"]
            # An id that the package made up would mean nothing to a user.
            is_users = (first != layouts.GENERATED_ID) & (first != layouts.SHARED_ID)
            arguments.add_ids(f"itt.{name}", first, second, is_users)
        return arguments

    def _graph_lane(self, series: tuple[str, str, bool]) -> int:
        domain, name, is_bytes = series
        band = Band("bytes" if is_bytes else "counter", name)
        # A viewer would merge graphs with the same name, so add the domain to the later ones.
        while band in self._layout.bands:
            band = band._replace(name=f"{band.name} ({domain})")
        return self._layout.first_lane(band)


def _process_name(
    recording: ProcessRecording,
    parent: ProcessRecording | None,
    shown_pid: int,
    several_hosts: bool,
) -> str:
    process = recording.process
    words = (os.path.basename(word) if os.path.isabs(word) else word for word in process.command)
    name = " ".join(words)[:_MAX_PROCESS_NAME] or "Process"
    if worker := role(recording):
        # Perfetto shows the pid right after the name, and the brackets keep the numbers apart.
        if process.rank is not None:
            name = f"{worker} (rank {process.rank})"
        else:
            name = f"{worker} (parent {parent.process.pid})" if parent else worker
    facts = {
        f"rank {process.rank}": process.rank is not None and not worker,
        process.host: several_hosts,
        f"pid {process.pid}": shown_pid != process.pid,
    }
    prefix = ", ".join(fact for fact, applies in facts.items() if applies)
    return f"{prefix}: {name}" if prefix else name
