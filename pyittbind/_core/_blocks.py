"""`Block`, which turns a begin and an end into a context manager and a decorator.

With the accelerator, native/speedups/blocks.c does what the methods here do.
"""

from __future__ import annotations

import sys
from _thread import _local
from _weakref import ref

from pyittbind._attach import _accelerator, _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _flow, _handles, _ids, _table, _values

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from functools import partial
    from types import TracebackType
    from typing import Any, TypeAlias, TypeVar

    from typing_extensions import Self

    from pyittbind._core._flow import Holder
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._ids import AnyId
    from pyittbind._core._values import Value
    from pyittbind._lib import Beginning

    Target = TypeVar("Target")
    # What `@task` without parentheses takes: anything that cannot be mistaken for a name.
    Decorated = TypeVar(
        "Decorated", bound="Callable[..., Any] | property | classmethod[Any, Any, Any]"
    )
    # The id, the parent and `overlapped`; None if all are left out.
    Details: TypeAlias = "tuple[AnyId | None, AnyId | None, bool | None] | None"
    # A function that begins a block, one that ends it, and whatever else `_failed` needs.
    Steps: TypeAlias = tuple[Any, ...]
else:
    from _functools import partial

# The steps of each open block of the kind OTHER, by its task.
open_steps: dict[int, Steps] = {}


class _Statement(_local):
    """A weak reference to the `__exit__` that this thread's latest `with` statement fetched."""

    fetched: Callable[[], Any] | None = None


_statement = _Statement()


class _WatchedExit:
    """Lets a block end even if a signal's handler raises as its `__exit__` starts.

    Python code cannot catch that. But a `with` statement fetches `__exit__` before it calls
    `__enter__`, and drops it when it is left in any way. So `__enter__` can watch for that moment
    with a weak reference. The accelerator needs none of this.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__wrapped__ = function

    def __get__(self, manager: object, owner: type | None = None) -> Any:
        if manager is None:
            return self.__wrapped__
        if not _binding.has_shim and isinstance(manager, Block):
            return self.__wrapped__.__get__(manager)  # Nothing can be open, so nothing is watched.
        bound = partial(self.__wrapped__, manager)
        _statement.fetched = ref(bound)
        return bound


def exit_method(function: Target) -> Target:
    method: Any = function
    method = shortcut(method) if _accelerator.available else _WatchedExit(method)
    return method  # type: ignore[no-any-return]


def when_left(manager: object, function: Any, *args: Any, lasts: bool = True) -> object:
    """Has a call made as the `with` statement that is entering `manager` is left, if any is.

    `function` gets `args` and then a weak reference. It should be a C function, since Python
    ignores what a signal's handler raises inside it. Unless the arrangement `lasts`, it holds only
    for as long as the caller keeps the result.
    """
    bound = _statement.fetched and _statement.fetched()
    if not bound or bound.args[0] is not manager:
        return None
    _statement.fetched = None
    watch = ref(bound, partial(function, *args))
    bound.watch = watch if lasts else None
    return watch


class Block:
    """A context manager and decorator, which threads, coroutines and recursion may share.

    It keeps no state: what is open is in the shim's table, with the block's address as its owner.
    """

    __slots__ = ("_details", "_domain", "_kind", "_name")

    def __init__(
        self, kind: int, name: Name | None, domain: DomainName = None, details: Details = None
    ) -> None:
        self._kind = kind
        self._name = name
        self._domain = domain
        self._details = details

    def __call__(self, function: Target) -> Target:
        # Imported late, since it needs modules that take longer to import than the whole package.
        from pyittbind._core import _decorating

        decorated: Target = _decorating.decorate(self, function)
        return decorated

    @shortcut
    def __enter__(self) -> Self:
        if self._wanted():
            beginning = _binding.lib.Beginning(owner=id(self))
            self._start(beginning, _flow.find_holder(sys._getframe(1)))
        return self

    @exit_method
    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
        /,
    ) -> None:
        if self._wanted():
            self._end(_binding.shim.pyittbind_find_owned(_flow.here(), id(self), True), error)

    def _wanted(self) -> bool:
        return bool(_binding.attached)

    def _around(self, target: Any) -> Any:
        """This block or, where `@task` was written without parentheses, the decorated target."""
        return self if target is None else self(target)

    def _detail(self, name: Name) -> int:
        """For an event, its number. For a track, its handle."""
        raise NotImplementedError

    def _steps(self, name: Name, suspends: bool) -> Steps:
        """For the kind OTHER. The first two are C functions, so that no signal can split them."""
        raise NotImplementedError

    def _failed(self, steps: Steps, error: BaseException) -> Callable[[], object]:
        """What ends such a block in place of its second step, when an exception leaves it."""
        raise NotImplementedError

    def _start(self, beginning: Beginning, holder: Holder) -> None:
        """Begins the block, and leaves its task in `beginning`. If this raises, nothing is open."""
        how, skipped, frame = holder
        name = self._name
        if name is None and self._kind not in (_table.FRAME, _table.PAUSE):
            name = _flow.call_site(frame)
        self._describe(beginning, name, how)
        place = _flow.here()
        beginning.runner = place.runners[skipped] if skipped < place.runner_count else 0
        steps: Steps = ()
        if self._kind == _table.OTHER and name is not None:
            steps = self._steps(name, how != _flow.NESTS or bool(place.greenlet))
            # This is dropped with the steps, so that its Python code runs only after a signal.
            steps += (when_left(self, lambda _: self._end(beginning.task, None), lasts=False),)
        else:
            when_left(self, _binding.shim.pyittbind_abandon, beginning)
        try:
            _binding.shim.pyittbind_begin(place, beginning)
            if steps:
                open_steps[beginning.task] = steps
                steps[0]()
            elif self._kind == _table.NESTED and _binding.listening.value:
                _flow.enter_context(beginning.task, holder, beginning.runner)
        except BaseException:
            self._end(beginning.task, None)
            raise

    def _describe(self, beginning: Beginning, name: Name | None, how: int) -> None:
        task_id, parent, overlapped = self._details or (None, None, None)
        beginning.kind = kind = self._kind
        if kind == _table.NESTED and overlapped is None:
            beginning.flags, overlapped = _table.MAY_OVERLAP, how != _flow.NESTS
        if overlapped:
            beginning.kind = _table.OVERLAPPED
        if kind <= _table.FRAME:
            _table.fill(beginning, name, self._domain, task_id, parent)
        elif name is not None and (
            kind == _table.TRACK or (kind == _table.EVENT and _binding.listening.value)
        ):
            beginning.flags, beginning.detail = _table.SEND, self._detail(name)

    def _end(self, task: int, error: BaseException | None, /) -> None:
        steps = open_steps.get(task)
        last_step = steps and steps[1]
        try:
            if error is not None and steps:
                last_step = self._failed(steps, error)
            elif error is not None:
                _table.note_exception(task, error)
        except RecursionError:
            pass  # At the recursion limit, noting the exception fails too.
        finally:
            try:
                if last_step:
                    del open_steps[task]
                    last_step()
            finally:
                _binding.shim.pyittbind_end(task, None, 0)

    def _begin(self) -> int | None:
        """Called by the decorated functions that cloudpickle saved under release 0.1.0."""
        if not self._wanted():
            return None
        beginning = _binding.lib.Beginning(owner=_table.OWNED_BY_DECORATOR)
        self._start(beginning, _flow.NESTED)
        task: int = beginning.task
        return task

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self._name!r}>"


class AnnotatedBlock(Block):
    """A task, region or frame."""

    __slots__ = ()

    @shortcut
    def annotate(self, /, **values: Value) -> None:
        """Attaches numbers, text, bytes or arrays of numbers to the open block."""
        checked = _values.all_checked(values)
        if _binding.attached:
            task = _binding.shim.pyittbind_find_owned(_flow.here(), id(self), False)
            _table.annotate(task, checked)


def checked_details(id: object, parent: object = None, overlapped: object = None) -> Details:
    if id is None and parent is None and overlapped is None:
        return None
    forced = None if overlapped is None else bool(overlapped)
    return _ids.checked(id), _ids.checked(parent, "parent"), forced


def name_or_target(first: object) -> tuple[str | None, Any]:
    """Reads a first argument as (name, None), or as (None, the function) for a plain `@task`."""
    if first is None or type(first) is str:
        return first, None
    can_decorate = callable(first) or hasattr(type(first), "__get__")
    if isinstance(first, (str, _handles.StringHandle)) or not can_decorate:
        return _handles.checked_name(first), None
    return None, first
