"""`Block`, which turns a begin and an end into a context manager and a decorator."""

from __future__ import annotations

import os
import sys

from pyittbind._attach import _binding
from pyittbind._core import _decorating, _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType, TracebackType
    from typing import Any, TypeVar

    from typing_extensions import Self

    Target = TypeVar("Target")
    # What `@task` without parentheses takes: anything that cannot be mistaken for a name.
    Decorated = TypeVar(
        "Decorated", bound="Callable[..., Any] | property | classmethod[Any, Any, Any]"
    )

_GENERATOR, _COROUTINE, _ASYNC_GENERATOR = 0x20, 0x80, 0x200
_ENTERING = frozenset(("__enter__", "enter_context", "__aenter__", "enter_async_context"))
# Every block starts with this dictionary, which stays empty. So a block that is never recorded
# does not allocate one.
NOTHING_OPEN: dict[int, list[Any]] = {}


class Block:
    """A context manager and decorator, which threads, coroutines and recursion may share.

    A subclass defines `_begin` and `_end`. Its constructor takes the name, then whatever
    `_settings` returns.
    """

    __slots__ = ("_name", "_open")

    def __init__(self, name: str | None) -> None:
        self._name = name
        # What `_begin` returned for each unfinished `with` statement, by the id of its frame.
        self._open = NOTHING_OPEN

    def _begin(self, frame: FrameType | None = None) -> Any:
        """Returns a token for `_end`, or None if there is nothing to end.

        `frame` holds the `with` statement, and is None in the call of a decorated function.
        """
        raise NotImplementedError

    def _end(self, token: Any, error: BaseException | None, /) -> object:
        raise NotImplementedError

    def _settings(self) -> tuple[Any, ...]:
        return ()

    def _wanted(self) -> bool:
        """False if `_begin` would certainly do nothing, which saves looking at frames."""
        return bool(_binding.attached)

    def _label(self, frame: FrameType | None) -> str:
        """The block's name or, if it has none, the function, file and line of its statement."""
        if self._name is not None or frame is None:
            return _handles.checked_name(self._name)
        code = frame.f_code
        return f"{code.co_name} ({code.co_filename.rpartition(os.sep)[2]}:{frame.f_lineno})"

    def _for_function(self, name: str, /) -> Self:
        return self if self._name is not None else type(self)(name, *self._settings())

    def _around(self, target: Any) -> Any:
        """This block or, where `@task` was written without parentheses, the decorated target."""
        return self if target is None else self(target)

    def __call__(self, function: Target) -> Target:
        decorated: Target = _decorating.decorate(self, function)
        return decorated

    def __enter__(self) -> Self:
        if self._wanted():
            frame = holder(sys._getframe(1))
            token = self._begin(frame)
            if token is not None:
                self._hold(frame, token)
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None:
        if self._open:
            self._close(self._key(sys._getframe(1)), error)

    def _hold(self, frame: FrameType, token: object) -> None:
        if self._open is NOTHING_OPEN:
            with _binding.lock():
                if self._open is NOTHING_OPEN:
                    self._open = {}
        self._open.setdefault(id(frame), []).append(token)

    def _key(self, frame: FrameType | None) -> int:
        """The key in `_open` of the statement that `frame` runs inside, or else of the latest."""
        while frame is not None:
            if id(frame) in self._open:
                return id(frame)
            frame = frame.f_back
        # `__enter__` was called directly, by a function that has since returned.
        return [0, *self._open][-1]

    def _close(self, key: int, error: BaseException | None) -> None:
        tokens = self._open.get(key)
        if tokens:
            token = tokens.pop()
            if not tokens:
                self._open.pop(key, None)
            self._end(token, error)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._name, *self._settings())

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}>"


def name_or_target(first: object) -> tuple[str | None, Any]:
    """Reads a first argument as (name, None), or as (None, the function) for a plain `@task`."""
    if first is None or type(first) is str:
        return first, None
    if isinstance(first, (str, _handles.StringHandle)) or not _decorating.can_decorate(first):
        return _handles.checked_name(first), None
    return None, first


def holder(frame: FrameType) -> FrameType:
    """The frame whose `with` statement this is, past any context manager that wraps ours."""
    while (caller := frame.f_back) is not None:
        code = frame.f_code
        wraps = code.co_name in _ENTERING or (
            code.co_flags & (_GENERATOR | _ASYNC_GENERATOR)
            and caller.f_code.co_name in _ENTERING
            and caller.f_globals.get("__name__") == "contextlib"
        )
        # An `__aenter__` that the event loop runs as a task of its own has no `with` above it.
        if not wraps or (code.co_flags & _COROUTINE and not can_suspend(caller)):
            break
        frame = caller
    return frame


def can_suspend(frame: FrameType) -> bool:
    return bool(frame.f_code.co_flags & (_GENERATOR | _COROUTINE | _ASYNC_GENERATOR))
