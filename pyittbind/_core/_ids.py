"""Ids, by which tasks refer to each other."""

from __future__ import annotations

from itertools import count

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _clocks, _handles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import ClassVar, TypeAlias

    from pyittbind._core._clocks import ClockDomain
    from pyittbind._core._handles import DomainName
    from pyittbind._lib import IttId

    AnyId: TypeAlias = "Id | int"

_serials = count(1)


class Id(tuple[int, int, int]):
    """An ITT id. Wherever one is taken, a plain integer is also an id, within its domain."""

    __slots__ = ()
    NULL: ClassVar[Id]

    def __new__(cls, d1: int, d2: int = 0, d3: int = 0) -> Id:
        parts = [_arguments.unsigned(part, "an id") for part in (d1, d2, d3)]
        return super().__new__(cls, parts)

    @classmethod
    def make(cls, subject: object, extra: int = 0) -> Id:
        """The id of an address, or of any other object for as long as it lives."""
        return cls(subject if isinstance(subject, int) else id(subject), extra)

    @classmethod
    def unique(cls) -> Id:
        """An id that no other call in this process returns."""
        return tuple.__new__(cls, (id(_serials), next(_serials), 0))

    @property
    def d1(self) -> int:
        return self[0]

    @property
    def d2(self) -> int:
        return self[1]

    @property
    def d3(self) -> int:
        return self[2]

    def create(
        self,
        *,
        domain: DomainName = None,
        timestamp: int | None = None,
        clock: ClockDomain | None = None,
    ) -> Id:
        """Starts this id's lifetime, which ITT asks for before its first use. Returns the id."""
        self._announce("id_create", domain, _clocks.checked(timestamp, clock))
        return self

    def destroy(
        self,
        *,
        domain: DomainName = None,
        timestamp: int | None = None,
        clock: ClockDomain | None = None,
    ) -> None:
        """Ends this id's lifetime, so that it may be used for something else."""
        self._announce("id_destroy", domain, _clocks.checked(timestamp, clock))

    def _announce(self, entry_point: str, domain: DomainName, when: _clocks.When) -> None:
        domain = _handles.checked_domain(domain)
        if _binding.attached and (handle := _handles.live(domain)):
            _clocks.call_at(entry_point, handle, when, native(self, handle))

    def __bool__(self) -> bool:
        return any(self)

    def __getnewargs__(self) -> tuple[int, ...]:
        return tuple(self)

    def __repr__(self) -> str:
        return f"Id{tuple(self)}"


Id.NULL = Id(0)


def checked(value: object, what: str = "id") -> AnyId | None:
    if value is None or isinstance(value, Id):
        return value
    if not hasattr(value, "__index__"):
        raise _arguments.wrong_type(what, "an Id or an integer", value)
    return _arguments.unsigned(value, what)


def required(value: object, what: str = "id") -> AnyId:
    result = checked(value, what)
    if result is None:
        raise _arguments.wrong_type(what, "an Id or an integer", value)
    return result


def native(value: AnyId | None, domain: int, *, zero_is_none: bool = True) -> IttId:
    """An id as ITT's struct. An integer is converted as by the itt_* exports, so both can mix."""
    if isinstance(value, Id):
        return _binding.lib.IttId(*value)
    if value is None or (value == 0 and zero_is_none):
        return _binding.lib.IttId()
    return _binding.lib.IttId(domain, value)
