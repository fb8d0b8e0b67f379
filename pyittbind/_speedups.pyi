from collections.abc import Callable
from typing import Any, final

@final
class Shortcut:
    """The native form of the function whose qualified name is `name`."""

    __wrapped__: Callable[..., Any]
    def __new__(cls, name: str, function: Callable[..., Any]) -> Shortcut: ...
    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...

def show_method(name: str, function: Callable[..., Any], /) -> None:
    """Sets what introspection finds as a special method of Shortcut."""

def configure(
    quick_task: type,
    domain: type,
    string: type,
    string_handle: Callable[[Any], int],
    domain_state: Callable[[Any], tuple[int, bool]],
    introduce_thread: Callable[[], object],
    note_exception: Callable[[Any, BaseException], None],
    overlapped: dict[int, Any],
    /,
) -> None:
    """Hands over the Python side. No shortcut may be called before this."""

def attach(begin: int, end: int, leave: int, marker: int, listening: int, /) -> None:
    """Hands over the shim's addresses, once a collector is attached."""

def forget_domains() -> None:
    """Drops the cached state of every domain."""
