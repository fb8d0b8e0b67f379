"""Writes the packed format from docs/format.md alone, for traces that no real run gives."""

import struct
import zlib

FIELDS = (
    *("domain", "name", "type", "began", "at", "track", "id1", "id2", "other1", "other2"),
    *("value", "address", "start", "index", "count", "bytes", "path_bytes", "flags"),
    *("before", "length", "within", "within_tid", "from_the_future"),
)
NAME, DOMAIN, TRACK, MODULE, PATH, CUT, PIECE, THREAD_NAME = range(1, 9)
TASK_BEGIN, TASK_END, SPAN_BEGIN, SPAN_END, METADATA, MARKER = range(16, 22)
COUNTER, RELATION, GROUP, HISTOGRAM, SYNC, HEAP, SAMPLE, PULSE = range(22, 30)
GONE, RUNNING, GIL_WAIT, BLOCKED = range(4)
ON_TRACK, OVERLAPPED, REGION, FRAME, EVENT = range(5)
CARRIED, ON_TASK, ON_SPAN, TRUNCATED, CONTINUES = 1, 2, 4, 8, 16
GAP, BEGIN_FORM, SPAN_END_FORM, NUMBER_FORM, TEXT_FORM, COUNTER_FORM = range(1, 7)
GENERATED_ID = 0x646E696274746970
SHARED_ID = 0x626F6A7474697970
BLOCK_SIZE = 8192


def long_record(kind, time, data=b"", **fields):
    fields["length"] = len(data)
    present = [bit for bit, name in enumerate(FIELDS) if fields.get(name)]
    body = b"".join(struct.pack("<Q", fields[FIELDS[bit]] % 2**64) for bit in present)
    body += data + bytes(-len(data) % 4)
    word = 3 | kind << 2 | (4 + len(body) // 4) << 10
    return struct.pack("<IIQ", word, sum(1 << bit for bit in present), time) + body


class Stream:
    def __init__(self, file, number, tid):
        self.file, self.number, self.tid = file, number, tid
        self.sequence, self.time, self.chunk = 0, 0, None

    def record(self, kind, time, data=b"", **fields):
        """Texts among the fields are defined as needed."""
        for key, value in fields.items():
            if isinstance(value, str):
                fields[key] = self.file.index(DOMAIN if key == "domain" else NAME, value)
        encoded = long_record(kind, time, data, **fields)
        self._make_room(time, len(encoded))
        self._append(time, encoded)

    def begin(self, time, name, domain="app", **fields):
        if fields or time - self.time >= 2**30:
            return self.record(TASK_BEGIN, time, name=name, domain=domain, **fields)
        handles = self.file.index(DOMAIN, domain) | self.file.index(NAME, name) << 10
        self._make_room(time, 8)
        self._append(time, struct.pack("<II", 1 | (time - self.time) << 2, handles))

    def end(self, time, **fields):
        if fields or time - self.time >= 2**30:
            return self.record(TASK_END, time, **fields)
        self._make_room(time, 4)
        self._append(time, struct.pack("<I", 2 | (time - self.time) << 2))

    def short(self, form, detail, time, *words):
        """Writes a short record of version 2, after a gap if its time needs one."""
        self._make_room(time, 8 + 4 * len(words))
        steps, delta = divmod(time - self.time, 2**18)
        gap = [GAP << 2 | steps << 5] if steps else []
        words = (*gap, form << 2 | detail << 5 | delta << 14, *words)
        self._append(time, struct.pack(f"<{len(words)}I", *words))

    def task(self, start, end, name, domain="app", **fields):
        self.begin(start, name, domain, **fields)
        self.end(end)

    def sample(self, time, tid, state, *frames, **fields):
        """Each frame is a function's name and a line, outermost first. The file is /home/app.py."""
        stack = 0
        for name, line in frames:
            function = self.file.index(NAME, name, name=self.file.index(NAME, "/home/app.py"))
            caller, stack = stack, 1 << 63 | zlib.crc32(f"{stack} {name} {line}".encode())
            self.record(PATH, time, index=stack, value=caller, name=function, count=line)
        self.record(SAMPLE, time, within_tid=tid, type=state, index=stack, **fields)

    def _make_room(self, time, size):
        live_turn = self.file.live and self.file.chunks[-1:] != [self.chunk]
        if not self.chunk or live_turn or len(self.chunk["body"]) + size > self.file.chunk_size:
            if self.chunk:
                self.chunk["retired"] = self.time
            self.chunk = {"head": (self.number, self.tid, self.sequence, time), "retired": 0}
            self.chunk["body"] = bytearray()
            self.file.chunks.append(self.chunk)
            self.sequence, self.time = self.sequence + 1, time

    def _append(self, time, encoded):
        self.chunk["body"] += encoded
        self.time = time


class Packed:
    def __init__(self, pid=100, *, chunk_size=2000, live=False, **header):
        self.pid, self.chunk_size, self.live, self.header = pid, chunk_size, live, header
        self.chunks, self._indexes, self._threads = [], {NAME: {}, DOMAIN: {}}, {}
        self.definitions = Stream(self, 0, 0)

    def index(self, kind, text, **fields):
        known = self._indexes[kind]
        if text not in known:
            known[text] = len(known) + 1
            data = text.encode("utf-8", "surrogateescape")
            self.definitions.record(kind, 1, data, index=known[text], **fields)
        return known[text]

    def thread(self, tid=None):
        tid = tid or self.pid
        return self._threads.setdefault(tid, Stream(self, len(self._threads) + 1, tid))

    def encoded(self):
        data = bytearray(4096)
        for chunk in self.chunks:
            body = bytes(8 * (self.header.get("version", 1) > 1)) + chunk["body"]  # No seal.
            size = 40 + len(body)
            if not self.live:
                size += -size % 256
                if size > -len(data) % BLOCK_SIZE:
                    data += bytes(-len(data) % BLOCK_SIZE)
            head = struct.pack("<4sIIIQQQ", b"CHNK", size, *chunk["head"], chunk["retired"])
            data += (head + body).ljust(size, b"\0")
        data[:4096] = self._header(len(data), **self.header)
        return bytes(data)

    def save(self, folder):
        folder.mkdir(exist_ok=True)
        path = folder / f"{self.header.get('host', 'node')}-{self.pid}.itt"
        path.write_bytes(self.encoded())
        return path

    def _header(
        self,
        size,
        *,
        version=1,
        rank=-1,
        anchor=(1, 10**18),
        dropped=0,
        ring_ns=0,
        evicted_until=0,
        host="node",
        notes="",
        ancestors=(),
        command=("/bin/solver", "--fast"),
    ):
        return struct.pack(
            "<8sIIIi7Q48s68s3I48x1792s2048s",
            *(b"\x89ITT\r\n\x1a\n", version, BLOCK_SIZE, self.pid, rank, *anchor, 0, dropped),
            *(ring_ns, evicted_until, size, f"boot of {host}".encode(), host.encode()),
            *(*ancestors, 0, 0, 0)[:3],
            *("".join(f"{word}\0" for word in command).encode(), notes.encode()),
        )
