"""The interface of a timeline format. timeline.py decides what goes where, and calls this.

- A slice is a bar with a start and an end, usually a task.
- A lane is one row of the timeline. Slices in a lane may nest, but may not otherwise overlap.
- A band is a thread, a counter or another titled strip. It has as many lanes as its slices need.
- A group is a set of bands that a viewer can collapse.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

from pyittbind.trace._export.arrows import Arrow
from pyittbind.trace._kinds.base import Args
from pyittbind.trace._read.arrays import Array
from pyittbind.trace.events import Number

# The arguments and arrows of one slice or instant, in whatever form the format finds convenient.
Extra = TypeVar("Extra")


class Band(NamedTuple):
    """A band of the process that is being drawn."""

    kind: Literal["thread", "nested", "overlapped", "counter", "bytes"]
    name: str
    group: str | None = None
    tid: int = 0  # Only a thread has one. No two threads in the trace have the same.

    def title(self, index: int) -> str:
        """Returns the title of one of the band's lanes.

        A viewer stacks lanes that have the same title, which would make unrelated overlapped tasks
        look nested.
        """
        is_numbered = self.kind == "overlapped" and index
        return numbered(self.name, index + 1) if is_numbered else self.name


def numbered(name: str, number: int) -> str:
    # A viewer sorts titles as text, which would put 10 before 2.
    return f"{name} {number:03}"


class Canvas(Protocol[Extra]):
    """Lanes and labels are numbered from 1 across all processes, and declared before their use."""

    def process(self, pid: int, name: str) -> None:
        """Starts the next process."""

    def lane(self, lane: int, band: Band, index: int) -> None:
        """Declares a lane, at position `index` in its band. Position 0 is always declared first."""

    def labels(self, first: int, texts: list[str]) -> None:
        """Declares texts, numbered from `first`, that slices use as names and as categories."""

    def extra(self, args: Args, arrows: Sequence[Arrow]) -> Extra:
        """Encodes arguments and arrows, which most slices do not have."""

    def slices(self, slices: Array, extras: list[Extra]) -> None:
        """Draws rows of layouts.SLICE. If two in a lane start together, the outer comes first."""

    def instant(self, lane: int, time: int, name: str, category: str, extra: Extra) -> None:
        """Draws a point in time."""

    def counter(self, lane: int, time: int, value: Number, stack: Sequence[str]) -> None:
        """Adds a value to a graph."""
