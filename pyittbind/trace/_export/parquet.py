"""Tasks as Arrow tables, and so as Parquet."""

import json
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

from pyittbind._errors import Error
from pyittbind.trace import _decode
from pyittbind.trace import _layouts as native
from pyittbind.trace._json import plain
from pyittbind.trace._native import Rows
from pyittbind.trace._scan import Batch
from pyittbind.trace._source import Source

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


def write_parquet(source: Source, file: IO[bytes]) -> None:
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
    source.survey()  # A thread may get its name after its first tasks.
    schema = _schema()
    longest = 1
    for batch in source.batches():
        # Every row spells its names out, however long they are.
        longest = max([longest, *(len(site.name) + len(site.domain) for site in batch.new_sites)])
        step = max(_BYTES_AT_ONCE // longest, 1)
        for first in range(0, len(batch.tasks), step):
            columns = _columns(batch._replace(tasks=batch.tasks[first : first + step]))
            arrays = [columns[name].cast(schema.field(name).type) for name in _COLUMNS]
            yield _pyarrow().RecordBatch.from_arrays(arrays, schema=schema)


def _columns(batch: Batch) -> dict[str, Any]:
    arrow, tasks, recording = _pyarrow(), batch.tasks, batch.scan.recording

    def texts(keys: Rows, text_of: Any) -> Any:
        distinct, positions = np.unique(keys, return_inverse=True)
        return arrow.array(map(text_of, distinct.tolist()), "string").take(positions)

    args: list[str | None] = [None] * len(tasks)
    for position, (values, _) in _decode.details(batch).items():
        args[position] = json.dumps(plain(values), ensure_ascii=False) if values else None
    sites, tracks = batch.scan.sites, recording.tracks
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
        "finished": arrow.array(tasks["flags"] & native.UNFINISHED == 0),
        "began_before_window": arrow.array(tasks["flags"] & native.BEGAN_BEFORE != 0),
        "args": arrow.array(args, "string"),
    }
