"""Calls a decorated function, and follows the generator or coroutine that it returns.

This is for when there is no accelerator. native/speedups/decorated.c and runs.c do the same, and
need no frames of their own.
"""

from __future__ import annotations

import inspect
import sys
import types
import weakref
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TYPE_CHECKING, Any

from pyittbind._attach import _binding
from pyittbind._core import _flow, _table

if TYPE_CHECKING:
    from pyittbind._core._blocks import Block

# What a function returns.
VALUE, COROUTINE, GENERATOR, AWAITABLE_GENERATOR, ASYNC_GENERATOR = range(5)

# `warnings` and `logging` skip a frame whose file's name has these two words, as they look for a
# function's caller.
FILE_NAME = "<pyittbind's decorator, skipped as importlib._bootstrap is>"


def _unseen(function: Any) -> Any:
    """Gives the function a code object of its own, for the tools that tell functions by that."""
    function.__code__ = function.__code__.replace(co_filename=FILE_NAME)
    return function


class Caller:
    __slots__ = ("__call__", "__weakref__", "__wrapped__", "_pyittbind_block")

    def __init__(
        self, block: Block, function: Callable[..., Any], returns: int, runs_at_call: bool
    ) -> None:
        @_unseen
        def call(*args: Any, **kwargs: Any) -> Any:
            if not block._wanted():
                return function(*args, **kwargs)
            if not runs_at_call:
                result = function(*args, **kwargs)
                return _followed(block, result, _kind_of(result) or returns, 0)
            beginning = _binding.lib.Beginning(owner=_table.OWNED_BY_DECORATOR)
            try:
                block._start(beginning, _flow.NESTED)
                result, unshared = function(*args, **kwargs), object()
                kind = _kind_of(result)
                # Whoever else has it, or has started it, would run it behind the wrapper's back.
                is_shared = sys.getrefcount(result) > sys.getrefcount(unshared)
                if is_shared or not (kind == COROUTINE or (returns and _is_new(result))):
                    kind = VALUE
                followed = _followed(block, result, kind, beginning.task)
                if followed is result or block._kind > _table.EVENT:
                    block._end(beginning.task, None)
                return followed
            except BaseException as error:
                try:
                    block._end(beginning.task, error)
                except BaseException:
                    # A signal's handler may have raised before that could do anything.
                    block._end(beginning.task, None)
                    raise
                raise

        for name, value in zip(Caller.__slots__, (call, None, function, block), strict=True):
            if value is not None:
                object.__setattr__(self, name, value)


class BindingCaller(Caller):
    __slots__ = ()

    def __get__(self: Any, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)


class _Run:
    """The task of one generator or coroutine, `inner`, which a wrapper of its kind runs."""

    def __init__(self, block: Block, inner: Any) -> None:
        self.block = block
        self.inner = inner
        self.beginning = _binding.lib.Beginning(owner=_table.OWNED_BY_DECORATOR)
        self.holder = _flow.NESTED
        # If the wrapper is closed before its first step, none of its code runs.
        self._unstarted = weakref.finalize(self, _give_up, block, inner, self.beginning)
        self._unstarted.atexit = False

    def start(self) -> None:
        self._unstarted.detach()
        frame = sys._getframe(1)
        how, skipped, holder = _flow.find_holder(frame)
        # The frame is dropped, since it refers to this object.
        self.holder = (how, skipped, None)
        self.yields_to_holder = holder is not frame or how == _flow.BY_HAND
        if self.beginning.task:
            self.enter_context()
        else:
            self.block._start(self.beginning, (how, skipped, holder))

    def enter_context(self) -> None:
        if self.block._kind == _table.NESTED:
            _flow.enter_context(self.beginning.task, self.holder, self.beginning.runner)

    def end(self, error: BaseException | None) -> None:
        if self.beginning.task:
            self.block._end(self.beginning.task, error)


def _give_up(block: Block, inner: Any, beginning: Any) -> None:
    block._end(beginning.task, None)
    # The wrapper has given any warning that the coroutine was never awaited.
    if isinstance(inner, types.CoroutineType):
        inner.close()


def _kind_of(result: object) -> int:
    if type(result) is types.GeneratorType:
        return AWAITABLE_GENERATOR if inspect.isawaitable(result) else GENERATOR
    kinds: dict[type, int] = {
        types.CoroutineType: COROUTINE,
        types.AsyncGeneratorType: ASYNC_GENERATOR,
    }
    return kinds.get(type(result), VALUE)


def _is_new(result: Any) -> bool:
    return not inspect.isgenerator(result) or inspect.getgeneratorstate(result) == "GEN_CREATED"


def _followed(block: Block, result: Any, kind: int, task: int) -> Any:
    """`result` or, if that is still to run, a wrapper that goes on with `task` or begins one."""
    if kind == VALUE:
        return result
    wrap, prefix = _WRAPPERS[kind]
    run = _Run(block, result)
    wrapper = wrap(run)
    for name in ("__name__", "__qualname__"):
        setattr(wrapper, name, getattr(result, name, "?"))
    if task and block._kind <= _table.EVENT:
        run.beginning.runner = id(getattr(wrapper, f"{prefix}_frame"))
        _binding.shim.pyittbind_continue_in(task, run.beginning)
    return wrapper


@_unseen
async def _coroutine(run: _Run) -> Any:
    try:
        run.start()
        result = await run.inner
        run.end(None)
    except BaseException as error:
        run.end(error)
        raise
    return result


@_unseen
def _generator(run: _Run) -> Generator[Any, Any, Any]:
    try:
        run.start()
        result = yield from run.inner
        run.end(None)
    except BaseException as error:
        run.end(error)
        raise
    return result


@_unseen
async def _async_generator(run: _Run) -> AsyncGenerator[Any, Any]:
    try:
        run.start()
        step = first_step(run.inner)
        while True:
            try:
                item = [await step]
            except StopAsyncIteration:
                break
            if not run.yields_to_holder:
                _flow.leave_context(run.beginning.task)
            try:
                # The item is popped so that this frame does not keep it alive while suspended.
                step = run.inner.asend((yield item.pop()))
            except BaseException as error:
                # GeneratorExit is passed on too: the inner generator decides how to close.
                step = run.inner.athrow(error)
            if not run.yields_to_holder:
                run.enter_context()
        run.end(None)
    except BaseException as error:
        run.end(error)
        raise


def first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hides `inner` from the event loop, which would close it while its wrapper does the same."""
    hooks = sys.get_asyncgen_hooks()
    try:
        sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


# Each with the prefix of its attributes.
_WRAPPERS: dict[int, tuple[Callable[[_Run], Any], str]] = {
    COROUTINE: (_coroutine, "cr"),
    GENERATOR: (_generator, "gi"),
    AWAITABLE_GENERATOR: (
        types.coroutine(types.FunctionType(_generator.__code__, globals())),
        "gi",
    ),
    ASYNC_GENERATOR: (_async_generator, "ag"),
}
