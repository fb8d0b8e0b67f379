"""Relations between tasks, drawn as arrows."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _clocks, _handles, _ids, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypeAlias

    from pyittbind._core._clocks import ClockDomain
    from pyittbind._core._handles import DomainName
    from pyittbind._core._ids import AnyId

    Relation: TypeAlias = Literal[
        "dependent_on",
        "sibling_of",
        "parent_of",
        "continuation_of",
        "child_of",
        "continued_by",
        "predecessor_to",
    ]

_RELATIONS = {
    "dependent_on": 1,
    "sibling_of": 2,
    "parent_of": 3,
    "continuation_of": 4,
    "child_of": 5,
    "continued_by": 6,
    "predecessor_to": 7,
}


def relation(
    head: AnyId | None,
    kind: Relation,
    tail: AnyId,
    *,
    domain: DomainName = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> None:
    """States that `head` is, say, "dependent_on" `tail`. A head of None is the current task."""
    head, tail = _ids.checked(head, "head"), _ids.required(tail, "tail")
    code = _arguments.choice(kind, _RELATIONS, "kind")
    domain, when = _handles.checked_domain(domain), _clocks.checked(timestamp, clock)
    if not (_binding.attached and (handle := _handles.live(domain))):
        return
    target = _ids.native(tail, handle, zero_is_none=False)
    if head is not None:
        source = _ids.native(head, handle, zero_is_none=False)
        _clocks.call_at("relation_add", handle, when, source, code, target)
    elif (facts := _table.describe(_table.current())).kind == _table.OVERLAPPED:
        if facts.sent:
            _clocks.call_at("relation_add", handle, when, facts.id, code, target)
    else:
        _clocks.call_at("relation_add_to_current", handle, when, code, target)
