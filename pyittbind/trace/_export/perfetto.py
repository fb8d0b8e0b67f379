"""Writes Perfetto's protobuf format.

This module encodes tracks and arguments, and native/reader/perfetto.cpp builds the packet for each
event. Protobuf's own Python classes would be many times slower. The field numbers below are from
perfetto_trace.proto. What Perfetto calls a track is a lane here.
"""

import functools
import itertools
import struct
from collections.abc import Sequence
from typing import IO

import numpy as np

from pyittbind._lib import Bytes
from pyittbind.trace._export.arrows import Arrow
from pyittbind.trace._export.canvas import Band
from pyittbind.trace._export.timeline import Timeline
from pyittbind.trace._kinds.base import Args
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.layouts import NEVER_ENDS, SLICE
from pyittbind.trace._read.library import Handle, checked, library
from pyittbind.trace._read.source import Source
from pyittbind.trace.events import Number, Value


class _Packet:
    SEQUENCE, INTERNED, FLAGS, TRACK = 10, 12, 13, 60
    STATE_CLEARED, NEEDS_STATE = 1, 2


class _Track:
    UUID, NAME, PROCESS, THREAD, PARENT, COUNTER = 1, 2, 3, 4, 5, 8
    PID, TID, THREAD_NAME, PROCESS_NAME = 1, 2, 5, 6
    UNIT, BYTES = 3, 3


class _Event:
    ANNOTATION, TYPE, CATEGORY, NAME, INTEGER, DOUBLE, FLOW = 4, 9, 22, 23, 30, 44, 47
    INSTANT, COUNTER = 3, 4


class _Annotation:
    BOOL, INTEGER, DOUBLE, TEXT, NAME, ELEMENT = 2, 4, 5, 6, 10, 12


class _Interned:
    CATEGORY, NAME = 1, 2
    IID, TEXT = 1, 2


_PACKET = 1
_INT64 = range(-(1 << 63), 1 << 63)
_SLICES_AT_ONCE, _EVENTS_AT_ONCE = 32768, 2048


def write(source: Source, file: IO[bytes]) -> None:
    canvas = _PerfettoCanvas(file)
    Timeline(source, canvas).draw()
    canvas.flush()


class _PerfettoCanvas:
    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._encoder = Handle(
            library().pyittbind_reader_open_timeline(), library().pyittbind_reader_close_timeline
        )
        # A lane's uuid is its number, so those of processes and groups start above any lane's.
        self._parent_uuids = itertools.count(1 << 32)
        self._pid = self._process_uuid = 0
        self._groups = LazyDict(self._declare_group)
        self._thread_uuids: dict[int, int] = {}
        self._events: list[tuple[int, int, bytes]] = []
        self._packet(_number(_Packet.FLAGS, _Packet.STATE_CLEARED))

    def process(self, pid: int, name: str) -> None:
        self._pid, self._process_uuid = pid, next(self._parent_uuids)
        self._groups.clear()
        process = _number(_Track.PID, pid) + _text(_Track.PROCESS_NAME, name)
        self._track(self._process_uuid, _nested(_Track.PROCESS, process))

    def lane(self, lane: int, band: Band, index: int) -> None:
        if band.kind == "thread" and not index:
            self._thread_uuids[band.tid] = lane
            thread = _number(_Track.PID, self._pid) + _number(_Track.TID, band.tid)
            thread += _text(_Track.THREAD_NAME, band.name)
            self._track(lane, _nested(_Track.THREAD, thread))
        elif band.kind == "thread":
            self._child(lane, self._thread_uuids[band.tid], f"{band.name} (overlapping)")
        else:
            # The UI shows lanes that have the same title and parent as one track.
            parent = self._process_uuid if band.group is None else self._groups[band.group]
            unit = _number(_Track.UNIT, _Track.BYTES) if band.kind == "bytes" else b""
            counter = _nested(_Track.COUNTER, unit) if band.kind in ("counter", "bytes") else b""
            self._child(lane, parent, band.title(index), counter)

    def labels(self, first: int, texts: list[str]) -> None:
        entries = [
            _number(_Interned.IID, iid) + _text(_Interned.TEXT, text)
            for iid, text in enumerate(texts, first)
        ]
        tables = (_Interned.CATEGORY, _Interned.NAME)
        interned = b"".join(_nested(table, entry) for entry in entries for table in tables)
        flags = _number(_Packet.FLAGS, _Packet.NEEDS_STATE)
        self._packet(flags + _nested(_Packet.INTERNED, interned))

    def extra(self, args: Args, arrows: Sequence[Arrow]) -> bytes:
        fields = [
            _common_argument(key, value) if _is_common(value) else _argument(key, value)
            for key, value in args.items()
        ]
        for arrow in arrows:
            fields.append(_fixed(_Event.FLOW, "<Q", arrow.number))
        return b"".join(fields)

    def slices(self, slices: Array, extras: list[bytes]) -> None:
        joined, encoded = b"".join(extras), Bytes()
        bounds = np.cumsum([0, *map(len, extras)], dtype=np.uint64)
        encode = library().pyittbind_reader_encode
        for first in range(0, len(slices), _SLICES_AT_ONCE):
            part = slices[first : first + _SLICES_AT_ONCE]
            rows = (part.ctypes.data, len(part))
            checked(encode(self._encoder, *rows, joined, bounds.ctypes.data, encoded))
            self._file.write(encoded.copy())

    def instant(self, lane: int, time: int, name: str, category: str, extra: bytes) -> None:
        fields = _common_text(_Event.NAME, name) + _common_text(_Event.CATEGORY, category) + extra
        self._event(_Event.INSTANT, lane, time, fields)

    def counter(self, lane: int, time: int, value: Number, stack: Sequence[str]) -> None:
        if isinstance(value, int) and value in _INT64:
            fields = _number(_Event.INTEGER, value)
        else:
            fields = _fixed(_Event.DOUBLE, "<d", value)
        if stack:
            fields += self.extra({"itt.stack": "\n".join(stack)}, ())
        self._event(_Event.COUNTER, lane, time, fields)

    def _declare_group(self, name: str) -> int:
        uuid = next(self._parent_uuids)
        self._child(uuid, self._process_uuid, name)
        return uuid

    def _child(self, uuid: int, parent: int, name: str, fields: bytes = b"") -> None:
        self._track(uuid, _number(_Track.PARENT, parent) + _text(_Track.NAME, name) + fields)

    def _track(self, uuid: int, fields: bytes) -> None:
        self._packet(_nested(_Packet.TRACK, _number(_Track.UUID, uuid) + fields))

    def _event(self, event_type: int, lane: int, time: int, fields: bytes) -> None:
        self._events.append((time, lane, _common_number(_Event.TYPE, event_type) + fields))
        if len(self._events) == _EVENTS_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        """Writes the waiting instants and counter samples. The encoder takes them as slices."""
        if not self._events:
            return
        slices = np.zeros(len(self._events), SLICE)
        slices["start"], slices["lane"], extras = zip(*self._events, strict=True)
        slices["end"], slices["extra"] = NEVER_ENDS, np.arange(len(slices))
        self._events = []
        self.slices(slices, list(extras))

    def _packet(self, fields: bytes) -> None:
        self._file.write(_nested(_PACKET, _common_number(_Packet.SEQUENCE, 1) + fields))


def _argument(key: str, value: Value) -> bytes:
    return _nested(_Event.ANNOTATION, _common_text(_Annotation.NAME, key) + _annotation(value))


def _is_common(value: Value) -> bool:
    """Tells whether a value is worth caching: it is small, and likely to come again."""
    return len(value) < 256 if type(value) is str else type(value) is int and 0 <= value < 1024


def _annotation(value: Value) -> bytes:
    if isinstance(value, bool):
        return _number(_Annotation.BOOL, value)
    if isinstance(value, int):
        # The UI would show an unsigned value this large as a negative one.
        fits = value in _INT64
        return _number(_Annotation.INTEGER, value) if fits else _text(_Annotation.TEXT, str(value))
    if isinstance(value, float):
        return _fixed(_Annotation.DOUBLE, "<d", value)
    if isinstance(value, tuple):
        elements = (_nested(_Annotation.ELEMENT, _annotation(item)) for item in value)
        return b"".join(elements) or _text(_Annotation.TEXT, "")
    return _text(_Annotation.TEXT, value.hex() if isinstance(value, bytes) else value)


_SMALL_VARINTS = [bytes([value]) for value in range(128)]


def _varint(value: int) -> bytes:
    if value < 128:
        return _SMALL_VARINTS[value]
    encoded = bytearray()
    while value > 127:
        encoded.append(value & 127 | 128)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _number(field: int, value: int) -> bytes:
    return _key(field << 3) + _varint(value % (1 << 64))


def _fixed(field: int, layout: str, value: Number) -> bytes:
    return _key(field << 3 | 1) + struct.pack(layout, value)


def _nested(field: int, content: bytes) -> bytes:
    return _key(field << 3 | 2) + _varint(len(content)) + content


def _text(field: int, text: str) -> bytes:
    return _nested(field, text.encode())


_key = functools.cache(_varint)
_common_number = functools.lru_cache(4096)(_number)
_common_text = functools.lru_cache(4096)(_text)
_common_argument = functools.lru_cache(4096)(_argument)
