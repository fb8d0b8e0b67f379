"""Writes random traces with every kind of event, and with values that are awkward to encode."""

import math
import random
import struct

from trace_files import packed

TEXTS = [
    *("plain", "other", "", "C:\\data\\", 'say "hi"\\', "donn\u00e9es", "\U0001f600"),
    *("two\nlines", "bell\x07", "bad\udcff", "x" * 300),
]
DOUBLES = [0.0, -0.0, 1.0, 0.1, 1e-5, 1e15, 1e16, 1.5e300, 5e-324, -123.456, math.inf, math.nan]
KEYS = ["size", "k\u00e9y\\", "%s", "%d", "took %d"]
NUMBER_CODES = dict(enumerate("QqIiHhfd", 1))


def _value(chance):
    """The type and the data of some metadata."""
    kind = chance.choice([*range(12), 9, 10, 10, 40])
    if kind == 8:
        return kind, struct.pack("<d", chance.choice(DOUBLES))
    if kind >= 9:
        return kind, chance.choice(TEXTS).encode("utf-8", "surrogateescape")
    size = struct.calcsize(NUMBER_CODES.get(kind, "B"))
    return kind, chance.randbytes(size * chance.choice([0, 1, 1, 1, 3]) + chance.choice([0, 0, 1]))


def _other_event(chance, thread, now):
    named = {"name": chance.choice(TEXTS), "domain": chance.choice(["app", "lib"])}
    ids = {"id1": chance.randrange(12), "other1": chance.randrange(12)}
    kind = chance.choice([*range(packed.METADATA, packed.HEAP + 1), packed.SYNC, packed.SYNC])
    if kind == packed.METADATA:
        value_type, data = _value(chance)
        thread.record(kind, now, data, type=value_type, value=chance.choice([2, 5]), **named)
    elif kind == packed.MARKER:
        thread.record(kind, now, type=chance.randrange(5), id1=ids["id1"], **named)
    elif kind == packed.COUNTER:
        value_type, value = chance.choice([1, 2, 8]), chance.getrandbits(chance.choice([8, 64]))
        if value_type == 8:
            (value,) = struct.unpack("<Q", struct.pack("<d", chance.choice(DOUBLES[2:])))
        thread.record(kind, now, type=value_type, value=value, **named)
    elif kind == packed.RELATION:
        thread.record(kind, now, type=chance.randrange(1, 4), domain="app", **ids)
    elif kind == packed.GROUP:
        thread.record(kind, now, **ids, **named)
    elif kind == packed.HISTOGRAM:
        types = {"value": chance.randrange(7), "type": chance.randrange(7)}
        data = chance.randbytes(chance.randrange(50))
        thread.record(kind, now, data, count=chance.randrange(5), **types, **named)
    elif kind == packed.SYNC:
        names = {"name": chance.choice(["a", "b", 0, 0, 0]), "value": chance.choice(["mutex", 0])}
        action = chance.choice([*range(8), 2, 4, 4, 5, 5])
        fields = {"address": chance.randrange(1, 4), "count": chance.choice([1, 2, 2]), **names}
        thread.record(kind, now, type=action, **fields)
    else:
        sizes = {name: chance.randrange(1000) for name in ("value", "bytes", "count", "path_bytes")}
        thread.record(kind, now, type=chance.randrange(2), **sizes, **named)


def medley(seed, steps):
    chance, file = random.Random(seed), packed.Packed(chunk_size=7000)
    stacks = {100: [], 101: []}
    for now in range(10, 10 * steps, 10):
        tid = chance.choice(list(stacks))
        thread, stack, roll = file.thread(tid), stacks[tid], chance.random()
        if roll < 0.15 and len(stack) < 5:
            ids = {"id1": chance.randrange(12), "other1": chance.choice([0, 0, 3])}
            thread.begin(now, chance.choice(TEXTS), **ids)
            stack.append(now)
        elif roll < 0.3 and stack:
            thread.end(now)
            stack.pop()
        elif roll < 0.6 and stack:
            on_task = {"began": chance.choice(stack), "flags": packed.ON_TASK, "domain": "app"}
            if roll < 0.33:
                thread.record(packed.RELATION, now, type=5, other1=chance.randrange(12), **on_task)
            else:
                kind, data = _value(chance)
                key = chance.choice(KEYS)
                thread.record(packed.METADATA, now, data, name=key, type=kind, value=4, **on_task)
        else:
            _other_event(chance, thread, now)
    return file
