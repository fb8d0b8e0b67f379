"""A push and its pop as a context manager and decorator."""

from collections.abc import Callable
from ctypes import c_uint64
from typing import TYPE_CHECKING, Any, SupportsFloat, overload

from pyittbind import _public
from pyittbind._attach import _binding
from pyittbind._core import _blocks, _handles, _table, _values
from pyittbind.omnitrace import _calls
from pyittbind.omnitrace._operations import Operation

if TYPE_CHECKING:
    from pyittbind._core._blocks import Decorated, Steps
    from pyittbind._core._handles import Name


class Region(_blocks.Block):
    """The result of `region(...)`."""

    __slots__ = ("_annotations",)

    def __init__(self, name: str | None, annotations: _calls.Checked) -> None:
        # The shim's table tells which push belongs to which `with` statement.
        _binding.load_shim()
        super().__init__(_table.OTHER, name)
        self._annotations = annotations

    def _wanted(self) -> bool:
        return True

    def _steps(self, name: "Name", suspends: bool) -> "Steps":
        label, overlapped = _handles.checked_name(name), c_uint64() if suspends else None
        push = Operation.PUSH_ANNOTATED_REGION if self._annotations else Operation.PUSH_REGION
        begin = _calls.prepared(push, label, self._annotations, overlapped)
        end = _calls.prepared(Operation.POP_REGION, label, None, overlapped)
        return begin, end, label, overlapped

    def _failed(self, steps: "Steps", error: BaseException) -> Callable[[], object]:
        note = _calls.checked(_values.of_exception(error))
        return _calls.prepared(Operation.POP_REGION, steps[2], note, steps[3])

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
