"""Reads an exported timeline back as Perfetto does: by time, and then by place in the file."""

import json
from collections import defaultdict
from typing import NamedTuple

import harness


class Slice(NamedTuple):
    name: str
    start: int
    duration: int  # -1 if it has no end.
    row: str
    under: str | None
    args: dict
    arrows: set


def perfetto_packets(path):
    harness.need_modules("perfetto")
    from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import Trace

    return Trace.FromString(path.read_bytes()).packet


def slices(path):
    return _chrome_slices(path) if path.suffix == ".json" else _perfetto_slices(path)


def _perfetto_slices(path):
    names, rows, stacks, found = {}, {}, defaultdict(list), []
    for packet in sorted(perfetto_packets(path), key=lambda packet: packet.timestamp):
        names |= {entry.iid: entry.name for entry in packet.interned_data.event_names}
        track, event = packet.track_descriptor, packet.track_event
        rows[track.uuid] = track.name or f"thread {track.thread.tid}"
        stack = stacks[event.track_uuid]
        if event.type == event.TYPE_SLICE_BEGIN:
            args = {one.name: one.string_value for one in event.debug_annotations}
            place = rows[event.track_uuid], stack[-1].name if stack else None
            begun = names[event.name_iid], packet.timestamp, -1
            stack.append(Slice(*begun, *place, args, set(event.flow_ids)))
        elif event.type == event.TYPE_SLICE_END:
            begun = stack.pop()
            found.append(begun._replace(duration=packet.timestamp - begun.start))
    return found + [begun for stack in stacks.values() for begun in stack]


def _chrome_slices(path):
    events = json.loads(path.read_text())["traceEvents"]
    rows = {one["tid"]: one["args"]["name"] for one in events if one["name"] == "thread_name"}
    stacks, found = defaultdict(list), []
    for event in sorted((one for one in events if "ts" in one), key=lambda one: one["ts"]):
        tid, start = event["tid"], round(event["ts"] * 1000)
        stack = stacks[tid]
        while stack and 0 <= stack[-1].duration <= start - stack[-1].start:
            stack.pop()
        if event["ph"] in "XB":
            duration = round(event["dur"] * 1000) if "dur" in event else -1
            row = rows[tid] if tid >= 1 << 30 else f"thread {tid}"
            place = row, stack[-1].name if stack else None
            stack.append(
                Slice(event["name"], start, duration, *place, event.get("args", {}), set())
            )
            found.append(stack[-1])
        elif event["ph"] in "sf" and stack:
            stack[-1].arrows.add(event["id"])
    return found
