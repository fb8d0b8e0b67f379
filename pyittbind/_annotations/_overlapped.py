"""Overlapped tasks, which need not nest and may end on any thread, and task groups."""

from __future__ import annotations

from pyittbind._attach import _binding
from pyittbind._core import _clocks, _handles, _ids, _spans, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from pyittbind._core._clocks import ClockDomain, When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Checked

# The overlapped tasks of open `task` blocks, by the id of the frame that runs each block.
overlapped_by_frame: dict[int, list[OverlappedTask]] = {}


class OverlappedTask(_spans.Span):
    """The result of `task_begin_overlapped`."""

    __slots__ = ("_notes", "_summary")

    def __init__(
        self, name: str, domain: DomainName, id: AnyId | None, parent: AnyId | None, when: When
    ) -> None:
        # ITT finds an overlapped task by its id, so the null id is replaced by a unique one.
        super().__init__(None if id == _ids.Id.NULL else id)
        self._notes: dict[str, str] = {}
        self._summary = b""
        if handle := self._start(domain):
            arguments = (self._native_id, _ids.native(parent, handle), _handles.string(name))
            _clocks.call_at("task_begin_overlapped", handle, when, *arguments)

    def end(self, *, timestamp: int | None = None, clock: ClockDomain | None = None) -> None:
        """Ends the task. Later calls do nothing."""
        self._finish(_clocks.checked(timestamp, clock))

    def _attach(self, values: Mapping[str, Checked]) -> None:
        if self._handle and _values.wants_summary(_binding.itt.formatted_metadata_add_overlapped):
            self._summary = _values.summary(self._notes, values)
        else:
            super()._attach(values)

    def _send_end(self, handle: int, when: When) -> None:
        if self._summary:
            _binding.itt.formatted_metadata_add_overlapped(
                handle, self._native_id, _handles.string("%s"), self._summary
            )
        _clocks.call_at("task_end_overlapped", handle, when, self._native_id)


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
    task = OverlappedTask(name, domain, id, parent, _clocks.checked(timestamp, clock))
    return task._listed(domain, task.id)


def task_end_overlapped(
    id: AnyId,
    *,
    domain: DomainName = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> None:
    """Ends the domain's latest overlapped task with this id, if there is one."""
    when = _clocks.checked(timestamp, clock)
    _spans.end_latest(OverlappedTask, _handles.checked_domain(domain), _ids.required(id), when)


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
