"""Decodes the texts and numbers that records hold as bytes, and makes them fit for JSON."""

import math
import re
import struct
from typing import Any

from pyittbind.trace._read.layouts import FORMATTED, NUMBER_CODES, TEXT, TEXT_OR_BYTES
from pyittbind.trace.events import Number, Value

_SINGLES = {number: struct.Struct(f"<{code}") for number, code in NUMBER_CODES.items()}
# Matches a printf format that has no words of its own, such as "%s" or "[%d, %d]".
_ONLY_CONVERSIONS = re.compile(r"(?:%[^%a-zA-Z]*[hlzjtL]*[a-zA-Z]|[\s,;:\[\]])*")


def text(data: bytes) -> str:
    return data.decode("utf-8", "backslashreplace")


def numbers(number_type: int, data: bytes, limit: int = 1 << 64) -> tuple[Number, ...]:
    if number_type not in NUMBER_CODES:
        return ()
    code = NUMBER_CODES[number_type]
    return struct.unpack_from(f"<{min(len(data) // struct.calcsize(code), limit)}{code}", data)


def histogram(
    x_type: int, y_type: int, count: int, data: bytes
) -> tuple[tuple[Number, ...], tuple[Number, ...]]:
    """Returns x and y. If the record has no x values, they count up from 0."""
    x = numbers(x_type, data, count)
    y = numbers(y_type, data[len(x) * struct.calcsize(NUMBER_CODES.get(x_type, "x")) :], count)
    return x[: len(y)] or tuple(range(len(y))), y


def addresses(data: bytes) -> tuple[int, ...]:
    return struct.unpack_from(f"<{len(data) // 8}Q", data)


def metadata(value_type: int, data: bytes) -> Value:
    if single := _SINGLES.get(value_type):
        values = single.unpack(data) if len(data) == single.size else numbers(value_type, data)
        return values[0] if len(values) == 1 else values
    if value_type == TEXT_OR_BYTES:
        decoded = text(data)
        return decoded if b"\0" not in data and decoded.encode() == data else data
    return text(data) if value_type in (TEXT, FORMATTED) else data


def metadata_key(value_type: int, name: str) -> str:
    """Returns the key to show. Formatted text is keyed by its format, if the format has words.

    oneDNN's format is just "%s", for example, which would tell a user nothing.
    """
    return "details" if value_type == FORMATTED and _ONLY_CONVERSIONS.fullmatch(name) else name


def json_safe(value: Any) -> Any:
    """Replaces what JSON cannot hold: bytes with hex, and NaN and infinity with their names."""
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, tuple | list):
        return [json_safe(item) for item in value]
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    return value
