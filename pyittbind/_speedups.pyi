from collections.abc import Callable, Sequence
from types import CodeType
from typing import Any, final

@final
class Shortcut:
    """The native form of the function whose qualified name is `name`."""

    __wrapped__: Callable[..., Any]
    def __new__(cls, name: str, function: Callable[..., Any]) -> Shortcut: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def show_method(name: str, function: Callable[..., Any], /) -> None:
    """Adds a method to Shortcut."""

def as_builtin(shortcut: Shortcut, name: str, documentation: str, /) -> Callable[..., Any]:
    """The shortcut as a built-in method of itself."""

class Caller:
    """Calls `function` inside `block`. `pyittbind._core._runs.Caller` is the same in Python."""

    def __new__(cls, block: Any, function: Any, returns: int, runs_at_call: bool, /) -> Caller: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

class BindingCaller(Caller):
    """One that binds to an instance, as a function does."""

def inherit_speed(subclass: type, /) -> None:
    """Lets a subclass of Caller be called as quickly as Caller itself."""

def configure(**objects: object) -> None:
    """Hands over the Python side. No shortcut may be called before this."""

def load(shim: int, collecting_garbage: int, /) -> None:
    """Hands over dlopen's handle of the shim, and the address of that flag."""

def attach(is_ours: bool, /) -> None:
    """Says that the shim has been bound to a collector."""

def here() -> tuple[Sequence[int], int, int, int]:
    """The caller's runners, greenlet, context, and innermost task by that context."""

def prepare_functions(
    own_collector: int,
    places: tuple[bytes, bytes, bool],
    domain: str,
    qualified_name: Callable[[CodeType], str] | None,
    warn: Callable[[str], object],
    /,
) -> None:
    """Call this once a collector is attached. No request is served before that.

    `own_collector` is dlopen's handle of ours, or 0. Only CPython 3.10 needs `qualified_name`.
    """

def add_request(request: tuple[tuple[bytes, ...], int], /) -> None:
    """Traces the modules that match these patterns, or with none the program's own code.

    The number is the shortest duration of a call that is kept, in nanoseconds.
    """

def remove_request(request: tuple[tuple[bytes, ...], int], /) -> None: ...
def forget_domains() -> None:
    """Drops the cached state of every domain."""
