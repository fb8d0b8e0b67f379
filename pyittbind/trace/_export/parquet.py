"""Converts tasks to Arrow, for `Trace.to_arrow` and for the Parquet export."""

from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from pyittbind._errors import Error
from pyittbind.trace._export.encoder import Encoder
from pyittbind.trace._kinds import task
from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.grouping import Groups
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.source import Source

_BYTES_AT_ONCE = 16 << 20
_COLUMNS = {
    "kind": "string",
    "domain": "string",
    "name": "string",
    "start_ns": "int64",
    "duration_ns": "int64",
    "self_ns": "int64",
    "depth": "int64",
    "pid": "int64",
    "tid": "int64",
    "host": "string",
    "rank": "int32",
    "thread": "string",
    "track": "string",
    "finished": "bool",
    "began_before_window": "bool",
    "args": "string",
}


def table(source: Source) -> Any:
    return _pyarrow().Table.from_batches(_record_batches(source), _schema())


def write(source: Source, file: IO[bytes]) -> None:
    with _pyarrow().parquet.ParquetWriter(file, _schema()) as writer:
        group, size = [], 0
        for batch in _record_batches(source):
            group.append(batch)
            size += batch.nbytes
            if size > _BYTES_AT_ONCE:
                writer.write_table(_pyarrow().Table.from_batches(group))
                group, size = [], 0
        if group:
            writer.write_table(_pyarrow().Table.from_batches(group))


def _pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise Error("Arrow and Parquet need pyarrow: pip install pyarrow") from None
    return pyarrow


def _schema() -> Any:
    return _pyarrow().schema(_COLUMNS.items())


def _record_batches(source: Source) -> Iterator[Any]:
    source.survey()  # Learn the thread names first, since one may be set after some tasks.
    schema, encoder = _schema(), Encoder(layouts.Encoding.ARGUMENTS)
    longest = 1
    for batch in source.batches():
        # Every row holds its own copy of the names, so convert fewer at once if any is long.
        longest = max([longest, *(len(site.name) + len(site.domain) for site in batch.new_sites)])
        step = max(_BYTES_AT_ONCE // longest, 1)
        for first in range(0, len(batch.tasks), step):
            columns = _columns(batch._replace(tasks=batch.tasks[first : first + step]), encoder)
            arrays = [columns[name] for name in _COLUMNS]
            yield _pyarrow().RecordBatch.from_arrays(arrays, schema=schema)


def _columns(batch: Batch, encoder: Encoder) -> dict[str, Any]:
    arrow, tasks, recording = _pyarrow(), batch.tasks, batch.scan.recording

    def texts(keys: Array, text_of: Any) -> Any:
        groups = Groups(keys)
        return arrow.array([text_of(key) for (key,) in groups], "string").take(groups.numbers())

    sites, tracks = batch.scan.sites, recording.tracks
    sites.load(tasks["site"])
    return {
        "kind": texts(tasks["site"], lambda site: sites[site].kind),
        "domain": texts(tasks["site"], lambda site: sites[site].domain),
        "name": texts(tasks["site"], lambda site: sites[site].name),
        "start_ns": arrow.array(tasks["start"]),
        "duration_ns": arrow.array(tasks["duration"]),
        "self_ns": arrow.array(tasks["self"]),
        "depth": arrow.array(tasks["depth"]),
        "pid": arrow.repeat(recording.process.pid, len(tasks)),
        "tid": arrow.array(tasks["tid"]),
        "host": arrow.repeat(recording.process.host, len(tasks)),
        "rank": arrow.repeat(recording.process.rank, len(tasks)),
        "thread": texts(tasks["tid"], recording.thread_names.get),
        "track": texts(tasks["track"], lambda track: getattr(tracks[track], "name", None)),
        "finished": arrow.array(tasks["flags"] & layouts.UNFINISHED == 0),
        "began_before_window": arrow.array(tasks["flags"] & layouts.BEGAN_BEFORE != 0),
        "args": _arguments(batch, encoder),
    }


def _arguments(batch: Batch, encoder: Encoder) -> Any:
    """Returns each task's arguments as a JSON object, or as null if it has none."""
    arrow = _pyarrow()
    if not len(batch.attached):
        return arrow.nulls(len(batch.tasks), "string")
    arguments = Arguments()
    task.add_metadata(arguments, batch, *task.attached_records(batch))
    slices = encoder.with_arguments(np.zeros(len(batch.tasks), layouts.SLICE), arguments)
    return arrow.concat_arrays([_lines(piece) for piece in encoder.encode(slices)])


def _lines(data: bytes) -> Any:
    """Returns a text for each line, or null for an empty one."""
    arrow = _pyarrow()
    breaks = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n"))
    offsets = np.append(0, breaks - np.arange(len(breaks))).astype(np.int32)
    is_valid = np.packbits(np.diff(offsets) != 0, bitorder="little")
    buffers = map(arrow.py_buffer, (offsets, data.replace(b"\n", b""), is_valid))
    return arrow.StringArray.from_buffers(len(breaks), *buffers)
