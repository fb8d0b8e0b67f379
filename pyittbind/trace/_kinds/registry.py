"""Lists the kinds of event, and decodes a batch with all of them."""

import importlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from pyittbind.trace._kinds import task
from pyittbind.trace._kinds.base import EventKind
from pyittbind.trace._read.arrays import looked_up
from pyittbind.trace._read.scan import Batch
from pyittbind.trace.events import Event

# The modules in this folder that define a KIND. A report has its sections in this order.
_MODULES = (
    "sample",
    "marker",
    "counter",
    "histogram",
    "group",
    "relation",
    "metadata",
    "sync",
    "heap",
)

KINDS: dict[str, EventKind[Any]] = {
    name: importlib.import_module(f"pyittbind.trace._kinds.{name}").KIND for name in _MODULES
}
SECTIONS = [section for kind in KINDS.values() for section in kind.sections]


def count_events(batch: Batch) -> int:
    """Counts the events that `every_event` yields when nothing is selected, without making them."""
    kinds = batch.records["kind"]
    others = np.isin(kinds, [kind.record for kind in KINDS.values()]).sum() if len(kinds) else 0
    return len(batch.tasks) + len(batch.thread_names) + int(others)


def every_event(batch: Batch) -> Iterator[Event]:
    """Yields the batch's events in the order of the calls. A task comes where it ended."""
    if not len(batch.records) and not batch.thread_names:
        return task.tasks(batch)
    sources: list[Iterator[Event]] = [task.tasks(batch), iter(batch.thread_names.values())]
    orders = [batch.tasks["order"], np.array(list(batch.thread_names), np.uint32)]
    for kind in KINDS.values():
        rows = kind.rows(batch)
        orders.append(rows["order"])
        sources.append(iter(kind.decoded(batch, rows)))
    # Each source is in order already, so it is enough to know which one each next event is in.
    source_numbers = np.repeat(np.arange(len(sources)), list(map(len, orders)))
    return map(next, looked_up(sources, source_numbers[np.argsort(np.concatenate(orders))]))
