"""`Domain`: a named group of annotations."""

from __future__ import annotations

from pyittbind._annotations import _frames, _markers, _nested, _overlapped, _regions, _tasks
from pyittbind._annotations._counters import Counter
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, overload

    from pyittbind._annotations._markers import Scope
    from pyittbind._annotations._tasks import Task
    from pyittbind._core._blocks import Decorated
    from pyittbind._core._clocks import ClockDomain
    from pyittbind._core._handles import Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._numbers import TypeName


class Domain(_handles.Switchable):
    """The one object for a domain's name. Each method is the function with `domain=self`."""

    __slots__ = ()

    if TYPE_CHECKING:

        @overload
        def task(
            self,
            name: Name | None = None,
            *,
            id: AnyId | None = None,
            parent: AnyId | None = None,
            overlapped: bool | None = None,
        ) -> Task: ...
        @overload
        def task(self, name: Decorated) -> Decorated: ...

    @shortcut
    def task(
        self,
        name: Any = None,
        *,
        id: AnyId | None = None,
        parent: AnyId | None = None,
        overlapped: bool | None = None,
    ) -> Any:
        return _tasks.task(name, domain=self, id=id, parent=parent, overlapped=overlapped)

    @shortcut
    def task_begin(
        self,
        name: Name,
        *,
        id: AnyId | None = None,
        parent: AnyId | None = None,
        timestamp: int | None = None,
        clock: ClockDomain | None = None,
    ) -> None:
        _nested.task_begin(
            name, domain=self, id=id, parent=parent, timestamp=timestamp, clock=clock
        )

    @shortcut
    def task_end(self, *, timestamp: int | None = None, clock: ClockDomain | None = None) -> None:
        _nested.task_end(domain=self, timestamp=timestamp, clock=clock)

    @shortcut
    def task_begin_overlapped(
        self,
        name: Name,
        *,
        id: AnyId | None = None,
        parent: AnyId | None = None,
        timestamp: int | None = None,
        clock: ClockDomain | None = None,
    ) -> _overlapped.OverlappedTask:
        return _overlapped.task_begin_overlapped(
            name, domain=self, id=id, parent=parent, timestamp=timestamp, clock=clock
        )

    @shortcut
    def task_end_overlapped(
        self, id: AnyId, *, timestamp: int | None = None, clock: ClockDomain | None = None
    ) -> None:
        _overlapped.task_end_overlapped(id, domain=self, timestamp=timestamp, clock=clock)

    @shortcut
    def marker(
        self,
        name: Name,
        *,
        scope: Scope = "thread",
        id: AnyId | None = None,
        timestamp: int | None = None,
        clock: ClockDomain | None = None,
    ) -> None:
        _markers.marker(name, domain=self, scope=scope, id=id, timestamp=timestamp, clock=clock)

    def counter(self, name: Name, *, type: TypeName | None = None, v3: bool = False) -> Counter:
        return Counter(name, domain=self, type=type, v3=v3)

    if TYPE_CHECKING:

        @overload
        def frame(self, name: Name | None = None, *, id: AnyId | None = None) -> _frames.Frame: ...
        @overload
        def frame(self, name: Decorated) -> Decorated: ...

    @shortcut
    def frame(self, name: Any = None, *, id: AnyId | None = None) -> Any:
        return _frames.frame(name, domain=self, id=id)

    if TYPE_CHECKING:

        @overload
        def region(
            self, name: Name | None = None, *, id: AnyId | None = None, parent: AnyId | None = None
        ) -> _regions.Region: ...
        @overload
        def region(self, name: Decorated) -> Decorated: ...

    @shortcut
    def region(
        self, name: Any = None, *, id: AnyId | None = None, parent: AnyId | None = None
    ) -> Any:
        return _regions.region(name, domain=self, id=id, parent=parent)
