"""Python's and NumPy's numbers as ITT's number types."""

from __future__ import annotations

import sys

from pyittbind import _arguments

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Literal, TypeAlias

    TypeName: TypeAlias = Literal["u64", "s64", "u32", "s32", "u16", "s16", "float", "double"]

_INFINITY = float("inf")
_LARGEST = {"f": (2 - 2**-23) * 2.0**127, "d": sys.float_info.max}


class NumberType:
    """One of ITT's number types. `bounds` is the range of an integer type."""

    __slots__ = ("bounds", "code", "format", "name")

    def __init__(self, name: str, code: int, format: str) -> None:
        self.name = name
        self.code = code
        self.format = format
        span = 1 << {"q": 64, "h": 16}.get(format.lower(), 32)
        lowest = -span // 2 if format.islower() else 0
        self.bounds = None if format in "fd" else (lowest, lowest + span - 1)

    def holds(self, value: float) -> bool:
        if self.bounds is None:
            return True
        return isinstance(value, int) and self.bounds[0] <= value <= self.bounds[1]

    def checked(self, value: object, what: str) -> float:
        result = number(value, what)
        if self.bounds and not isinstance(result, int):
            raise _arguments.wrong_type(what, f"an integer for the type {self.name}", value)
        if not self.holds(result):
            raise ValueError(f"{what} is out of range for the type {self.name}")
        return result

    def pack_one(self, value: float) -> bytes:
        return self.pack((value,))

    def pack(self, values: Sequence[float]) -> bytes:
        import struct

        if self.bounds is None:
            values = [as_float(value, self.format) for value in values]
        return struct.pack(f"{len(values)}{self.format}", *values)


_NAMES = ("u64", "s64", "u32", "s32", "u16", "s16", "float", "double")
TYPES = {name: NumberType(name, at + 1, "QqIiHhfd"[at]) for at, name in enumerate(_NAMES)}
U64, S64, DOUBLE = TYPES["u64"], TYPES["s64"], TYPES["double"]


def number(value: Any, what: str) -> float:
    """`value` as an exact int or float. NumPy's scalars and the like are numbers too."""
    if type(value) is int or type(value) is float:
        return value
    value = _arguments.concrete(value)
    plain = value.tolist() if getattr(value, "ndim", None) == 0 else value
    if not hasattr(plain, "__len__"):
        if hasattr(type(plain), "__index__"):
            return int(plain)
        if hasattr(type(plain), "__float__"):
            return float(plain)
    raise _arguments.wrong_type(what, "a number", value)


def numbers(values: Any, what: str) -> list[float]:
    """The numbers in a sequence or an array, flattened."""
    values = _arguments.concrete(values)
    items = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(items, (list, tuple, range)):
        raise _arguments.wrong_type(what, "a sequence of numbers", values)
    result: list[float] = []
    for item in items:
        if type(item) is int or type(item) is float:
            result.append(item)
        elif isinstance(item, (list, tuple)):
            result += numbers(item, what)
        else:
            result.append(number(item, f"each item of {what}"))
    return result


def as_float(value: float, format: str = "d") -> float:
    """`value`, or an infinity where the format has no room for it."""
    if abs(value) > _LARGEST[format]:
        return _INFINITY if value > 0 else -_INFINITY
    return float(value)


def exact_type(value: float) -> NumberType:
    """The 64-bit integer type that holds `value`, or else double."""
    if isinstance(value, float):
        return DOUBLE
    return S64 if S64.holds(value) else U64 if U64.holds(value) else DOUBLE


def common_type(values: Sequence[float]) -> NumberType:
    """As `exact_type`, for all of `values`."""
    if not values or any(isinstance(value, float) for value in values):
        return DOUBLE
    kind = exact_type(max(values))
    return kind if kind.holds(min(values)) else DOUBLE
