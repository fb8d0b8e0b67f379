"""Writes and finds the frames that a pack consists of. docs/format.md specifies them."""

import enum
import json
import struct
import sys
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from pyittbind._errors import Error

SUFFIX = ".ittz"
MAGIC = b"\x89ITZ\r\n\x1a\n"
VERSION = 1
FILE_HEADER = struct.Struct("<8sI")
# No frame is larger, compressed or not. The largest holds one name of 16 MiB, all of it escapes.
MAX_FRAME = 96 << 20

_MARKER = b"FRAM"
# The marker, kind, process, sequence, size and the content's checksum. A checksum of these follows.
_HEADER = struct.Struct("<4s5I")
_HEADER_SIZE = _HEADER.size + 4
_SEARCHED_AT_ONCE = 1 << 20


class FrameKind(enum.IntEnum):
    TRACE = 1
    START = 2
    BLOCK = 3
    END = 4


class Frame(NamedTuple):
    kind: int
    process: int
    sequence: int
    size: int
    checksum: int
    offset: int  # Where its content starts in the file.


def _zstd() -> Any:
    try:
        if sys.version_info >= (3, 14):
            from compression import zstd
        else:
            from backports import zstd
    except ImportError:
        raise Error(
            "a pack needs zstd: the package backports.zstd or, from Python 3.14 on, a Python that "
            "was built with libzstd"
        ) from None
    return zstd


def encode(
    kind: FrameKind, process: int, sequence: int, parts: Iterable[bytes], level: int = 3
) -> bytes:
    compressor = _zstd().ZstdCompressor(level)
    # Ending zstd's block after each part lets it choose a code that suits that part alone.
    pieces = [compressor.compress(part, compressor.FLUSH_BLOCK) for part in parts if part]
    content = b"".join([*pieces, compressor.flush()])
    header = _HEADER.pack(_MARKER, kind, process, sequence, len(content), zlib.crc32(content))
    return header + zlib.crc32(header).to_bytes(4, "little") + content


def encode_json(kind: FrameKind, process: int, sequence: int, value: Any) -> bytes:
    text = json.dumps(value, separators=(",", ":")).encode()
    if len(text) > MAX_FRAME:
        raise Error(f"a process's thread names, cuts and notes exceed {MAX_FRAME >> 20} MiB")
    return encode(kind, process, sequence, [text])


def find_frames(file: IO[bytes]) -> Iterator[Frame]:
    """Yields each frame whose header is intact. It reads little more than the headers."""
    offset: int | None = FILE_HEADER.size
    while offset is not None:
        file.seek(offset)
        header = file.read(_HEADER_SIZE)
        if len(header) < _HEADER_SIZE:
            return
        marker, kind, process, sequence, size, checksum = _HEADER.unpack_from(header)
        is_intact = zlib.crc32(header[:-4]) == int.from_bytes(header[-4:], "little")
        if marker == _MARKER and is_intact and size <= MAX_FRAME:
            yield Frame(kind, process, sequence, size, checksum, offset + _HEADER_SIZE)
            offset += _HEADER_SIZE + size
        else:
            offset = _next_marker(file, offset + 1)


def _next_marker(file: IO[bytes], offset: int) -> int | None:
    # Start small, so that a file full of false markers is not read again for each of them.
    size = 256
    while True:
        file.seek(offset)
        stretch = file.read(size)
        if (position := stretch.find(_MARKER)) >= 0:
            return offset + position
        if len(stretch) < size:
            return None
        offset += size - len(_MARKER)
        size = min(2 * size, _SEARCHED_AT_ONCE)


def read_content(file: IO[bytes], frame: Frame) -> bytes:
    """Returns what the frame holds, uncompressed, or no bytes if it is damaged."""
    zstd = _zstd()
    file.seek(frame.offset)
    content = file.read(frame.size)
    if zlib.crc32(content) != frame.checksum:
        return b""
    decompressor = zstd.ZstdDecompressor()
    try:
        plain: bytes = decompressor.decompress(content, MAX_FRAME)
    except zstd.ZstdError:
        return b""
    return plain if decompressor.eof else b""
