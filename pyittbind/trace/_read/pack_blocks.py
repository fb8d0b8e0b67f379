"""Encodes calls as the blocks of a pack, which docs/format.md specifies."""

import struct
from collections.abc import Iterable, Iterator

from pyittbind._lib import Bytes
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.library import Handle, checked, library


def blocks(batches: Iterable[tuple[Array, bytes]]) -> Iterator[list[bytes]]:
    """Takes calls with the data that they point to, and yields the parts of each block."""
    reader, encoder = library(), None
    for calls, data in batches:
        while len(calls):
            encoder = encoder or Handle(
                reader.pyittbind_reader_open_encoder(), reader.pyittbind_reader_close_encoder
            )
            address = calls.ctypes.data
            taken = checked(
                reader.pyittbind_reader_encode_calls(encoder, address, len(calls), data)
            )
            calls = calls[taken:]
            if len(calls):
                yield _parts(encoder)
                encoder = None
    if encoder:
        yield _parts(encoder)


def _parts(encoder: Handle) -> list[bytes]:
    columns: list[bytes] = []
    while library().pyittbind_reader_get_column(encoder, len(columns), column := Bytes()):
        columns.append(column.copy())
    return [struct.pack(f"<{len(columns)}I", *map(len, columns)), *columns]
