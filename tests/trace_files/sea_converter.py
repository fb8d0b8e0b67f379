"""Decodes SEA folders without our reader, and checks them for what SEA's converter stops on."""

import ast
import math
import re
import struct

from trace_files.sea import (
    COUNTER,
    DESTROYED,
    FIELDS,
    MARKER,
    METADATA,
    OVERLAPPED_BEGIN,
    OVERLAPPED_END,
    STATE,
)

_SCOPES = ("unknown", "global", "track_group", "track", "task", "marker")


def records(file):
    content, at = file.read_bytes(), 0
    while any(content[at : at + 10]):
        time, kind, flags = struct.unpack_from("<QBB", content, at)
        record, at = {"time": time, "type": kind, "file": file}, at + 10
        for bit, (field, layout) in enumerate(FIELDS.items()):
            if flags >> bit & 1:
                value = struct.unpack_from("<" + layout, content, at)
                record[field] = value if len(value) > 1 else value[0]
                at += struct.calcsize(layout)
                if field == "data":
                    record[field], at = content[at : at + value[0]], at + value[0]
        if "name" in record:
            record["name"] = (file.parent.parent / f"{record['name']}.str").read_text("utf-8")
        yield record
    assert at == len(content) or (len(content) - at >= 10 and not any(content[at:]))


def everything_in(folder):
    return [record for file in sorted(folder.glob("*/*.sea")) for record in records(file)]


def check_converters_needs(parent):
    """Checks each process's folder in `parent`, and returns the records of all."""
    written = []
    for folder in parent.iterdir():
        assert re.fullmatch(r"pid-(.*-)?\d+", folder.name)
        assert ast.literal_eval((folder / "process.dct").read_text())["bits"] == 64
        for file in folder.glob("*/*.sea"):
            assert re.fullmatch(r"\d+(![^-!]+)?(-[01])?\.sea", file.name)
            assert file.parent.name not in ("Metal", "transform", "data.jit")
        written += everything_in(folder)
    for record in written:
        _check_record(record)
    return written


def _check_record(record):
    kind, name = record["type"], record.get("name")
    data = record.get("data", b"").decode("utf-8")
    assert record["time"] > 0 and "function" not in record
    assert math.isfinite(record.get("value", 0)) or (kind, record["id"][0]) == (METADATA, 1)
    if name is None:
        assert kind not in (METADATA, MARKER, COUNTER, DESTROYED)
    else:
        assert name.rstrip(":") and not set(name) & set('"\\\n')
    if kind in (MARKER, COUNTER) and record["file"].parent.name == "Memory":
        assert kind == COUNTER and re.match(r"[^<]*<\d+>", name)
    if kind in (OVERLAPPED_BEGIN, OVERLAPPED_END):
        assert record["id"][0]
    elif kind == MARKER:
        assert data in _SCOPES and not (data == "task" and "id" in record)
    elif kind == STATE:
        assert re.fullmatch(r"[^=,]+=[^=,]*", data)
    elif kind == METADATA:
        assert data.isascii() and data.isprintable() and '"' not in data
        if "id" not in record and (name, record.get("value")) != ("__process__", -1):
            assert "data" in record and "value" not in record
            assert name not in ("traceEvents", "__process__", "__thread__")
