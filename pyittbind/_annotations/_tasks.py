"""`task`, the context manager and decorator.

Its tasks nest on their thread. In a coroutine, generator or greenlet they are overlapped tasks
instead, since other code runs on the thread while they are suspended.
"""

from __future__ import annotations

from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _blocks, _handles, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, overload

    from pyittbind._core._blocks import Decorated, Details
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId


class Task(_blocks.AnnotatedBlock):
    """The result of `task(...)`."""

    __slots__ = ()

    def __init__(
        self, name: str | None, domain: DomainName = None, details: Details = None
    ) -> None:
        super().__init__(_table.NESTED, name, domain, details)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._name, self._domain, self._details)


if TYPE_CHECKING:

    @overload
    def task(
        name: Name | None = None,
        *,
        domain: DomainName = None,
        id: AnyId | None = None,
        parent: AnyId | None = None,
        overlapped: bool | None = None,
    ) -> Task: ...
    @overload
    def task(name: Decorated, *, domain: DomainName = None) -> Decorated: ...


@shortcut
def task(
    name: Any = None,
    *,
    domain: DomainName = None,
    id: AnyId | None = None,
    parent: AnyId | None = None,
    overlapped: bool | None = None,
) -> Any:
    """Measures a block or a function: `with task("load"):`, `@task("load")` or `@task`.

    Without a name, a block is named by its call site and a function by its `__qualname__`.
    In code that can be suspended the task is overlapped, unless `overlapped` says otherwise.
    """
    details = _blocks.checked_details(id, parent, overlapped)
    label, target = _blocks.name_or_target(name)
    return Task(label, _handles.checked_domain(domain), details)._around(target)
