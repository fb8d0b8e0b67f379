"""Time: the collector's clock, and clock domains for devices that have their own."""

from __future__ import annotations

import time

from pyittbind import _arguments
from pyittbind._attach import _binding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeAlias

    from pyittbind._lib import ClockReading

    # A clock and a timestamp that have been checked. None means now.
    When: TypeAlias = "tuple[ClockDomain | None, int] | None"

# The collector keeps a pointer to the reading of every clock that it has been given.
_registered: list[ClockDomain] = []


class ClockDomain:
    """A device's clock. Pass it as `clock=`, and `timestamp=` counts in its ticks.

    `read` returns the ticks per second and the ticks right now. It is called once here, and again
    by `ClockDomain.reset()`.
    """

    __slots__ = ("_handle", "_latest", "_read", "_shared")

    def __init__(self, read: Callable[[], tuple[int, int]]) -> None:
        self._read = read
        self._handle = 0
        self._shared: ClockReading | None = None
        self._take_reading()

    @staticmethod
    def reset() -> None:
        """Reads every clock in use again, to correct for drift or a change of frequency."""
        for clock in _registered:
            clock._take_reading()
        if _binding.attached:
            _binding.itt.clock_domain_reset()

    def _take_reading(self) -> None:
        frequency, ticks = self._read()
        now = time.monotonic_ns()
        frequency = _arguments.unsigned(frequency, "a clock's frequency")
        if frequency == 0:
            raise ValueError("a clock's frequency must not be 0")
        self._latest = (frequency, _arguments.unsigned(ticks, "a clock's ticks"), now)
        if self._shared is not None:
            self._shared.frequency, self._shared.ticks, self._shared.monotonic_ns = self._latest

    def _register(self) -> int:
        with _binding.lock():
            if self._shared is None:
                self._shared = _binding.lib.ClockReading(*self._latest)
                _registered.append(self)
                self._handle = _binding.shim.pyittbind_clock_create(self._shared) or 0
        return self._handle

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {"_read": self._read, "_latest": self._latest}

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # A copy gets a handle of its own. One from another process would be a stray pointer.
        self._read, self._latest = state[1]["_read"], state[1]["_latest"]
        self._handle, self._shared = 0, None


def timestamp() -> int:
    """Now, for `timestamp=`. It is `time.monotonic_ns()`, except under another's collector."""
    now: int = _binding.itt.get_timestamp() if _binding.attached and not _binding.own else 0
    return now or time.monotonic_ns()


def checked(timestamp: object, clock: object) -> When:
    if clock is not None and not isinstance(clock, ClockDomain):
        raise _arguments.wrong_type("clock", "a ClockDomain", clock)
    if timestamp is None:
        return None
    ticks = _arguments.unsigned(timestamp, "timestamp")
    return (clock, ticks) if ticks or clock else None


def native(when: When) -> tuple[int, int]:
    """The clock's handle and the timestamp, as an `_ex` call takes them."""
    if when is None:
        return 0, 0
    clock, ticks = when
    return clock._register() if clock else 0, ticks


def call_at(entry_point: str, handle: int, when: When, *arguments: object) -> None:
    """Calls an entry point's `_ex` form if there is a timestamp, and otherwise its plain form.

    The plain form is preferred because VTune may ignore the other.
    """
    if when is not None:
        timed = getattr(_binding.itt, f"{entry_point}_ex")
        if timed is not _binding.lib.absent:
            timed(handle, *native(when), *arguments)
            return
    getattr(_binding.itt, entry_point)(handle, *arguments)
