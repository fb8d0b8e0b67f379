"""What a timeline format has to draw. Where things go is decided once, in timeline.py."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, TypeVar

from pyittbind.trace._export.arrows import Arrow
from pyittbind.trace._native import Rows
from pyittbind.trace.events import Number, Value

Extra = TypeVar("Extra")
Args = Mapping[str, Value]


class Row(NamedTuple):
    """A line of the timeline, in the current process. It has as many lanes as it needs."""

    kind: Literal["thread", "nested", "overlapped", "counter", "bytes"]
    name: str
    group: str | None = None
    tid: int = 0  # A thread's, unique in the trace.


class Canvas(Protocol[Extra]):
    """Lanes and labels count from 1, across processes. Each is declared before it is used."""

    def process(self, pid: int, name: str) -> None:
        """Starts the next process."""

    def lane(self, lane: int, row: Row, index: int) -> None:
        """Declares lane number `index` of a row. Its lane 0 has come before."""

    def labels(self, first: int, texts: list[str]) -> None:
        """Declares texts that slices use as names and as categories."""

    def extra(self, args: Args, arrows: Sequence[Arrow]) -> Extra:
        """Prepares what only some slices have."""

    def slices(self, slices: Rows, extras: list[Extra]) -> None:
        """Draws rows of SLICE. Of two that start together in a lane, the outer comes first."""

    def instant(self, lane: int, time: int, name: str, category: str, extra: Extra) -> None: ...

    def counter(self, lane: int, time: int, value: Number, stack: Sequence[str]) -> None: ...
