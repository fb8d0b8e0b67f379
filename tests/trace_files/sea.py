"""Writes SEA folders as the original collector does."""

import struct

BEGIN, END, OVERLAPPED_BEGIN, OVERLAPPED_END, METADATA, MARKER, COUNTER = range(7)
FRAME_BEGIN, FRAME_END, CREATED, STATE, DESTROYED, RELATION = range(7, 13)
FIELDS = {
    "id": "QQ",
    "parent": "QQ",
    "name": "Q",
    "tid": "q",
    "data": "Q",
    "value": "d",
    "function": "Q",
    "pid": "q",
}


class Sea:
    def __init__(self, parent, pid=100):
        self.folder = parent / f"pid-{pid}"
        self._handles = {}
        self.write("process.dct", b"{'time_freq':0, 'bits':64}")

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(content)

    def handle(self, text):
        if text not in self._handles:
            self._handles[text] = 0x7F0000000000 + 16 * len(self._handles)
            self.write(f"{self._handles[text]}.str", text.encode())
        return self._handles[text]

    def record(self, file, time, record_type, **fields):
        """Appends to `file`, such as "domain/100-1", without its .sea."""
        if "name" in fields:
            fields["name"] = self.handle(fields["name"])
        flags, body = 0, b""
        for bit, (field, layout) in enumerate(FIELDS.items()):
            if (value := fields.get(field)) is None:
                continue
            flags |= 1 << bit
            if field == "data":
                body += struct.pack("<Q", len(value)) + value
            else:
                body += struct.pack(f"<{layout}", *(value if len(layout) > 1 else [value]))
        self.write(f"{file}.sea", struct.pack("<QBB", time, record_type, flags) + body)

    def memory_node(self, sizes, children):
        """A node of stat.mem, from (size, live, peak) triples and encoded children by name."""
        node = struct.pack("<I", len(sizes)) + b"".join(struct.pack("<IiI", *one) for one in sizes)
        node += struct.pack("<I", len(children))
        for name, child in children.items():
            node += struct.pack("<QQ", 0xD0, self.handle(name)) + child
        return node
