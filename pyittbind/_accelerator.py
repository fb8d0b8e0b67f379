"""The optional native shortcuts for the hot calls. Everything works without them."""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

__all__ = ["available", "native", "shortcut"]

available = False
if os.environ.get("PYITTBIND_NO_SPEEDUPS", "") in ("", "0"):
    try:
        import pyittbind._speedups as native
    except ImportError:
        pass
    else:
        available = True


def shortcut(function: Function) -> Function:
    """Puts the accelerator's function of the same qualified name in front of `function`."""
    if not available:
        return function
    fast: Any = native.Shortcut(function.__qualname__, function)
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__"):
        setattr(fast, attribute, getattr(function, attribute))
    fast.__wrapped__ = function
    return fast  # type: ignore[no-any-return]


def _call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
    return self.__wrapped__(*args, **kwargs)


def _get(self: Any, instance: object, owner: type | None = None) -> Any:
    return self.__wrapped__.__get__(instance, owner)


if available:
    # torch.compile cannot trace native code. It follows these to the Python functions instead.
    native.show_method("__call__", _call)
    native.show_method("__get__", _get)
