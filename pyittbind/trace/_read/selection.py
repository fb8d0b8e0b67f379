"""Describes the part of a trace that the user has selected."""

import fnmatch
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass

from pyittbind.trace._read.layouts import TIME_LIMIT

# A start and an end in nanoseconds. The end is not included.
Window = tuple[int, int]
ALL_TIME: Window = (-TIME_LIMIT - 1, 2 * TIME_LIMIT)
FIRST_CUT = "(start)"


@dataclass(frozen=True)
class Selection:
    """The conditions that an event must meet, all of them.

    `domains`, `names` and `cuts` gain one inner tuple with each call of `Trace.select`. An event
    must match at least one member of every such tuple.
    """

    domains: tuple[tuple[str, ...], ...] = ()
    names: tuple[tuple[str, ...], ...] = ()
    cuts: tuple[tuple[str, ...], ...] = ()
    window: Window = ALL_TIME
    min_duration_ns: int = 0

    def keeps(self, domain: str, name: str | None = None) -> bool:
        return _matches(self.domains, domain) and (name is None or _matches(self.names, name))

    def windows(self, cuts: dict[int, str]) -> list[Window]:
        """Returns the selected stretches of time, for a process that has these cuts."""
        if not self.cuts:
            return [self.window]
        windows: list[Window] = []
        for name, start, end in parts(cuts, self.window):
            if all(name in wanted for wanted in self.cuts):
                # Join adjoining windows, so that a task that spans both stays in one piece.
                joins = windows and windows[-1][1] == start
                windows.append((windows.pop()[0] if joins else start, end))
        return windows


def condition(names: str | Iterable[str] | None) -> tuple[tuple[str, ...], ...]:
    """Returns what to add to a field of Selection so that any one of `names` is required."""
    members = (names,) if isinstance(names, str) else tuple(names or ())
    return (members,) if members else ()


def parts(cuts: dict[int, str], window: Window) -> list[tuple[str, int, int]]:
    """Splits `window` at the cuts, and returns the name, start and end of each part."""
    times = sorted(cuts)
    names = [FIRST_CUT, *(cuts[time] for time in times)]
    every = zip(names, [ALL_TIME[0], *times], [*times, ALL_TIME[1]], strict=True)
    clipped = ((name, max(start, window[0]), min(end, window[1])) for name, start, end in every)
    return [(name, start, end) for name, start, end in clipped if start < end]


def _matches(conditions: tuple[tuple[str, ...], ...], text: str) -> bool:
    # Try equality first: as a pattern, a name such as "a[0]" would not match itself.
    return all(text in patterns or _compiled(patterns).match(text) for patterns in conditions)


@functools.lru_cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))
