"""Counters: a named number that changes over time."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._attach._accelerator import shortcut
from pyittbind._core import _clocks, _handles, _numbers

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, SupportsFloat

    from pyittbind._core._clocks import ClockDomain, When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._numbers import TypeName
    from pyittbind._lib import SharedCounter

# The flags of pyittbind_count.
_ADDS, _IS_REAL, _V3, _ENABLED = 1, 2, 4, 8
# The shim adds integers in 128 bits. One this large is no longer exact in a trace anyway.
_LARGEST_INTEGER = 2**100

# By domain, name and type. Counter objects keep their addresses, so none is ever removed.
_shared: dict[tuple[str, str, str | None], SharedCounter] = {}


class Counter:
    """A number over time. Objects with the same domain, name and type are the same counter.

    Without a `type` it takes any number, and integers of up to 64 bits stay exact. `v3` selects
    ITT's `_v3` calls. It counts from 0 when a collector is attached.
    """

    __slots__ = ("_address", "_code", "_domain", "_key", "_type", "_v3")

    def __init__(
        self,
        name: Name,
        *,
        domain: DomainName = None,
        type: TypeName | None = None,
        v3: bool = False,
    ) -> None:
        self._domain = _handles.checked_domain(domain)
        self._type = None if type is None else _arguments.choice(type, _numbers.TYPES, "type")
        self._key = (_handles.domain_name(self._domain), _handles.checked_name(name), type)
        self._v3 = bool(v3)
        self._code = self._type and self._type.code
        # Its SharedCounter's address, as bytes: the accelerator reads those without a call.
        self._address = b""

    @property
    def name(self) -> str:
        return self._key[1]

    @shortcut
    def set(
        self,
        value: SupportsFloat,
        *,
        timestamp: int | None = None,
        clock: ClockDomain | None = None,
    ) -> None:
        """Records a new value."""
        check = _numbers.number if self._type is None else self._type.checked
        total = check(value, "value")
        when = _clocks.checked(timestamp, clock)
        if _binding.attached:
            self._count(0, total, when)

    @shortcut
    def add(self, delta: SupportsFloat = 1) -> None:
        """Changes the value by `delta`, which may be negative."""
        change = self._checked_delta(delta)
        if _binding.attached:
            self._count(_ADDS, change)

    @shortcut
    def increment(self, delta: SupportsFloat = 1) -> None:
        """The same as `add`, by ITT's name."""
        self.add(delta)

    @shortcut
    def decrement(self, delta: SupportsFloat = 1) -> None:
        self.add(-self._checked_delta(delta))

    def destroy(self) -> None:
        """Tells the collector that the counter is finished with."""
        with _binding.lock():
            if self._key in _shared:
                _handles.leave_room()
                _binding.shim.pyittbind_counter_destroy(_shared[self._key])

    def _checked_delta(self, delta: object) -> float:
        change = _numbers.number(delta, "delta")
        if self._type is not None and self._type.bounds:
            _numbers.U64.checked(abs(change), "delta")
        return change

    def _count(self, flags: int, number: float, when: When = None) -> None:
        lib = _binding.lib
        _handles.leave_room()
        domain, is_on, _ = _handles.domain_state(self._domain)
        if not self._address:
            texts = _arguments.encode(self.name), _arguments.encode(self._key[0])
            made = lib.SharedCounter(domain, _handles.string(self.name), *texts, self._code or 0)
            address = lib.addressof(_shared.setdefault(self._key, made))
            # The accelerator reads these without a reference, so they must never be replaced.
            with _binding.lock():
                self._address = self._address or address.to_bytes(8, "little")
        if is_on:
            _handles.introduce_thread()
        flags |= _V3 * self._v3 | _ENABLED * is_on
        high, low, real = 0, 0, 0.0
        if isinstance(number, int) and abs(number) <= _LARGEST_INTEGER:
            high, low = divmod(number, 2**64)
        else:
            flags, real = flags | _IS_REAL, _numbers.as_float(number)
        given = when and lib.TimeGiven(*_clocks.native(when))
        shared = int.from_bytes(self._address, "little")
        _binding.shim.pyittbind_count(shared, flags, high, low, real, given)

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "domain": self._domain, "type": self._key[2], "v3": self._v3}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Counter.__init__(self, **state)

    def __repr__(self) -> str:
        return f"Counter({self.name!r}, domain={self._key[0]!r})"
