"""The accelerator: an optional extension module with C forms of the most frequent calls.

Each C form is called a shortcut. Everything works without them, only more slowly.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Function = TypeVar("Function", bound=Callable[..., Any])

__all__ = ["available", "builtin", "native", "shortcut"]

available = False
if os.environ.get("PYITTBIND_NO_SPEEDUPS", "") in ("", "0"):
    try:
        import pyittbind._speedups as native
    except ImportError:
        pass
    else:
        available = True


def shortcut(function: Function) -> Function:
    """The shortcut with the qualified name of `function`. It passes rare calls on to that."""
    if not available:
        return function
    fast: Any = native.Shortcut(function.__qualname__, function)
    for attribute in ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__"):
        setattr(fast, attribute, getattr(function, attribute))
    fast.__wrapped__ = function
    return fast  # type: ignore[no-any-return]


def builtin(function: Function) -> Function:
    """As `shortcut`, but as a built-in function, which the interpreter calls fastest of all."""
    if not available:
        return function
    name, code = function.__name__, function.__code__
    keywords = [f"{keyword}=None" for keyword in function.__kwdefaults__ or ()]
    parameters = ", ".join([*code.co_varnames[: code.co_argcount], "*", *keywords])
    # A built-in function is a method of some object, here of its shortcut. Pickle looks the method
    # up on that object by name, and so is given the package in its place.
    owner: Any = shortcut(function)
    owner.stands_for_module = True
    documentation = f"{name}({parameters})\n--\n\n{function.__doc__}"
    return native.as_builtin(owner, name, documentation)  # type: ignore[return-value]


def _reduce(self: Any) -> Any:
    """Pickles a shortcut by its name, and the owner of a built-in function as the package."""
    from importlib import import_module

    is_owner = hasattr(self, "stands_for_module")
    return (import_module, ("pyittbind",)) if is_owner else self.__qualname__


if available:
    native.show_method("__reduce__", _reduce)
