"""Markers: moments without a duration."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _clocks, _handles, _ids

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Literal, TypeAlias

    from pyittbind._core._clocks import ClockDomain
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId

    Scope: TypeAlias = Literal["unknown", "global", "process", "thread", "task", "marker"]

SCOPES = {"unknown": 0, "global": 1, "process": 2, "thread": 3, "task": 4, "marker": 5}


@shortcut
def marker(
    name: Name,
    *,
    domain: DomainName = None,
    scope: Scope = "thread",
    id: AnyId | None = None,
    timestamp: int | None = None,
    clock: ClockDomain | None = None,
) -> None:
    """Marks a moment. A collector without markers gets an event of the same name."""
    name, domain = _handles.checked_name(name), _handles.checked_domain(domain)
    code = _arguments.choice(scope, SCOPES, "scope")
    id, when = _ids.checked(id), _clocks.checked(timestamp, clock)
    if _binding.attached and (handle := _handles.live(domain)):
        _binding.shim.pyittbind_marker(
            handle,
            *_clocks.native(when),
            _ids.native(id, handle),
            _handles.string_for_call(name),
            code,
        )
