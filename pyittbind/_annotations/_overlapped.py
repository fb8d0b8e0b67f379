"""Overlapped tasks, which need not nest and may end on any thread, and task groups."""

from __future__ import annotations

from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _clocks, _handles, _ids, _spans, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from pyittbind._core._clocks import ClockDomain, When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId


class OverlappedTask(_spans.Span):
    """The result of `task_begin_overlapped`."""

    __slots__ = ()

    def __init__(
        self, name: str, domain: DomainName, id: AnyId | None, parent: AnyId | None, when: When
    ) -> None:
        # ITT finds an overlapped task by its id, so the null id is replaced by a unique one.
        super().__init__(None if id == _ids.Id.NULL else id)
        self._begin(_table.OVERLAPPED, name, domain, parent, when)

    @shortcut
    def end(self, *, timestamp: int | None = None, clock: ClockDomain | None = None) -> None:
        """Ends the task. Later calls do nothing."""
        when = _clocks.checked(timestamp, clock)
        if self._task:
            _table.end(self._task, when)


@shortcut
def task_begin_overlapped(
    name: Name,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    parent: AnyId | None = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> OverlappedTask:
    """Begins a task that any thread may end, by the result's `end()` or by its id."""
    name, domain = _handles.checked_name(name), _handles.checked_domain(domain)
    id, parent = _ids.checked(id), _ids.checked(parent, "parent")
    return OverlappedTask(name, domain, id, parent, _clocks.checked(timestamp, clock))


@shortcut
def task_end_overlapped(
    id: AnyId,
    *,
    domain: DomainName = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> None:
    """Ends the domain's latest overlapped task with this id, if there is one."""
    when = _clocks.checked(timestamp, clock)
    _spans.end_latest(_table.OVERLAPPED, _handles.checked_domain(domain), _ids.required(id), when)


def task_group(
    name: Name, *, domain: DomainName = None, id: AnyId | None = None, parent: AnyId | None = None
) -> AnyId:
    """Declares a group, and returns the id that its tasks give as their `parent`."""
    name, domain = _handles.checked_name(name), _handles.checked_domain(domain)
    group, parent = _ids.checked(id) or _ids.Id.unique(), _ids.checked(parent, "parent")
    if _binding.attached and (handle := _handles.live(domain)):
        ids = (_ids.native(group, handle), _ids.native(parent, handle))
        _binding.itt.task_group(handle, *ids, _handles.string(name))
    return group
