"""Finds the arrows of each task or marker: those of relations, and those between flows."""

import functools
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyittbind.trace._kinds.base import Anchor, ArrowEnd
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, among, columns, sorted_array
from pyittbind.trace._read.scan import Batch


class Arrow(NamedTuple):
    """An arrow as one of its ends sees it. Its source is the end that starts earlier."""

    number: int
    is_source: bool
    has_width: bool  # Whether both ends have a duration.


class Arrows:
    """Keeps the arrows of one process until the tasks and markers at their ends are drawn."""

    def __init__(self) -> None:
        self.ends: dict[Anchor, list[Arrow]] = defaultdict(list)
        # For each head: the names of its arrows, such as "child_of", and the names of their tails.
        self._tails: dict[Anchor, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))

    def add(self, number: int, name: str, head: ArrowEnd, tail: ArrowEnd) -> None:
        has_width = head.has_duration and tail.has_duration
        for end in (head, tail):
            self.ends[end.anchor].append(Arrow(number, end is min(head, tail), has_width))
        self._tails[head.anchor][name].append(tail.name)

    def touching(self, tasks: Array) -> Array:
        """Returns a mask of the tasks that have an arrow. It may include a few that have none."""
        return among(tasks["began"], self._began)

    def args_of(self, anchor: Anchor) -> dict[str, str]:
        return {name: ", ".join(tails) for name, tails in self._tails.get(anchor, {}).items()}

    @functools.cached_property
    def _began(self) -> Array:
        # This can be cached because every arrow is added before the first task is drawn.
        return sorted_array(began for _, began in self.ends if began >= 0)


class FlowArrows:
    """Reads what one scan attaches to a task that is not drawn under its parent, and to that."""

    def __init__(self, arrow_numbers: Iterator[int]) -> None:
        self._arrow_numbers = arrow_numbers

    def of_tasks(self, batch: Batch) -> dict[int, tuple[str | None, list[Arrow]]]:
        """Returns such a parent's name and the task's arrows, by its position in the batch."""
        rows = np.flatnonzero(batch.attached["flags"] & (layouts.FROM_PARENT | layouts.TO_CHILD))
        found: dict[int, tuple[str | None, list[Arrow]]] = {}
        if not len(rows):
            return found
        owners = np.flatnonzero(batch.tasks["attached"])
        ranges = columns(batch.tasks[owners], "first_attached attached")
        ends = dict(
            zip(rows.tolist(), columns(batch.attached[rows], "flags value index"), strict=True)
        )
        for position, (first, count) in zip(owners.tolist(), ranges, strict=True):
            parent, arrows = None, []
            for flags, number, site in filter(None, map(ends.get, range(first, first + count))):
                if flags & layouts.FROM_PARENT:
                    parent = batch.scan.sites[site].name
                if number:
                    arrows.append(Arrow(self._base + number, flags == layouts.TO_CHILD, True))
            found[position] = (parent, arrows)
        return found

    @functools.cached_property
    def _base(self) -> int:
        # Each scan numbers its arrows from 1, so this keeps them apart from all others.
        return next(self._arrow_numbers) << 32
