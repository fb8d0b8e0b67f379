"""Regions: phases of the whole process, which may overlap and end on any thread."""

from __future__ import annotations

from pyittbind import _public
from pyittbind._attach import _binding
from pyittbind._core import _blocks, _handles, _ids, _spans

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, overload

    from pyittbind._core._blocks import Decorated
    from pyittbind._core._clocks import When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId


class _OpenRegion(_spans.Span):
    __slots__ = ()

    def __init__(
        self, name: str, domain: DomainName, id: AnyId | None, parent: AnyId | None
    ) -> None:
        super().__init__(id)
        if handle := self._start(domain):
            _binding.itt.region_begin(
                handle, self._native_id, _ids.native(parent, handle), _handles.string(name)
            )

    def _send_end(self, handle: int, when: When) -> None:
        _binding.itt.region_end(handle, self._native_id)


class Region(_spans.SpanBlock):
    """The result of `region(...)`."""

    __slots__ = ()

    def _begin_span(self, frame: FrameType | None) -> _spans.Span:
        return _OpenRegion(self._label(frame), self._domain, self._id, self._parent)

    def __reduce__(self) -> tuple[Any, ...]:
        return _public.made_by(
            region, self._name, domain=self._domain, id=self._id, parent=self._parent
        )


if TYPE_CHECKING:

    @overload
    def region(
        name: Name | None = None,
        *,
        domain: DomainName = None,
        id: AnyId | None = None,
        parent: AnyId | None = None,
    ) -> Region: ...
    @overload
    def region(name: Decorated, *, domain: DomainName = None) -> Decorated: ...


def region(
    name: Any = None,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    parent: AnyId | None = None,
) -> Any:
    """A region as a context manager or decorator, named as `task` is."""
    label, target = _blocks.name_or_target(name)
    return Region(label, domain, id, parent)._around(target)


def region_begin(
    name: Name, *, domain: DomainName = None, id: AnyId | None = None, parent: AnyId | None = None
) -> _spans.Span:
    """Begins a region that any thread may end, by the result's `end()` or by its id."""
    name, domain = _handles.checked_name(name), _handles.checked_domain(domain)
    span = _OpenRegion(name, domain, _ids.checked(id), _ids.checked(parent, "parent"))
    return span._listed(domain, span.id)


def region_end(id: AnyId, *, domain: DomainName = None) -> None:
    """Ends the domain's latest region with this id, if there is one."""
    _spans.end_latest(_OpenRegion, _handles.checked_domain(domain), _ids.required(id))
