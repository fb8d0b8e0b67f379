"""Decodes the fields that several kinds of event share, for many records at once."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from pyittbind.trace._kinds.arguments import Arguments
from pyittbind.trace._read import layouts, values
from pyittbind.trace._read.arrays import Array, columns, looked_up
from pyittbind.trace._read.grouping import Texts
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import Id


def common(
    batch: Batch, rows: Array, *rest: Iterable[Any], names: list[str] | None = None
) -> Iterator[tuple[Any, ...]]:
    """Yields (domain, name, time, pid, tid) for each row, followed by an item of each of `rest`.

    Most events start with those five fields. `names` replaces the names in the records.
    """
    recording = batch.scan.recording
    return zip(
        looked_up(recording.domains, rows["domain"]),
        names or looked_up(recording.names, rows["name"]),
        rows["shown"].tolist(),
        repeat(recording.process.pid),
        rows["tid"].tolist(),
        *rest,
        strict=False,
    )


def names(batch: Batch, rows: Array) -> Texts:
    return Texts.of(batch.scan.recording.names.__getitem__, rows["name"])


def domains(recording: ProcessRecording, rows: Array) -> Texts:
    return Texts.of(recording.domains.__getitem__, rows["domain"])


def metadata_keys(batch: Batch, rows: Array) -> Texts:
    known = batch.scan.recording.names
    return Texts.of(
        lambda kind, name: values.metadata_key(kind, known[name]), rows["type"], rows["name"]
    )


def ids(rows: Array, names: str) -> Sequence[Id | None]:
    """Returns the ids whose two halves are in the fields `names`. ITT's null id becomes None."""
    if not any(rows[name].any() for name in names.split()):
        return [None] * len(rows)
    return [pair if pair != (0, 0) else None for pair in columns(rows, names)]


def scopes(numbers: Array) -> list[str]:
    return [layouts.SCOPES.get(number, "unknown") for number in numbers.tolist()]


def stacks(batch: Batch, rows: Array) -> list[tuple[str, ...]]:
    """Returns the function names of each row, whose data is a list of return addresses."""
    if not rows["length"].any():
        return [()] * len(rows)
    raw, symbols = batch.data_of(rows), batch.scan.recording.symbols
    distinct = {data: values.addresses(data) for data in set(raw)}
    symbols.look_up_stacks(distinct.values())
    named = {data: symbols.stack(addresses) for data, addresses in distinct.items()}
    return [named[data] for data in raw]


def add_stacks(arguments: Arguments, batch: Batch, owners: Array, rows: Array) -> None:
    """Gives each owner the stack of its row as an argument, if the row has one."""
    if len(found := np.flatnonzero(rows["length"] >= 8)):
        texts = Texts.listed(map("\n".join, stacks(batch, rows.take(found))))
        arguments.add_texts(owners[found], "itt.stack", texts)
