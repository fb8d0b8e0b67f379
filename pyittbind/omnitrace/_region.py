"""A push and its pop as a context manager and decorator."""

from ctypes import c_uint64
from types import FrameType
from typing import TYPE_CHECKING, Any, SupportsFloat, overload

from pyittbind import _public
from pyittbind._attach._compiling import graph_must_stay_whole
from pyittbind._core import _blocks, _values
from pyittbind.omnitrace import _calls
from pyittbind.omnitrace._operations import Operation

if TYPE_CHECKING:
    from pyittbind._core._blocks import Decorated

_Token = tuple[str, c_uint64 | None]


class Region(_blocks.Block):
    """The result of `region(...)`."""

    __slots__ = ("_annotations",)

    def __init__(self, name: str | None, annotations: _calls.Checked) -> None:
        super().__init__(name)
        self._annotations = annotations

    def _settings(self) -> tuple[Any, ...]:
        return (self._annotations,)

    def _wanted(self) -> bool:
        return not graph_must_stay_whole()

    def _begin(self, frame: FrameType | None = None) -> _Token | None:
        if frame is None and graph_must_stay_whole():
            return None
        name = self._label(frame)
        overlapped = c_uint64() if frame and _blocks.can_suspend(frame) else None
        push = Operation.PUSH_ANNOTATED_REGION if self._annotations else Operation.PUSH_REGION
        _calls.emit(push, name, self._annotations, overlapped)
        return name, overlapped

    def _end(self, token: _Token, error: BaseException | None, /) -> None:
        name, overlapped = token
        note = None if error is None else _calls.checked(_values.of_exception(error))
        _calls.emit(Operation.POP_REGION, name, note, overlapped)

    def __reduce__(self) -> tuple[Any, ...]:
        return _public.made_by(region, self._name, **self._annotations)


@overload
def region(name: str | None = None, **annotations: SupportsFloat | str) -> Region: ...
@overload
def region(name: "Decorated", /) -> "Decorated": ...
def region(name: Any = None, **annotations: SupportsFloat | str) -> Any:
    """A region as a context manager or decorator, named as `pyittbind.task` is.

    with omnitrace.region("solve", unknowns=4096): ...
    """
    label, target = _blocks.name_or_target(name)
    return Region(label, _calls.checked(annotations) if annotations else {})._around(target)
