"""Pausing, resuming and ending the collection."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _blocks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any, Literal

_SCOPES = {"host": 1, "offload": 2}

# One `resume` undoes any number of ITT's pauses, so nested `paused()` blocks are counted here.
_open_blocks = 0
_paused_by_call = False


def pause(scope: Literal["host", "offload"] | None = None) -> None:
    """Stops recording in every thread and library until `resume()`."""
    _switch(scope, paused=True)


def resume(scope: Literal["host", "offload"] | None = None) -> None:
    """Records again, however many pauses came before."""
    _switch(scope, paused=False)


def _switch(scope: str | None, *, paused: bool) -> None:
    global _paused_by_call
    code = None if scope is None else _arguments.choice(scope, _SCOPES, "scope")
    if not _binding.attached:
        return
    itt = _binding.itt
    if scope != "offload":
        _paused_by_call = paused
    if code is None:
        (itt.pause if paused else itt.resume)()
    else:
        (itt.pause_scoped if paused else itt.resume_scoped)(code)


class Paused(_blocks.Block):
    """The result of `paused()`."""

    __slots__ = ()

    def _begin(self, frame: FrameType | None = None) -> bool | None:
        global _open_blocks, _paused_by_call
        if not _binding.attached:
            return None
        with _binding.lock():
            # Our collector also knows if the recording started paused, or a library paused it.
            if not _open_blocks and (collector := _binding.own_collector()):
                _paused_by_call = bool(collector.pyittbind_collector_paused())
            _open_blocks += 1
            _binding.itt.pause()
        return True

    def _end(self, token: bool, error: BaseException | None, /) -> None:
        global _open_blocks
        with _binding.lock():
            _open_blocks -= 1
            if not (_open_blocks or _paused_by_call):
                _binding.itt.resume()

    def __reduce__(self) -> tuple[Any, ...]:
        return paused, ()


def paused() -> Paused:
    """A context manager or decorator that pauses. The last such block to end resumes."""
    return Paused(None)


def detach() -> None:
    """Ends the collection for good. The program runs on."""
    if _binding.attached:
        _binding.itt.detach()
