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

    @property
    def thins(self) -> bool:
        """Whether it may keep some of a domain's tasks and leave out others of the same time."""
        return bool(self.names or self.min_duration_ns)

    def keeps(self, domain: str, name: str | None = None) -> bool:
        domains, names = self._patterns
        return all(one.match(domain) for one in domains) and (
            name is None or all(one.match(name) for one in names)
        )

    def keeps_cut(self, name: str) -> bool:
        return all(name in wanted for wanted in self._cut_sets)

    @functools.cached_property
    def _patterns(self) -> tuple[list["_Patterns"], list["_Patterns"]]:
        return list(map(_Patterns, self.domains)), list(map(_Patterns, self.names))

    @functools.cached_property
    def _cut_sets(self) -> list[frozenset[str]]:
        return list(map(frozenset, self.cuts))

    def windows(self, cuts: dict[int, str]) -> list[Window]:
        """Returns the selected stretches of time, for a process that has these cuts."""
        if not self.cuts:
            return [self.window]
        windows: list[Window] = []
        for name, start, end in parts(cuts, self.window):
            if self.keeps_cut(name):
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


class _Patterns:
    """Matches a text against any number of plain names at once, and then against the others."""

    def __init__(self, patterns: tuple[str, ...]) -> None:
        # This has all of them: as a pattern, a name such as "a[0]" would not match itself.
        self._names = frozenset(patterns)
        globs = [fnmatch.translate(one) for one in patterns if not set(one).isdisjoint("*?[")]
        self._globs = re.compile("|".join(globs)) if globs else None

    def match(self, text: str) -> bool:
        return text in self._names or bool(self._globs and self._globs.match(text))
