"""Chrome's JSON trace format, plain or gzipped."""

import gzip
import io
import json
import math
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np

from pyittbind.trace._export.arrows import Arrow
from pyittbind.trace._export.canvas import Args, Row
from pyittbind.trace._export.timeline import Timeline
from pyittbind.trace._json import plain
from pyittbind.trace._layouts import NEVER_ENDS
from pyittbind.trace._native import Rows, columns
from pyittbind.trace._source import Source
from pyittbind.trace.events import Number

# The format has only threads, so other lanes pose as threads with tids from here on.
_FIRST_POSING_TID = 1 << 30
# Viewers read times as doubles, which after months of uptime lose the nanoseconds that nest slices.
_ORIGIN_STEP = 10**15
_SLICES_AT_ONCE = 8192


class _Extra(NamedTuple):
    args: str  # The members of a JSON object.
    arrows: Sequence[Arrow]


class _Lane(NamedTuple):
    row: Row
    tid: int
    place: str  # The members for pid and tid.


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

    def lane(self, lane: int, row: Row, index: int) -> None:
        tid = row.tid if row.kind == "thread" and not index else _FIRST_POSING_TID + lane
        self._lanes[lane] = _Lane(row, tid, f'"pid":{self._pid},"tid":{tid}')

    def labels(self, first: int, texts: list[str]) -> None:
        self._labels[first:] = map(json.dumps, texts)

    def extra(self, args: Args, arrows: Sequence[Arrow]) -> _Extra:
        # An arrow is tied to the slice around its time, which an instant cannot be.
        return _Extra(_members(args), [arrow for arrow in arrows if arrow.has_width])

    def slices(self, slices: Rows, extras: list[_Extra]) -> None:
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
        if self._lanes[lane].row.kind == "overlapped" and not extra.arrows:
            common = f'{named},"pid":{self._pid},"tid":{self._pid},"id":"{lane:#x}"'
            last = f'{{"ph":"e",{common},{self._time(end)}}}'
            return [f'{{"ph":"b",{common},{begin}}}', *([last] if end != NEVER_ENDS else [])]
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
        name = self._lanes[lane].row.name
        if not math.isfinite(value):
            # JSON has no such number, and a counter takes nothing but numbers.
            self.instant(lane, time, name, "counter", self.extra({"value": value}, ()))
            return
        members = _members({"ph": "C", "name": name, "pid": self._pid, "args": {"value": value}})
        self._write(f'{{{members},"tid":{self._pid},{self._time(time)}}}')

    def _time(self, time: int) -> str:
        return f'"ts":{_microseconds(max(time - self._origin, 0))}'

    def _place(self, lane: int) -> str:
        row, tid, place = self._lanes[lane]
        if lane not in self._named_lanes:
            self._named_lanes.add(lane)
            self._name("thread_name", tid, f"{row.group}: {row.name}" if row.group else row.name)
        return place

    def _name(self, what: str, tid: int, name: str) -> None:
        event = {"ph": "M", "name": what, "pid": self._pid, "tid": tid, "args": {"name": name}}
        self._write(f"{{{_members(event)}}}")

    def _write(self, *events: str) -> None:
        self._file.write((self._separator + ",\n".join(events)).encode())
        self._separator = ",\n"


def _members(values: Any) -> str:
    return json.dumps(plain(values), separators=(",", ":"))[1:-1]


def _id_members(id1: int, id2: int, parent1: int, parent2: int) -> str:
    ids = {"itt.id": (id1, id2), "itt.parent": (parent1, parent2)}
    return ",".join(f'"{name}":"{id[0]}:{id[1]}"' for name, id in ids.items() if any(id))


def _microseconds(nanoseconds: int) -> str:
    return f"{nanoseconds // 1000}.{nanoseconds % 1000:03}"
