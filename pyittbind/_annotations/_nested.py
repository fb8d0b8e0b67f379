"""Nested tasks by explicit calls. The shim keeps each thread's stack of them."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._annotations._overlapped import overlapped_by_frame
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import builtin
from pyittbind._core import _callers, _clocks, _handles, _ids, _threads, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from _ctypes import CFuncPtr
    from collections.abc import Mapping
    from types import FrameType

    from pyittbind._core._clocks import ClockDomain, When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Checked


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
        begin(name, domain, 0, _caller(), id, parent, when)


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
        begin(address, domain, 0, _caller(), id, parent, when)


@builtin
def task_end(
    *, domain: DomainName = None, timestamp: int | None = None, clock: ClockDomain | None = None
) -> None:
    """Ends the domain's innermost task on this thread, if `task_begin` began it."""
    if domain is not None:
        domain = _handles.checked_domain(domain)
    when = None if timestamp is None and clock is None else _clocks.checked(timestamp, clock)
    if _binding.attached:
        _binding.shim.pyittbind_end(_handles.domain_state(domain)[0], *_clocks.native(when))


def _caller() -> FrameType | None:
    """The frame that called into this package, or None if no overlapped block is open.

    It is needed only to tell whether this task or such a block is the inner one.
    """
    return _callers.program_frame()[0] if overlapped_by_frame else None


def begin(
    name: str | int,
    domain: DomainName,
    owner: int,
    frame: FrameType | None,
    task_id: AnyId | None = None,
    parent: AnyId | None = None,
    when: When = None,
) -> None:
    """Pushes a task with a name or a function's address on the shim's stack.

    A task that is not recorded is pushed too, so that its end closes no other task.
    """
    handle, is_on, _ = _handles.domain_state(domain)
    text, details = 0, None
    if is_on and _binding.listening.value:
        _threads.introduce()
        text, function = (_handles.string(name), 0) if isinstance(name, str) else (0, name)
        if function or task_id or parent or when:
            ids = (_ids.native(task_id, handle), _ids.native(parent, handle))
            details = _binding.lib.TaskDetails(function, *ids, *_clocks.native(when))
    _binding.shim.pyittbind_begin(handle, text, owner, id(frame), details)


def attach(owner: int, values: Mapping[str, Checked]) -> bool:
    """Annotates the latest task of the block whose id is `owner`, or for 0 the innermost task.

    Returns False if there is no such task.
    """
    shim, task = _binding.shim, _binding.lib.OpenTask()
    depth = shim.pyittbind_find(owner, task)
    if not (task.sent and values):
        return bool(depth >= 0)
    if _values.wants_summary(_binding.itt.formatted_metadata_add):
        notes = _threads.this_thread().notes
        if not task.summarized:
            notes[depth] = {}
        shim.pyittbind_summarize(depth, _values.summary(notes.setdefault(depth, {}), values))
    else:
        for key, value in values.items():
            kind, count, data = _values.packed(value)
            shim.pyittbind_annotate(depth, _handles.string(key), kind, count, data, len(data))
    return True
