"""Writes a pack: one compressed file that holds a whole trace. docs/format.md specifies it.

A pack stores the calls that the native reader's matcher got, whatever format they came from.
Reading it repeats them, so every command gives what it gave for the original.
"""

import itertools
import operator
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO

from pyittbind.trace._export.pack_names import Renamer
from pyittbind.trace._export.pack_selection import selected_calls
from pyittbind.trace._read import pack_frames
from pyittbind.trace._read.layouts import Depth
from pyittbind.trace._read.pack import End, Start, open_pack, shifted
from pyittbind.trace._read.pack_blocks import blocks
from pyittbind.trace._read.pack_frames import FrameKind
from pyittbind.trace._read.parallel import Reading
from pyittbind.trace._read.scan import Batch, Scan
from pyittbind.trace._read.selection import ALL_TIME, Selection, Window
from pyittbind.trace._read.source import Source

_LEVEL, _QUICK_LEVEL = 6, 1
# A worker hands back a recording's frames in memory. Beyond this size they are written from here.
_LARGEST_FOR_A_WORKER = 512 << 20


def write(source: Source, file: IO[bytes]) -> None:
    file.write(pack_frames.FILE_HEADER.pack(pack_frames.MAGIC, pack_frames.VERSION))
    facts = {"processes": len(source.recordings), "warnings": source.skipped}
    file.write(pack_frames.encode_json(FrameKind.TRACE, 0, 0, facts))
    if source.executor and max(one.size for one in source.recordings) <= _LARGEST_FOR_A_WORKER:
        for frames in source.results(_listed_frames, operator.iadd):
            file.writelines(frames)
    else:
        here = replace(source, executor=None)
        here.merged(lambda reading: file.writelines(_frames(reading)), lambda *_: None)


def _listed_frames(reading: Reading) -> list[bytes]:
    return list(_frames(reading))


def _frames(reading: Reading) -> Iterator[bytes]:
    if reading.selection == Selection():
        yield from _whole(reading, _LEVEL)
        return
    # Selecting takes two passes, which must see the same calls, and a running program may change
    # its file between them. So they read a pack of everything, which takes one pass to make.
    with tempfile.TemporaryFile() as spool:
        spool.write(pack_frames.FILE_HEADER.pack(pack_frames.MAGIC, pack_frames.VERSION))
        spool.writelines(_whole(reading, _QUICK_LEVEL))
        spool.flush()
        # The file has no name, so that nothing stays behind if this process is killed.
        [copy], _ = open_pack(Path(f"/proc/self/fd/{spool.fileno()}"))
        copy.offset = reading.recording.offset
        windows = reading.selection.windows(reading.recording.dividing_cuts)
        reading = reading._replace(recording=copy)
        yield from _encoded(reading, selected_calls(reading, windows), windows, _LEVEL)
        copy.forget_names()


def _whole(reading: Reading, level: int) -> Iterator[bytes]:
    batches = reading.watch(Scan(reading.recording, depth=Depth.CALLS))
    return _encoded(reading, batches, [ALL_TIME], level)


def _encoded(
    reading: Reading, batches: Iterator[Batch], windows: Sequence[Window], level: int
) -> Iterator[bytes]:
    first = next(batches)
    recording, process = reading.recording, reading.recording.process
    windows = shifted(recording.held_parts(windows), -recording.offset)
    start = Start(
        title=recording.title,
        pid=process.pid,
        host=process.host,
        rank=process.rank,
        command=process.command,
        dropped=process.dropped,
        boot=recording.boot,
        epoch=recording.epoch,
        job=recording.job,
        ancestors=recording.ancestors,
        ring_start=first.scan.status.ring_start,
        shared_start=recording.ring_start() if recording.shares_window else None,
        windows=None if windows == [ALL_TIME] else windows,
        thinned=recording.is_thinned or reading.selection.thins,
        state=recording.state,
    )
    yield pack_frames.encode_json(FrameKind.START, reading.number, 0, start._asdict())

    sequences = itertools.count(1)
    for parts in blocks(map(Renamer(recording), itertools.chain([first], batches))):
        yield pack_frames.encode(FrameKind.BLOCK, reading.number, next(sequences), parts, level)

    memory = recording.stored_memory()  # This may add a warning.
    status = first.scan.status
    [extent] = shifted([(status.first, status.last)], -recording.offset)
    names = list(recording.stored_thread_names().items())
    end = End(
        list(recording.warnings()), names, memory, extent if status.first <= status.last else None
    )
    yield pack_frames.encode_json(FrameKind.END, reading.number, next(sequences), end._asdict())
