"""Writes Chrome's JSON trace format, plain or gzipped."""

import gzip
import io
import json
import math
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from pyittbind.trace._export.arrows import Arrow
from pyittbind.trace._export.canvas import Band
from pyittbind.trace._export.timeline import Timeline
from pyittbind.trace._kinds.base import Args
from pyittbind.trace._read.arrays import Array, columns
from pyittbind.trace._read.layouts import NEVER_ENDS
from pyittbind.trace._read.source import Source
from pyittbind.trace._read.values import json_safe
from pyittbind.trace.events import Number

# The format knows only threads, so every other lane is written as a thread with a made-up tid.
_FIRST_MADE_UP_TID = 1 << 30
# Viewers read times as doubles. After months of uptime those lose the nanoseconds, which decide how
# slices nest. So times are written relative to an origin, which is a multiple of this many ns.
_ORIGIN_STEP = 10**15
_SLICES_AT_ONCE = 8192


class _Extra(NamedTuple):
    args: str  # A JSON object without its braces.
    arrows: Sequence[Arrow]


class _Lane(NamedTuple):
    band: Band
    tid: int
    place: str  # The "pid" and "tid" of its events, as JSON.


def write(source: Source, file: IO[bytes]) -> None:
    origin = max(source.first_ns(), 0) // _ORIGIN_STEP * _ORIGIN_STEP
    head = _members({"displayTimeUnit": "ns", "otherData": {"origin_ns": str(origin)}})
    file.write(f'{{{head},"traceEvents":['.encode())
    Timeline(source, _ChromeCanvas(file, origin)).draw()
    file.write(b"\n]}\n")


def write_gzipped(source: Source, file: IO[bytes]) -> None:
    compressed = gzip.GzipFile("", "wb", compresslevel=3, fileobj=file, mtime=0)
    with io.BufferedWriter(compressed) as buffered:
        write(source, buffered)


class _ChromeCanvas:
    def __init__(self, file: IO[bytes], origin: int) -> None:
        self._file, self._origin = file, origin
        self._separator = "\n"
        self._pid = 0
        self._lanes: dict[int, _Lane] = {}
        self._named_lanes: set[int] = set()
        self._labels = [""]

    def process(self, pid: int, name: str) -> None:
        self._pid = pid
        self._name("process_name", pid, name)

    def lane(self, lane: int, band: Band, index: int) -> None:
        tid = band.tid if band.kind == "thread" and not index else _FIRST_MADE_UP_TID + lane
        self._lanes[lane] = _Lane(
            band._replace(name=band.title(index)), tid, f'"pid":{self._pid},"tid":{tid}'
        )

    def labels(self, first: int, texts: list[str]) -> None:
        self._labels[first:] = map(json.dumps, texts)

    def extra(self, args: Args, arrows: Sequence[Arrow]) -> _Extra:
        # The format ties an arrow to the slice that surrounds its time, so ends need a duration.
        return _Extra(_members(args), [arrow for arrow in arrows if arrow.has_width])

    def slices(self, slices: Array, extras: list[_Extra]) -> None:
        fields = "start end lane name category extra id1 id2 parent1 parent2"
        for part in np.array_split(slices, len(slices) // _SLICES_AT_ONCE + 1):
            for start, end, lane, name, category, extra, *ids in columns(part, fields):
                args, arrows = extras[extra]
                if any(ids):
                    args = ",".join(filter(None, [args, _id_members(*ids)]))
                named = f'"name":{self._labels[name]},"cat":{self._labels[category]}'
                self._write(*self._slice(lane, start, end, named, _Extra(args, arrows)))

    def _slice(self, lane: int, start: int, end: int, named: str, extra: _Extra) -> list[str]:
        begin = f"{self._time(start)}" + (f',"args":{{{extra.args}}}' if extra.args else "")
        place = self._place(lane)
        phase = '"B"' if end == NEVER_ENDS else f'"X","dur":{_microseconds(end - start)}'
        lines = [f'{{"ph":{phase},{named},{place},{begin}}}']
        for arrow in extra.arrows:
            phase = '"s"' if arrow.is_source else '"f","bp":"e"'
            identity = f'"name":"relation","cat":"itt","id":{arrow.number}'
            lines.append(f'{{"ph":{phase},{identity},{place},{self._time(start)}}}')
        return lines

    def instant(self, lane: int, time: int, name: str, category: str, extra: _Extra) -> None:
        members = _members({"ph": "i", "s": "t", "name": name, "cat": category})
        when = f"{self._place(lane)},{self._time(time)}"
        self._write(f'{{{members},{when},"args":{{{extra.args}}}}}')

    def counter(self, lane: int, time: int, value: Number, stack: Sequence[str]) -> None:
        name = self._lanes[lane].band.name
        if not math.isfinite(value):
            # JSON has no NaN or infinity, and a counter accepts only numbers, so draw an instant.
            self.instant(lane, time, name, "counter", self.extra({"value": value}, ()))
            return
        members = _members({"ph": "C", "name": name, "pid": self._pid, "args": {"value": value}})
        self._write(f'{{{members},"tid":{self._pid},{self._time(time)}}}')

    def _time(self, time: int) -> str:
        return f'"ts":{_microseconds(max(time - self._origin, 0))}'

    def _place(self, lane: int) -> str:
        band, tid, place = self._lanes[lane]
        if lane not in self._named_lanes:
            self._named_lanes.add(lane)
            self._name(
                "thread_name", tid, f"{band.group}: {band.name}" if band.group else band.name
            )
        return place

    def _name(self, what: str, tid: int, name: str) -> None:
        event = {"ph": "M", "name": what, "pid": self._pid, "tid": tid, "args": {"name": name}}
        self._write(f"{{{_members(event)}}}")

    def _write(self, *events: str) -> None:
        self._file.write((self._separator + ",\n".join(events)).encode())
        self._separator = ",\n"


def _members(values: Any) -> str:
    return json.dumps(json_safe(values), separators=(",", ":"))[1:-1]


def _id_members(id1: int, id2: int, parent1: int, parent2: int) -> str:
    ids = {"itt.id": (id1, id2), "itt.parent": (parent1, parent2)}
    return ",".join(f'"{name}":"{id[0]}:{id[1]}"' for name, id in ids.items() if any(id))


def _microseconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"
