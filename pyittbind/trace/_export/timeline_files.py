"""Writes a timeline in Perfetto's protobuf format or in Chrome's JSON."""

from typing import IO

from pyittbind.trace._export.canvas import Canvas
from pyittbind.trace._export.encoder import Encoder
from pyittbind.trace._export.timeline import Timeline
from pyittbind.trace._read.layouts import Encoding
from pyittbind.trace._read.source import Source

# Viewers read JSON's times as doubles. After months of uptime those lose the nanoseconds, which
# decide how slices nest. So times are written relative to an origin, a multiple of this many ns.
_ORIGIN_STEP = 10**15


def write_perfetto(source: Source, file: IO[bytes]) -> None:
    Timeline(source, Canvas(Encoder(Encoding.PERFETTO), file)).draw()


def write_chrome(source: Source, file: IO[bytes]) -> None:
    origin = max(source.first_ns(), 0) // _ORIGIN_STEP * _ORIGIN_STEP
    file.write(b'{"displayTimeUnit":"ns","otherData":{"origin_ns":"%d"},"traceEvents":[' % origin)
    Timeline(source, Canvas(Encoder(Encoding.CHROME, origin), file)).draw()
    file.write(b"\n]}\n")
