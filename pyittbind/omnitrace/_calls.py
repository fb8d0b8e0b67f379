"""The calls of omnitrace's user interface, made from Python."""

import ctypes
import enum
import operator
from collections.abc import Callable, Mapping
from functools import partial
from typing import SupportsFloat

from pyittbind import _arguments, _lib
from pyittbind._attach import _binding
from pyittbind._core import _handles, _numbers
from pyittbind.omnitrace import _libraries
from pyittbind.omnitrace._operations import Operation

Annotations = Mapping[str, SupportsFloat | str]
Checked = dict[str, float | str]

_TEXT, _INT64, _UINT64, _FLOAT64 = 1, 3, 4, 5


class Result(enum.IntEnum):
    """What a call returns, with the numbers of the C interface."""

    SUCCESS = 0
    NO_BINDING = 1
    BAD_VALUE = 2
    INVALID_CATEGORY = 3
    INTERNAL = 4


_RESULTS = {result.value: result for result in Result}


def start_trace() -> Result:
    """Starts tracing in the whole process."""
    return emit(Operation.START_TRACE)


def stop_trace() -> Result:
    """Stops tracing in the whole process."""
    return emit(Operation.STOP_TRACE)


def start_thread_trace() -> Result:
    """Starts tracing on this thread."""
    return emit(Operation.START_THREAD_TRACE)


def stop_thread_trace() -> Result:
    """Stops tracing on this thread."""
    return emit(Operation.STOP_THREAD_TRACE)


def push_region(name: str) -> Result:
    """Opens a region on this thread."""
    return emit(Operation.PUSH_REGION, _handles.checked_name(name))


def pop_region(name: str) -> Result:
    """Closes this thread's newest open region of that name."""
    return emit(Operation.POP_REGION, _handles.checked_name(name))


def progress(name: str) -> Result:
    """Marks one unit of work as done."""
    return emit(Operation.PROGRESS, _handles.checked_name(name))


def push_annotated_region(name: str, annotations: Annotations) -> Result:
    """`push_region`, with numbers and text."""
    return emit(Operation.PUSH_ANNOTATED_REGION, _handles.checked_name(name), checked(annotations))


def pop_annotated_region(name: str, annotations: Annotations) -> Result:
    """`pop_region`, with numbers and text."""
    return emit(Operation.POP_ANNOTATED_REGION, _handles.checked_name(name), checked(annotations))


def annotated_progress(name: str, annotations: Annotations) -> Result:
    """`progress`, with numbers and text."""
    return emit(Operation.ANNOTATED_PROGRESS, _handles.checked_name(name), checked(annotations))


def error_string(result: int) -> str:
    """A result in words."""
    # Any number outside a C int would wrap around.
    known = _RESULTS.get(operator.index(result), -1)
    text: bytes = _libraries.user_library().omnitrace_user_error_string(known)
    return text.decode()


def checked(annotations: Mapping[str, object]) -> Checked:
    if not isinstance(annotations, Mapping):
        raise _arguments.wrong_type("annotations", "a mapping", annotations)
    return {
        _arguments.text(key, "an annotation's name"): _checked_value(key, value)
        for key, value in annotations.items()
    }


def _checked_value(key: str, value: object) -> float | str:
    what = f"the value of {key!r}"
    if isinstance(value, str):
        return _arguments.text(value, what)
    try:
        return _numbers.number(value, what)
    except TypeError:
        raise _arguments.wrong_type(what, "a number or a str", value) from None


def emit(operation: Operation, name: str = "", annotations: Checked | None = None) -> Result:
    return _RESULTS.get(prepared(operation, name, annotations)(), Result.INTERNAL)


def prepared(
    operation: Operation,
    name: str,
    annotations: Checked | None = None,
    overlapped: ctypes.c_uint64 | None = None,
) -> Callable[[], int]:
    """A function that makes one call, and runs no Python code of ours.

    `overlapped` pairs the push and pop of a region that need not nest.
    """
    _handles.leave_room()
    if _binding.attached:
        _handles.introduce_thread()
    hub, encoded = _libraries.hub(), _arguments.encode(name)
    if not annotations and overlapped is None:
        return partial(hub.pyittbind_omnitrace_emit_plain, operation, encoded)
    array, buffers = _packed(annotations or {})
    call = partial(hub.pyittbind_omnitrace_emit, operation, encoded, array, len(array), overlapped)
    vars(call)["buffers"] = buffers
    return call


def _packed(annotations: Checked) -> tuple[ctypes.Array[_lib.Annotation], list[object]]:
    """The C array, and the buffers that it points into."""
    array = (_lib.Annotation * len(annotations))()
    buffers: list[object] = []
    for index, (key, value) in enumerate(annotations.items()):
        kind, data = _typed(value)
        buffer = ctypes.create_string_buffer(data)
        array[index] = _lib.Annotation(_arguments.encode(key), kind, ctypes.addressof(buffer))
        buffers.append(buffer)
    return array, buffers


def _typed(value: float | str) -> tuple[int, bytes]:
    if isinstance(value, str):
        return _TEXT, _arguments.encode(value)
    kind = _numbers.exact_type(value)
    return {_numbers.S64: _INT64, _numbers.U64: _UINT64}.get(kind, _FLOAT64), kind.pack_one(value)
