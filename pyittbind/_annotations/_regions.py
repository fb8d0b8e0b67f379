"""Regions: phases of the whole process, which may overlap and end on any thread."""

from __future__ import annotations

from pyittbind import _public
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _blocks, _handles, _ids, _spans, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, overload

    from pyittbind._core._blocks import Decorated
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId


class Region(_blocks.AnnotatedBlock):
    """The result of `region(...)`."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        id, parent, _ = self._details or (None, None, None)
        return _public.made_by(region, self._name, domain=self._domain, id=id, parent=parent)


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


@shortcut
def region(
    name: Any = None,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    parent: AnyId | None = None,
) -> Any:
    """A region as a context manager or decorator, named as `task` is."""
    label, target = _blocks.name_or_target(name)
    domain, details = _handles.checked_domain(domain), _blocks.checked_details(id, parent)
    return Region(_table.REGION, label, domain, details)._around(target)


@shortcut
def region_begin(
    name: Name, *, domain: DomainName = None, id: AnyId | None = None, parent: AnyId | None = None
) -> _spans.Span:
    """Begins a region that any thread may end, by the result's `end()` or by its id."""
    name, domain = _handles.checked_name(name), _handles.checked_domain(domain)
    id, parent = _ids.checked(id), _ids.checked(parent, "parent")
    return _spans.Span(id)._begin(_table.REGION, name, domain, parent)


@shortcut
def region_end(id: AnyId, *, domain: DomainName = None) -> None:
    """Ends the domain's latest region with this id, if there is one."""
    _spans.end_latest(_table.REGION, _handles.checked_domain(domain), _ids.required(id))
