"""The values of metadata: checked, packed for the collector, or put into words for VTune."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _handles, _numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Protocol, SupportsFloat, TypeAlias

    from pyittbind._lib import IttId

    class Array(Protocol):
        def tolist(self) -> Any: ...

    Value: TypeAlias = "SupportsFloat | str | bytes | bytearray | Sequence[Any] | Array | None"
    Checked: TypeAlias = "float | str | bytes | list[float] | memoryview"

TEXT, _WORDS = -1, -2  # SHIM_TYPE_TEXT and SHIM_TYPE_WORDS
_BYTES = 0
_TASK_SCOPE = 4
# The longest string that VTune documents for formatted metadata.
_LONGEST_SUMMARY = 256
_BUFFER_TYPES = {kind.format: kind for kind in _numbers.TYPES.values()}
_BUFFER_TYPES |= {"l": _numbers.S64, "L": _numbers.U64}


def checked(value: Any, key: str) -> Checked:
    kind = type(value)
    if kind is int or kind is float or kind is str:
        return value  # type: ignore[no-any-return]
    if value is None:
        return "None"
    if isinstance(value, str):
        return _arguments.text(value, key)
    if isinstance(value, (bytes, bytearray)) or (kind is memoryview and value.format == "B"):
        return bytes(value)
    what = f"the value of {key!r}"
    if isinstance(value, (list, tuple, range)):
        return _numbers.numbers(value, what)
    if hasattr(value, "tolist") and hasattr(value, "__len__") and getattr(value, "ndim", None) != 0:
        view = _ready_buffer(value)
        return _numbers.numbers(value, what) if view is None else view
    try:
        return _numbers.number(value, what)
    except TypeError:
        raise _arguments.wrong_type(what, "a number, str, bytes or numbers", value) from None


def _ready_buffer(array: Any) -> memoryview | None:
    """An array that already holds one of ITT's types, and so needs no look at its items."""
    try:
        view = memoryview(array)
    except (TypeError, ValueError):
        return None
    return view if view.format in _BUFFER_TYPES else None


def all_checked(values: Mapping[str, object]) -> dict[str, Checked]:
    return {key: checked(value, key) for key, value in values.items()}


def of_exception(error: BaseException) -> dict[str, Checked]:
    """The argument that a task gets when `error` ends it. Closing a generator is no error."""
    if isinstance(error, GeneratorExit):
        return {}
    name, message = type(error).__qualname__, _message(error)
    return {"exception": f"{name}: {message}" if message else name}


def _message(error: BaseException) -> str:
    """`str(error)`, or nothing if that is broken.

    A signal's handler can raise in the middle of `str` too, and that exception must reach the
    program. It differs from a fault of `__str__` in that it does not happen again.
    """
    try:
        return str(error)
    except Exception as failure:
        failures = [failure]
    for _ in range(2):
        try:
            str(error)
        except Exception as failure:
            failures.append(failure)
    kinds = [type(failure) for failure in failures]
    while failures:
        if kinds.count(type(failures[-1])) == 1:
            raise failures.pop()
        failures.pop()
    return ""


def packed(value: Checked) -> tuple[int, int, bytes]:
    """A value as the collector takes it: its type's code, the number of items, and the bytes."""
    if isinstance(value, (int, float)):
        kind = _numbers.exact_type(value)
        if kind.bounds or isinstance(value, float):
            return kind.code, 1, kind.pack_one(value)
        # No number type holds this integer exactly.
        value = _words(value)
    if isinstance(value, str):
        data = _arguments.encode(value)
        return TEXT, len(data), data
    if isinstance(value, bytes):
        return _BYTES, len(value), value
    if isinstance(value, memoryview):
        return _BUFFER_TYPES[value.format].code, value.nbytes // value.itemsize, value.tobytes()
    kind = _numbers.common_type(value)
    return kind.code, len(value), kind.pack(value)


def send(domain: int, target: IttId | int, key: str, value: Checked) -> None:
    """Sends typed metadata to an id, or to a scope."""
    itt, name = _binding.itt, _handles.string(key)
    kind, count, data = packed(value)
    if not (isinstance(target, int) or target.d1 or target.d2):
        # A null id means the current task too, but a double with it would also be a counter.
        target = _TASK_SCOPE
    if isinstance(target, int):
        add_text, add = itt.metadata_str_add_with_scope, itt.metadata_add_with_scope
    else:
        add_text, add = itt.metadata_str_add, itt.metadata_add
    if kind == TEXT:
        add_text(domain, target, name, data, count)
    else:
        # For empty bytes, a collector would record the pointer itself.
        add(domain, target, name, kind, count, None if kind == _BYTES and not count else data)


def in_words(key: str, value: Checked) -> tuple[int, int, bytes]:
    """As `packed`, for a collector such as VTune's, which shows only text."""
    data = _arguments.encode(f"{key}={_words(value)[:_LONGEST_SUMMARY]}")
    return _WORDS, len(data), data


def _words(value: Checked) -> str:
    if isinstance(value, memoryview):
        flat: Any = memoryview(value.tobytes())
        value = flat.cast(value.format)[:_LONGEST_SUMMARY].tolist()
    if isinstance(value, list):
        return f"[{', '.join(map(_words, value[:_LONGEST_SUMMARY]))}]"
    if isinstance(value, bytes):
        return repr(value[:_LONGEST_SUMMARY])
    # Python refuses to write a huge integer in decimal.
    return hex(value) if isinstance(value, int) and value.bit_length() > 2000 else str(value)
