from collections.abc import Callable
from typing import Any, final

@final
class Shortcut:
    """The native form of the function whose qualified name is `name`."""

    __wrapped__: Callable[..., Any]
    def __new__(cls, name: str, function: Callable[..., Any]) -> Shortcut: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def show_method(name: str, function: Callable[..., Any], /) -> None:
    """Sets what a look-up finds as a method of Shortcut, without changing how it is called."""

def as_builtin(shortcut: Shortcut, name: str, documentation: str, /) -> Callable[..., Any]:
    """The shortcut as a built-in method of itself."""

def configure(
    quick_task: type,
    domain: type,
    string: type,
    string_handle: Callable[[Any], int],
    domain_state: Callable[[Any], tuple[int, bool, Any]],
    introduce_thread: Callable[[], object],
    note_exception: Callable[[Any, BaseException], None],
    overlapped: dict[int, Any],
    nothing_open: dict[int, Any],
    /,
) -> None:
    """Hands over the Python side. No shortcut may be called before this."""

def attach(*addresses: int | None) -> None:
    """Hands over the shim's begin, begin_again, end, leave, marker and listening."""

def forget_domains() -> None:
    """Drops the cached state of every domain."""
