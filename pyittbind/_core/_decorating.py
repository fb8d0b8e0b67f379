"""Wraps any kind of function in a block, so that it stays the kind of function it was."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
    from typing import Any, Protocol, TypeAlias

    class Wrapping(Protocol):
        """What is needed of a `Block`."""

        def __enter__(self) -> object: ...
        def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> None: ...
        def _begin(self) -> Any: ...
        def _end(self, token: Any, error: BaseException | None, /) -> object: ...
        def _for_function(self, name: str, /) -> Wrapping: ...

    Function: TypeAlias = Callable[..., Any]


def can_decorate(target: object) -> bool:
    return callable(target) or hasattr(type(target), "__get__")


def decorate(block: Wrapping, target: Any) -> Any:
    # These are imported late, since they take longer to import than the whole package.
    import functools
    import inspect
    import types

    if isinstance(target, (classmethod, staticmethod)):
        return type(target)(decorate(block, target.__func__))
    if isinstance(target, property):
        for accessor, replace in (("fget", "getter"), ("fset", "setter"), ("fdel", "deleter")):
            if function := getattr(target, accessor):
                target = getattr(target, replace)(decorate(block, function))
        return target
    if isinstance(target, functools.cached_property):
        return type(target)(decorate(block, target.func))
    if not callable(target):
        raise TypeError(f"cannot decorate {type(target).__name__} objects")

    function = target.func if isinstance(target, functools.partial) else target
    block = block._for_function(getattr(function, "__qualname__", type(function).__qualname__))
    if isinstance(target, type):
        # A class must stay a class, or isinstance, subclassing and pickle would stop working.
        return _decorate_construction(block, target)

    forms = (target, type(function).__call__)
    if any(map(inspect.iscoroutinefunction, forms)):
        wrapper = _coroutine(block, target)
    elif any(map(inspect.isasyncgenfunction, forms)):
        wrapper = _async_generator(block, target)
    elif any(map(inspect.isgeneratorfunction, forms)):
        wrapper = _generator(block, target)
        if (
            hasattr(function, "__code__")
            and function.__code__.co_flags & inspect.CO_ITERABLE_COROUTINE
        ):
            wrapper = types.coroutine(wrapper)
    else:
        wrapper = _plain(block, target)
    # Only a function's attributes are copied. A callable object's can change, and would go stale.
    return functools.wraps(target, updated=("__dict__",) * inspect.isroutine(target))(wrapper)


def _decorate_construction(block: Wrapping, target: Any) -> Any:
    if target.__init__ is not object.__init__:
        target.__init__ = decorate(block, target.__init__)
    elif target.__new__ is not object.__new__:
        target.__new__ = staticmethod(decorate(block, target.__new__))
    else:
        raise TypeError(
            f"{target.__name__} has no __init__ to measure; put this decorator above @dataclass"
        )
    return target


def _plain(block: Wrapping, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        # This is cheaper than `with block`, which would have to look at the calling frame.
        token = block._begin()
        # Passing on an empty `kwargs` would copy it.
        if token is None:
            return function(*args, **kwargs) if kwargs else function(*args)
        try:
            result = function(*args, **kwargs) if kwargs else function(*args)
        except BaseException as error:
            block._end(token, error)
            raise
        block._end(token, None)
        return result

    return wrapper


def _coroutine(block: Wrapping, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with block:
            return await function(*args, **kwargs)

    return wrapper


def _generator(block: Wrapping, function: Function) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        with block:
            return (yield from function(*args, **kwargs))

    return wrapper


def _async_generator(block: Wrapping, function: Function) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        with block:
            inner = function(*args, **kwargs)
            step = _first_step(inner)
            while True:
                try:
                    item = [await step]
                except StopAsyncIteration:
                    return
                try:
                    # The item is popped so that this frame does not keep it alive while suspended.
                    step = inner.asend((yield item.pop()))
                except BaseException as error:
                    # GeneratorExit is passed on too: the inner generator decides how to close.
                    step = inner.athrow(error)

    return wrapper


def _first_step(inner: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Hides `inner` from the event loop, which would close it while its wrapper does the same."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda generator: None)
    try:
        return inner.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)
