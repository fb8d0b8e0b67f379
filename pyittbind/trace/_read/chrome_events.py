"""Holds the events of a file of Chrome's JSON as arrays, in about a fifth of the file's size."""

import contextlib
import decimal
import itertools
import json
import math
import struct
from array import array
from collections import Counter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, LazyDict
from pyittbind.trace._read.chrome_text import ChromeText
from pyittbind.trace._read.keys import TextKeys

Label = int | str  # A pid or a tid, as the file has it.

NO_TIME = -layouts.TIME_LIMIT
# The program may have changed the precision of the default context.
_EXACT = decimal.Context(traps=[])
_NS_PER_US = decimal.Decimal(1000)
# Below this many microseconds, a float still tells the nanoseconds apart.
_FLOAT_LIMIT = 1 << 43
_VALUES_AT_ONCE = 8192
# `duration` is -1 if the event has none. `link` numbers the ids that join several events.
ROW = np.dtype([("time", "i8"), ("duration", "i8"), ("site", "i4"), ("link", "i4"), ("args", "i4")])


class _Event(msgspec.Struct, gc=False):
    ph: str
    name: str = ""
    cat: str = ""
    pid: Label = 0
    tid: Label = 0
    ts: decimal.Decimal = decimal.Decimal("NaN")
    dur: float = math.inf
    id: Label | None = None
    id2: dict[str, Label] | None = None
    s: str = ""
    bp: str = ""
    # Most values recur, so they stay text here, and each distinct one is decoded only once.
    args: dict[str, msgspec.Raw] = {}


class _QuickEvent(_Event, gc=False):
    ts: float = math.nan  # type: ignore[assignment]


_decode_quickly = msgspec.json.Decoder(list[_QuickEvent]).decode
_decode_exactly = msgspec.json.Decoder(list[_Event]).decode


class Site(NamedTuple):
    """What many events share. `mode` is the scope of an instant, or how an arrow finds its task."""

    phase: str
    category: str
    name: str
    pid: Label
    tid: Label
    mode: str


class Values(NamedTuple):
    """The distinct values of the arguments, as metadata holds them."""

    types: Array
    bounds: Array  # Where each starts in `data`, and where the last one ends.
    data: bytes


class Events:
    """Reads a file's events, in the file's order."""

    def __init__(self, text: ChromeText) -> None:
        self.problems: Counter[str] = text.problems
        self.facts = text.facts
        # What the events of the phase M say, by their name, pid and, for a thread, tid.
        self.titles: dict[tuple[Label, ...], str] = {}
        # These number their keys from 0, in the order of the dict.
        self.keys: LazyDict[str, int] = _numbering()
        self._sites: LazyDict[tuple[Any, ...], int] = _numbering()
        self._links: LazyDict[tuple[Any, ...], int] = _numbering()
        self._values = TextKeys()
        self._rows, self._arguments = bytearray(), bytearray()
        self._slices = text.slices(self._decode, _converted)
        self._has_large_times = False

    def read_slice(self) -> bool:
        """Returns False once the file has ended."""
        events = next(self._slices, None)
        if events:
            self._add(events)
        return events is not None

    def sites(self) -> list[Site]:
        return list(map(Site._make, self._sites))

    def rows(self) -> Array:
        return np.frombuffer(self._rows, ROW)

    def arguments(self) -> Array:
        """Returns the numbers of the key and the value, for each argument of each row in turn."""
        return np.frombuffer(self._arguments, np.int32).reshape(-1, 2)

    def values(self) -> Values:
        types, bounds, data = bytearray(), array("q", [0]), bytearray()
        for first in range(0, count := len(self._values), _VALUES_AT_ONCE):
            numbers = np.arange(first, min(first + _VALUES_AT_ONCE, count))
            for value_type, content in map(_as_metadata, self._values.take(numbers)):
                if len(content) > layouts.MAX_DATA:
                    self.problems[
                        f"values cut at the limit of {layouts.MAX_DATA >> 20} MiB: {{}}"
                    ] += 1
                types.append(value_type)
                data += content[: layouts.MAX_DATA]
                bounds.append(len(data))
        return Values(np.frombuffer(types, np.uint8), np.frombuffer(bounds, np.int64), bytes(data))

    def _decode(self, text: str) -> list[Any]:
        if not self._has_large_times:
            events = _decode_quickly(text)
            self._has_large_times = any(abs(event.ts) >= _FLOAT_LIMIT for event in events)
        return _decode_exactly(text) if self._has_large_times else events

    def _add(self, events: list[_Event]) -> None:
        for event in [event for event in events if event.ph in ("M", "C")]:
            if event.ph == "M":
                self._add_title(event)
            elif event.id is not None:
                event.name += f" [{event.id}]"  # Each id has a series of its own.
        events = [event for event in events if event.ph != "M"]
        rows, sites, links = np.empty(len(events), ROW), self._sites, self._links
        rows["site"] = [sites[e.ph, e.cat, e.name, e.pid, e.tid, e.s or e.bp] for e in events]
        rows["link"] = [
            links[e.cat, str(e.id2)] if e.id2 else -1 if e.id is None else links[e.cat, e.id]
            for e in events
        ]
        rows["time"] = _times([e.ts for e in events])
        durations = np.array([e.dur for e in events])
        is_usable = (durations >= 0) & (durations < layouts.TIME_LIMIT // 1000)
        rows["duration"] = np.rint(np.where(is_usable, durations, 0) * 1000) - ~is_usable
        rows["time"][~is_usable & (durations != math.inf)] = NO_TIME
        args = [e.args for e in events]
        rows["args"] = list(map(len, args))
        self._rows += rows.tobytes()

        chain = itertools.chain.from_iterable
        texts: list[Any] = list(chain(map(dict.values, args)))
        keys = np.fromiter(map(self.keys.__getitem__, chain(args)), np.int32, len(texts))
        self._arguments += np.column_stack([keys, self._values.add(texts)]).astype("i4").tobytes()

    def _add_title(self, event: _Event) -> None:
        if value := event.args.get("name") or event.args.get("labels"):
            value_type, content = _as_metadata(bytes(value))
            where = (event.pid, event.tid) if event.name == "thread_name" else (event.pid,)
            text = content if value_type == layouts.TEXT else bytes(value)
            self.titles[(event.name, *where)] = text.decode().strip()


def _numbering() -> LazyDict[Any, int]:
    counter = itertools.count()
    return LazyDict(lambda _: next(counter))


def _times(microseconds: list[Any]) -> Array:
    if not microseconds or type(microseconds[0]) is not float:
        return np.array(list(map(_nanoseconds, microseconds)), np.int64)
    floats = np.array(microseconds)
    fractions, wholes = np.modf(np.nan_to_num(floats))
    times = wholes.astype(np.int64) * 1000 + np.rint(fractions * 1000).astype(np.int64)
    return np.where(np.isnan(floats), NO_TIME, times)


def _nanoseconds(microseconds: decimal.Decimal) -> int:
    if microseconds.is_finite() and microseconds.adjusted() < 16:
        time = round(_EXACT.multiply(microseconds, _NS_PER_US))
        if time < layouts.TIME_LIMIT:
            return time if time > NO_TIME else NO_TIME
    return NO_TIME


def _converted(value: Any) -> _Event:
    """Takes an event that the standard library decoded, and is less strict about its types."""
    if not isinstance(value, dict):
        raise ValueError(value)
    fields = {key: item for key, item in value.items() if item is not None}
    args = fields.pop("args", {})
    for key, item in fields.items():
        if isinstance(item, str) or key in ("name", "cat"):
            fields[key] = _encoded(str(item)).decode()
        elif isinstance(item, decimal.Decimal) and key != "ts":
            fields[key] = float(item)
    event = msgspec.convert(fields, _Event, strict=False)
    for key, item in (args if isinstance(args, dict) else {"args": args}).items():
        event.args[_encoded(key).decode()] = msgspec.Raw(json.dumps(item, default=float).encode())
    return event


def _encoded(text: str) -> bytes:
    # JSON can spell half of a surrogate pair, which UTF-8 cannot hold.
    return text.encode("utf-8", "backslashreplace")


def _as_metadata(text: bytes) -> tuple[int, bytes]:
    """Numbers and texts stay what they are. Any other value becomes JSON, spaced in one way."""
    if text.isdigit() and len(text) < 19:
        return layouts.S64, int(text).to_bytes(8, "little")
    with contextlib.suppress(ValueError, RecursionError, struct.error):
        value = json.loads(text.decode())
        if type(value) is float:
            return layouts.DOUBLE, struct.pack("<d", value)
        if type(value) is int:
            number_type = layouts.S64 if value < 1 << 63 else layouts.U64
            return number_type, struct.pack(f"<{layouts.NUMBER_CODES[number_type]}", value)
        text = _encoded(value if type(value) is str else json.dumps(value, ensure_ascii=False))
    return layouts.TEXT, text
