"""Keeps the arrows of one process until the tasks and markers at their ends are drawn."""

import functools
from collections import defaultdict
from typing import NamedTuple

from pyittbind.trace._kinds.base import Anchor, ArrowEnd
from pyittbind.trace._read.arrays import Array, among, sorted_array


class Arrow(NamedTuple):
    """An arrow as one of its ends sees it. Its source is the end that starts earlier."""

    number: int
    is_source: bool
    has_width: bool  # Whether both ends have a duration.


class Arrows:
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
