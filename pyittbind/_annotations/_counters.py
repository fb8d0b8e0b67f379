"""Counters: a named number that changes over time."""

from __future__ import annotations

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._core import _clocks, _handles, _numbers
from pyittbind._core._numbers import DOUBLE, U64

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, SupportsFloat

    from pyittbind._core._clocks import ClockDomain, When
    from pyittbind._core._handles import DomainName, Name
    from pyittbind._core._numbers import NumberType, TypeName

# Up to here a double holds every integer.
_EXACT_IN_DOUBLE = 2**53


class _Shared:
    """What all Counter objects with one domain, name and type have in common."""

    __slots__ = ("handles", "total")

    def __init__(self) -> None:
        self.total: float = 0
        self.handles: dict[tuple[NumberType, bool], int] = {}


_shared: dict[tuple[str, str, str | None], _Shared] = {}


class Counter:
    """A number over time. Objects with the same domain, name and type are the same counter.

    Without a `type` it takes any number, and integers of up to 64 bits stay exact. `v3` selects
    ITT's `_v3` calls. It counts from 0 when a collector is attached.
    """

    __slots__ = ("_domain", "_key", "_type", "_v3")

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
        self._v3 = v3

    @property
    def name(self) -> str:
        return self._key[1]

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
        when = None if timestamp is None and clock is None else _clocks.checked(timestamp, clock)
        if _binding.attached:
            with _binding.lock():
                self._send(self._state(), total, when)

    def add(self, delta: SupportsFloat = 1) -> None:
        """Changes the value by `delta`, which may be negative."""
        change = self._checked_delta(delta)
        if _binding.attached:
            self._change(change)

    def increment(self, delta: SupportsFloat = 1) -> None:
        """The same as `add`, by ITT's name."""
        self.add(delta)

    def decrement(self, delta: SupportsFloat = 1) -> None:
        self.add(-self._checked_delta(delta))

    def destroy(self) -> None:
        """Tells the collector that the counter is finished with."""
        with _binding.lock():
            state = _shared.pop(self._key, None)
            for handle in set(state.handles.values()) - {0} if state else ():
                _binding.itt.counter_destroy(handle)

    def _checked_delta(self, delta: object) -> float:
        change = _numbers.number(delta, "delta")
        if self._type is not None and self._type.bounds:
            U64.checked(abs(change), "delta")
        return change

    def _state(self) -> _Shared:
        return _shared.get(self._key) or _shared.setdefault(self._key, _Shared())

    def _change(self, change: float) -> None:
        # The lock covers both the sum and the call, so that samples arrive in the right order.
        with _binding.lock():
            state = self._state()
            if self._type is U64:
                self._count(state, int(change))
                return
            total = state.total
            if isinstance(total, float) or isinstance(change, float):
                total, change = _numbers.as_float(total), _numbers.as_float(change)
            total += change
            self._send(state, total if self._type is None else self._type.wrap(total), None)

    def _count(self, state: _Shared, change: int) -> None:
        """Lets the collector add to a u64 counter, so that native code can share the counter.

        ITT has such calls for no other type.
        """
        domain = _handles.live(self._domain, stateful=True)
        if not domain:
            return
        entry_point = "counter_inc" if change >= 0 else "counter_dec"
        if self._v3:
            target = [domain, _handles.string(self.name)]
        else:
            target = [self._handle(state, U64, domain)]
        if abs(change) != 1:
            entry_point += "_delta"
            target.append(abs(change))
        if target[0]:
            getattr(_binding.itt, f"{entry_point}_v3" if self._v3 else entry_point)(*target)

    def _send(self, state: _Shared, total: float, when: When) -> None:
        state.total = total
        kind = self._type or _type_for(total)
        domain = _handles.live(self._domain, stateful=self._type is U64)
        if domain and (handle := self._handle(state, kind, domain)):
            entry_point = "counter_set_value_v3" if self._v3 and not when else "counter_set_value"
            _clocks.call_at(entry_point, handle, when, kind.pack_one(total))

    def _handle(self, state: _Shared, kind: NumberType, domain: int) -> int:
        handle = state.handles.get((kind, self._v3))
        if handle is None:
            itt, name = _binding.itt, _arguments.encode(self.name)
            if self._v3:
                handle = itt.counter_create_v3(domain, name, kind.code)
            elif kind is U64:
                handle = itt.counter_create(name, _arguments.encode(self._key[0]))
            else:
                handle = itt.counter_create_typed(name, _arguments.encode(self._key[0]), kind.code)
            handle = state.handles[kind, self._v3] = handle or 0
        return handle

    def __getstate__(self) -> dict[str, Any]:
        return {"name": self.name, "domain": self._domain, "type": self._key[2], "v3": self._v3}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Counter.__init__(self, **state)

    def __repr__(self) -> str:
        return f"Counter({self.name!r}, domain={self._key[0]!r})"


def _type_for(total: float) -> NumberType:
    # Another's collector may show each type as a separate counter, so it gets doubles if they fit.
    if not _binding.own and abs(total) <= _EXACT_IN_DOUBLE:
        return DOUBLE
    return _numbers.exact_type(total)
