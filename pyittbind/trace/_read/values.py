"""The values that records carry as bytes."""

import re
import struct

from pyittbind.trace.events import Number, Value

# ITT's number types.
_CODES = dict(enumerate("QqIiHhfd", start=1))
_SINGLES = {number: struct.Struct(f"<{code}") for number, code in _CODES.items()}
_TEXT, FORMATTED, _TEXT_OR_BYTES = 9, 10, 11
_ONLY_CONVERSIONS = re.compile(r"(?:%[^%a-zA-Z]*[hlzjtL]*[a-zA-Z]|[\s,;:\[\]])*")


def text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def numbers(number_type: int, data: bytes, limit: int = 1 << 64) -> tuple[Number, ...]:
    if number_type not in _CODES:
        return ()
    code = _CODES[number_type]
    return struct.unpack_from(f"<{min(len(data) // struct.calcsize(code), limit)}{code}", data)


def histogram(
    x_type: int, y_type: int, count: int, data: bytes
) -> tuple[tuple[Number, ...], tuple[Number, ...]]:
    """Without values of its own, x counts from 0."""
    x = numbers(x_type, data, count)
    y = numbers(y_type, data[len(x) * struct.calcsize(_CODES.get(x_type, "x")) :], count)
    return x[: len(y)] or tuple(range(len(y))), y


def addresses(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def metadata(value_type: int, data: bytes) -> Value:
    if single := _SINGLES.get(value_type):
        values = single.unpack(data) if len(data) == single.size else numbers(value_type, data)
        return values[0] if len(values) == 1 else values
    if value_type == _TEXT_OR_BYTES:
        decoded = text(data)
        return decoded if b"\0" not in data and decoded.encode() == data else data
    return text(data) if value_type in (_TEXT, FORMATTED) else data


def metadata_key(value_type: int, name: str) -> str:
    """Formatted text has only its format for a key, and oneDNN's "%s" would say nothing."""
    return "details" if value_type == FORMATTED and _ONLY_CONVERSIONS.fullmatch(name) else name
