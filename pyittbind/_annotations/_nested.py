"""Nested tasks by explicit calls."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import builtin
from pyittbind._core import _clocks, _flow, _handles, _ids, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _ctypes import CFuncPtr

    from pyittbind._core._clocks import ClockDomain
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId


@builtin
def task_begin(
    name: Name,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    parent: AnyId | None = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> None:
    """Begins a task on this thread, which `task_end` in the same domain ends."""
    if type(name) is not str:
        name = _handles.checked_name(name)
    if domain is not None:
        domain = _handles.checked_domain(domain)
    when = None
    if not (id is None and parent is None and timestamp is None and clock is None):
        id, parent = _ids.checked(id), _ids.checked(parent, "parent")
        when = _clocks.checked(timestamp, clock)
    if _binding.attached:
        beginning = _binding.lib.Beginning(_table.NESTED, _table.MAY_OVERLAP)
        _table.fill(beginning, name, domain, id, parent, when)
        _binding.shim.pyittbind_begin(_flow.here(), beginning)


def task_begin_function(
    function: int | CFuncPtr,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    parent: AnyId | None = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> None:
    """As `task_begin`, for a task named after a native function: its address, or a ctypes one."""
    if not isinstance(function, int) and hasattr(function, "restype"):
        import ctypes

        function = ctypes.cast(function, ctypes.c_void_p).value or 0
    address = _arguments.unsigned(function, "function")
    if not address:
        raise ValueError("function must not be NULL")
    domain, when = _handles.checked_domain(domain), _clocks.checked(timestamp, clock)
    id, parent = _ids.checked(id), _ids.checked(parent, "parent")
    if _binding.attached:
        beginning = _binding.lib.Beginning(_table.NESTED, function=address)
        _table.fill(beginning, None, domain, id, parent, when)
        _binding.shim.pyittbind_begin(_flow.here(), beginning)


@builtin
def task_end(
    *, domain: DomainName = None, timestamp: int | None = None, clock: ClockDomain | None = None
) -> None:
    """Ends the domain's innermost task on this thread, if `task_begin` began it."""
    if domain is not None:
        domain = _handles.checked_domain(domain)
    when = None if timestamp is None and clock is None else _clocks.checked(timestamp, clock)
    if _binding.attached:
        _handles.leave_room()
        greenlet, handle = _flow.current_greenlet(), _handles.domain_state(domain)[0]
        _binding.shim.pyittbind_end_innermost(greenlet, handle, *_clocks.native(when))
