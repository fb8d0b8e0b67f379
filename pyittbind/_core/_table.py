"""Python's side of the shim's table of open tasks; native/shim/shim.h describes the calls.

A task is named by a number, its handle. 0 is none, and so is the handle of a task that has ended.
"""

from __future__ import annotations

from pyittbind._attach import _binding
from pyittbind._core import _clocks, _flow, _handles, _ids, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from pyittbind._core._clocks import When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Checked
    from pyittbind._lib import Beginning, TaskFacts

NESTED, OVERLAPPED, REGION, FRAME, EVENT, TRACK, PAUSE, OTHER = range(8)
SEND, MAY_OVERLAP, BY_ID = 1, 2, 4
OWNED_BY_DECORATOR = 1
GENERATED_ID = 0x646E696274746970


def fill(
    beginning: Beginning,
    name: Name | None,
    domain: DomainName,
    id: AnyId | None,
    parent: AnyId | None,
    when: When = None,
) -> Beginning:
    """Completes the beginning of a task, region or frame, which already has its kind."""
    handle, is_on, _ = _handles.domain_state(domain)
    beginning.domain = handle
    beginning.id = _ids.native(id, handle, zero_is_none=beginning.kind == NESTED)
    if is_on and _binding.listening.value:
        _handles.introduce_thread()
        beginning.flags |= SEND
        if name is not None:
            beginning.name = beginning.name_keeper = _handles.string_for_call(name)
        beginning.parent = _ids.native(parent, handle)
        beginning.clock, beginning.timestamp = _clocks.native(when)
    return beginning


def current() -> int:
    """The innermost task around the caller."""
    task: int = _binding.shim.pyittbind_find_current(_flow.here())
    return task


def describe(task: int) -> TaskFacts:
    """All zeros for a task that has ended."""
    _handles.leave_room()
    facts = _binding.lib.TaskFacts()
    _binding.shim.pyittbind_describe(task, facts)
    return facts


def annotate(task: int, values: Mapping[str, Checked]) -> None:
    facts = describe(task)
    for key, value in values.items() if facts.sent else ():
        kind, count, data = (
            _values.in_words(key, value) if facts.wants_words else _values.packed(value)
        )
        _binding.shim.pyittbind_annotate(
            task, _handles.string_for_call(key), kind, count, data, len(data)
        )


def note_exception(task: int, error: BaseException) -> None:
    if describe(task).sent:
        annotate(task, _values.of_exception(error))


def end(task: int, when: When = None) -> None:
    _handles.leave_room()
    _binding.shim.pyittbind_end(task, *_clocks.native(when))
