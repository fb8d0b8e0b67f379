"""Histograms: a series of bars, submitted whole."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _handles, _numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, SupportsFloat

    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._numbers import NumberType, TypeName
    from pyittbind._core._values import Array

_created: dict[tuple[int, str, int, int], int] = {}


class Histogram:
    """A named histogram. VTune sums its submissions."""

    __slots__ = ("_domain", "_name", "_x_type", "_y_type")

    def __init__(
        self,
        name: Name,
        *,
        domain: DomainName = None,
        x_type: TypeName = "double",
        y_type: TypeName = "double",
    ) -> None:
        self._name = _handles.checked_name(name)
        self._domain = _handles.checked_domain(domain)
        self._x_type = _arguments.choice(x_type, _numbers.TYPES, "x_type")
        self._y_type = _arguments.choice(y_type, _numbers.TYPES, "y_type")

    def submit(
        self,
        y: Sequence[SupportsFloat] | Array,
        *,
        x: Sequence[SupportsFloat] | Array | None = None,
    ) -> None:
        """Records the bars' heights `y`, at the positions `x` or else at 0, 1, 2 and so on."""
        heights = _checked(y, self._y_type, "y")
        positions = None if x is None else _checked(x, self._x_type, "x")
        if positions is not None and len(positions) != len(heights):
            raise ValueError(f"x has {len(positions)} items, but y has {len(heights)}")
        if not (heights and _binding.attached and (domain := _handles.live(self._domain))):
            return
        types = (self._x_type.code, self._y_type.code)
        key = (domain, self._name, *types)
        if key not in _created:
            name = _arguments.encode(self._name)
            _created[key] = _binding.itt.histogram_create(domain, name, *types)
        if _created[key]:
            x_data = None if positions is None else self._x_type.pack(positions)
            y_data = self._y_type.pack(heights)
            _binding.itt.histogram_submit(_created[key], len(heights), x_data, y_data)

    def __getstate__(self) -> dict[str, Any]:
        types = {"x_type": self._x_type.name, "y_type": self._y_type.name}
        return {"name": self._name, "domain": self._domain, **types}

    def __setstate__(self, state: dict[str, Any] | tuple[Any, dict[str, Any]]) -> None:
        if isinstance(state, tuple):  # Release 0.1.0 pickled the slots.
            for slot, value in state[1].items():
                setattr(self, slot, value)
        else:
            Histogram.__init__(self, **state)


def _checked(values: object, kind: NumberType, what: str) -> list[float]:
    return [kind.checked(value, f"each item of {what}") for value in _numbers.numbers(values, what)]
