"""`task`, the context manager and decorator.

Its tasks nest on their thread. In a coroutine or generator they are overlapped tasks instead,
since other code runs on the thread while they are suspended.
"""

from __future__ import annotations

import sys

from pyittbind import _public
from pyittbind._annotations import _nested
from pyittbind._annotations._overlapped import OverlappedTask, overlapped_by_frame
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _blocks, _handles, _ids, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType
    from typing import Any, Literal, TypeAlias, overload

    from typing_extensions import Self

    from pyittbind._core._blocks import Decorated
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Value

    # The id, the parent and `overlapped`; None if all are left out.
    Details: TypeAlias = "tuple[AnyId | None, AnyId | None, bool | None] | None"
    # What `_begin` passes to `_end`: True for a nested task, or else the overlapped task and its
    # key in `overlapped_by_frame`.
    Token: TypeAlias = "Literal[True] | tuple[OverlappedTask, int]"


class Task(_blocks.Block):
    """The result of `task(...)`."""

    __slots__ = ("_details", "_domain")

    def __init__(
        self, name: str | None, domain: DomainName = None, details: Details = None
    ) -> None:
        self._name = name
        self._open = _blocks.NOTHING_OPEN
        self._domain = domain
        self._details = details

    def annotate(self, /, **values: Value) -> None:
        """Attaches numbers, text, bytes or arrays of numbers to the open task."""
        checked = _values.all_checked(values)
        if not _binding.attached:
            return
        frame = sys._getframe(1)
        if id(frame) in self._open or not _nested.attach(id(self), checked):
            for span, _ in self._open.get(self._key(frame), [])[-1:]:
                span._attach(checked)

    def __enter__(self) -> Self:
        if _binding.attached:
            frame = _blocks.holder(sys._getframe(1))
            token = self._begin(frame)
            if token is not True:
                self._hold(frame, token)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None:
        if _binding.attached:
            frame = sys._getframe(1)
            if id(frame) in self._open or not self._leave(error):
                self._close(self._key(frame), error)

    @shortcut
    def _begin(self, frame: FrameType | None = None) -> Token | None:
        if not _binding.attached:
            return None
        name = self._label(frame)
        task_id, parent, overlapped = self._details or (None, None, None)
        if overlapped is None:
            overlapped = frame is not None and _blocks.can_suspend(frame)
        frame = frame or sys._getframe(1)
        if not overlapped:
            _nested.begin(name, self._domain, id(self), frame, task_id, parent)
            return True
        span = OverlappedTask(name, self._domain, task_id, parent, None)
        overlapped_by_frame.setdefault(id(frame), []).append(span)
        return span, id(frame)

    @shortcut
    def _end(self, token: Token, error: BaseException | None, /) -> None:
        if token is True:
            self._leave(error)
            return
        span, key = token
        spans = overlapped_by_frame[key]
        spans.remove(span)
        if not spans:
            del overlapped_by_frame[key]
        span._finish(None, error)

    def _leave(self, error: BaseException | None) -> bool:
        """Ends this object's latest nested task on this thread. False if there is none."""
        try:
            if error is not None:
                self._note(error)
        except Exception:
            pass  # At the recursion limit, noting the exception fails too. The task must still end.
        finally:
            found = _binding.shim.pyittbind_leave(id(self))
        return bool(found)

    def _note(self, error: BaseException) -> None:
        if _binding.listening.value:
            _nested.attach(id(self), _values.of_exception(error))

    def _settings(self) -> tuple[Any, ...]:
        return self._domain, self._details


class QuickTask(Task):
    """What the accelerator's `task` returns. `Task` has Python methods, for torch.compile."""

    __slots__ = ()
    __enter__ = shortcut(Task.__enter__)
    __exit__ = shortcut(Task.__exit__)

    def __reduce__(self) -> tuple[Any, ...]:
        return _public.made_by(task, self._name, domain=self._domain)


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
    In a coroutine or generator the task is overlapped, unless `overlapped` says otherwise.
    """
    return make_task(name, domain, id, parent, overlapped)


def make_task(first: object, domain: object, id: object, parent: object, overlapped: object) -> Any:
    details: Details = None
    if not (id is None and parent is None and overlapped is None):
        forced = None if overlapped is None else bool(overlapped)
        details = (_ids.checked(id), _ids.checked(parent, "parent"), forced)
    name, target = _blocks.name_or_target(first)
    return Task(name, _handles.checked_domain(domain), details)._around(target)


def current_overlapped(caller: FrameType) -> OverlappedTask | None:
    """The innermost task around `caller`, if that is an overlapped one."""
    if not overlapped_by_frame:
        return None
    nested = _binding.lib.OpenTask()
    _binding.shim.pyittbind_find(0, nested)
    frame: FrameType | None = caller
    while frame is not None and id(frame) != nested.frame:
        if spans := overlapped_by_frame.get(id(frame)):
            return spans[-1]
        frame = frame.f_back
    return None
