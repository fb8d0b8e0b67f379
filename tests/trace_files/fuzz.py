"""Damages traces at random, and reads them in every way. The tests run a few seeds of this.

For more, best on a sanitizer build: PYTHONPATH=tests python -m trace_files.fuzz SECONDS
"""

import gzip
import itertools
import json
import random
import struct
import sys
import tempfile
import time
import traceback
from pathlib import Path

from pyittbind import Error, trace
from pyittbind.trace._live import LiveDecoder
from pyittbind.trace._read import pack_frames
from trace_files import packed, sea

_EDGES = (0, 1, 2, 3, 255, 2**31 - 1, 2**32 - 1, 2**61 - 1, 2**61, 2**63 - 1, 2**63, 2**64 - 1)


def kept_trace(version):
    """Returns the file that everything.py gave when this version of the format was new."""
    return gzip.decompress(Path(__file__).with_name(f"version-{version}.itt.gz").read_bytes())


def _number(chance):
    return chance.choice(_EDGES) if chance.random() < 0.15 else chance.randrange(12)


def _mutated(data, chance):
    data = bytearray(data)
    in_use = [at for at in range(0, len(data), 4) if any(data[at : at + 4])]
    for at in chance.choices(in_use, k=chance.choice((1, 1, 3, 10))) if in_use else ():
        size = chance.choice((1, 1, 4, 8))
        at += chance.randrange(4) if size == 1 else 0
        edge = chance.choice(_EDGES).to_bytes(8, "little")[:size]
        elsewhere = data[chance.choice(in_use) :][: 8 * size]
        new = chance.choice((chance.randbytes(size), edge, elsewhere))
        data[at : at + len(new)] = new
    return bytes(data[: chance.randrange(len(data) + 1)] if chance.random() < 0.1 else data)


def _nonsense_packed(chance, live=False):
    """Well-formed records that mean nothing: changed bytes seldom reach as far."""
    ring = {"ring_ns": chance.randrange(200), "evicted_until": chance.randrange(50)}
    header = (ring if chance.random() < 0.3 else {}) | {"version": 1 if live else 2}
    file = packed.Packed(chunk_size=400, live=live, **header)
    for now in range(1, chance.randrange(200)):
        kind = chance.choice((chance.randrange(30), *range(16, 20)))
        fields = {name: _number(chance) for name in packed.FIELDS if chance.random() < 0.3}
        if chance.random() < 0.9:
            fields.pop("before", None)
        stream = file.definitions if kind < 7 else file.thread(100 + chance.randrange(3))
        if chance.random() < 0.03:
            words = [_number(chance) % 2**32 for _ in range(chance.randrange(1, 6))]
            stream.short(chance.randrange(8), chance.randrange(512), now, *words)
        stream.record(kind, now, chance.randbytes(chance.choice((0, 0, 3, 8, 24))), **fields)
    return file.encoded()


def _nonsense_sea(parent, chance):
    folder = sea.Sea(parent)
    words = (b"track", b"state=prepare", b"state=acquired", b"state=releasing", b"name=x")
    for now in range(1, chance.randrange(80)):
        fields = {
            "id": (_number(chance) % 3, _number(chance)),
            "parent": (_number(chance) % 3, 0),
            "name": chance.choice(("a", "b", "mutex:a:b", "__process__")),
            "tid": -chance.randrange(3),
            "data": chance.choice((*words, chance.randbytes(chance.randrange(20)))),
            "value": struct.unpack("d", chance.randbytes(8))[0],
            "function": _number(chance),
            "pid": -chance.randrange(3),
        }
        file = chance.choice(("a/100", "b/100-1", "a/101!cut", "IntelSEAPI/100", "sea_events/7"))
        chosen = {key: value for key, value in fields.items() if chance.random() < 0.4}
        when = now if chance.random() < 0.8 else _number(chance)
        folder.record(file, when, chance.choice((0, 1, chance.randrange(13))), **chosen)
    leaf = folder.memory_node([(8, 1, 2)], {})
    folder.write("stat.mem", folder.memory_node([(4, 1, 1)], {"a": leaf, "b": leaf}))
    folder.write("5.mdl", b"missing.so 10")
    folder.write("100,100.tid", b"main")
    files = sorted(path for path in folder.folder.rglob("*") if path.is_file())
    for path in chance.choices(files, k=chance.randrange(4)):
        path.write_bytes(_mutated(path.read_bytes(), chance))


def refuse_constant(word):
    raise AssertionError(f"{word} is not JSON")


def read_in_every_way(path, scratch):
    try:
        opened = trace.open(path)
    except Error:
        return
    for event in opened.events():
        if isinstance(event, trace.events.Task):
            assert 0 <= event.self_ns <= event.duration_ns
    json.dumps(opened.report(by="thread", tree=True), allow_nan=False)
    for _ in range(2):
        json.dumps(opened.top(), allow_nan=False)
    opened.summary(by="process")._repr_html_().encode()
    opened.select(cut=opened.cuts[-1:], start=1e-8, name="*").report()
    for suffix in ("pftrace", "folded", "json"):
        opened.export(scratch / f"export.{suffix}")
    json.loads((scratch / "export.json").read_bytes(), parse_constant=refuse_constant)


def try_packed(seed, scratch):
    chance = random.Random(seed)
    if seed % 2:
        data = _mutated(kept_trace(chance.choice((1, 2))), chance)
    else:
        data = _nonsense_packed(chance)
        data = _mutated(data, chance) if chance.random() < 0.3 else data
    (scratch / "fuzzed.itt").write_bytes(data)
    read_in_every_way(scratch / "fuzzed.itt", scratch)

    stream, decoder = _nonsense_packed(chance, live=True), LiveDecoder()
    list(decoder.batches(stream[:4096] + _mutated(stream[4096:], chance)))
    decoder.finish()


def try_sea(seed, scratch):
    _nonsense_sea(scratch, random.Random(seed))
    read_in_every_way(scratch / "pid-100", scratch)


def _figures(opened, with_self_time):
    """Leaves out the texts, since nonsense defines a name twice, or after its use.

    Nonsense also has children that cover a time at which they did not run, which a selection drops.
    """
    events = (one for one in opened.events() if not isinstance(one, trace.events.ThreadName))
    if not with_self_time:
        events = (one._replace(self_ns=0) if hasattr(one, "self_ns") else one for one in events)
    return sorted(repr([field for field in one if isinstance(field, int)]) for one in events)


def try_pack(seed, scratch):
    chance, path = random.Random(seed), scratch / "fuzzed.ittz"
    if seed % 3:
        (scratch / "pid-100").write_bytes(_nonsense_packed(chance))
    else:
        _nonsense_sea(scratch, chance)
    whole = trace.open(scratch / "pid-100")
    for part in (whole.select(min_duration=5e-9), whole.select(start=2e-8, end=6e-8), whole):
        part.pack(path)
        assert _figures(trace.open(path), part is whole) == _figures(part, part is whole)

    # Change what the frames hold, and give them the right checksums again.
    forged = [path.read_bytes()[: pack_frames.FILE_HEADER.size]]
    with path.open("rb") as file:
        for frame in list(pack_frames.find_frames(file)):
            content = pack_frames.read_content(file, frame)
            changes = frame.kind == pack_frames.FrameKind.BLOCK or chance.random() < 0.1
            forged += [
                pack_frames.encode(*frame[:3], [_mutated(content, chance) if changes else content])
            ]
    path.write_bytes(b"".join(forged))
    read_in_every_way(path, scratch)


def main(seconds):
    deadline, failures = time.monotonic() + seconds, 0
    for seed in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
        for attempt in (try_packed, try_sea, try_pack):
            # The last one printed is the one that crashed.
            print(attempt.__name__, seed, flush=True)
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    attempt(seed, Path(scratch))
                except Exception:
                    failures += 1
                    traceback.print_exc(file=sys.stdout)
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1])))
