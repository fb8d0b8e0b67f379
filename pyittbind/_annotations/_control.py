"""Pausing, resuming and ending the collection."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _blocks, _handles, _table

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, Literal

_SCOPES = {"host": 1, "offload": 2}


def pause(scope: Literal["host", "offload"] | None = None) -> None:
    """Stops recording in every thread and library until `resume()`."""
    _switch(scope, paused=True)


def resume(scope: Literal["host", "offload"] | None = None) -> None:
    """Records again, however many pauses came before."""
    _switch(scope, paused=False)


def _switch(scope: str | None, *, paused: bool) -> None:
    code = 0 if scope is None else _arguments.choice(scope, _SCOPES, "scope")
    if _binding.attached:
        _handles.leave_room()
        _binding.shim.pyittbind_pause(paused, code)


class Paused(_blocks.Block):
    """The result of `paused()`."""

    __slots__ = ()

    def __reduce__(self) -> tuple[Any, ...]:
        return paused, ()


def paused() -> Paused:
    """A context manager or decorator that pauses. The last such block to end resumes."""
    return Paused(_table.PAUSE, None)


def detach() -> None:
    """Ends the collection for good. The program runs on."""
    if _binding.attached:
        _binding.itt.detach()
