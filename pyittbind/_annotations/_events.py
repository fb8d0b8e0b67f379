"""Events: ITT's oldest kind of interval, which has a name and no domain."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _blocks, _handles, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, overload

    from pyittbind._core._blocks import Decorated
    from pyittbind._core._handles import Name

_numbers: dict[str, int] = {}


class Event(_blocks.Block):
    """The result of `event(...)`."""

    __slots__ = ()

    def _detail(self, name: Name) -> int:
        return _number(_handles.checked_name(name))

    def __reduce__(self) -> tuple[Any, ...]:
        return event, (self._name,)


if TYPE_CHECKING:

    @overload
    def event(name: Name | None = None) -> Event: ...
    @overload
    def event(name: Decorated) -> Decorated: ...


@shortcut
def event(name: Any = None) -> Any:
    """An event as a context manager or decorator, named as `task` is."""
    label, target = _blocks.name_or_target(name)
    return Event(_table.EVENT, label)._around(target)


def event_start(name: Name) -> None:
    """Starts an event. VTune draws one that never ends as a tick."""
    name = _handles.checked_name(name)
    if _binding.attached and _binding.listening.value:
        _binding.itt.event_start(_number(name))


def event_end(name: Name) -> None:
    """Ends the latest event of this name, if there is one."""
    number = _numbers.get(_handles.checked_name(name))
    if number is not None:
        _handles.leave_room()
        _binding.itt.event_end(number)


def _number(name: str) -> int:
    _handles.introduce_thread()
    if name not in _numbers:
        text = _arguments.encode(name)
        _numbers.setdefault(name, _binding.itt.event_create(text, len(text)))
    return _numbers[name]
