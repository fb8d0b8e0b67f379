"""Which part of a trace is wanted."""

import fnmatch
import functools
import re
from dataclasses import dataclass

from pyittbind.trace._layouts import TIME_LIMIT

Window = tuple[int, int]
ALL_TIME: Window = (-TIME_LIMIT - 1, 2 * TIME_LIMIT)
FIRST_CUT = "(start)"


@dataclass(frozen=True)
class Selection:
    """Each tuple in `domains`, `names` and `cuts` is one condition: any of its members."""

    domains: tuple[tuple[str, ...], ...] = ()
    names: tuple[tuple[str, ...], ...] = ()
    cuts: tuple[tuple[str, ...], ...] = ()
    window: Window = ALL_TIME
    min_duration_ns: int = 0

    def keeps(self, domain: str, name: str | None = None) -> bool:
        return _matches(self.domains, domain) and (name is None or _matches(self.names, name))

    def windows(self, cuts: dict[int, str]) -> list[Window]:
        """The stretches of time that are wanted, of a process with these cuts."""
        if not self.cuts:
            return [self.window]
        windows: list[Window] = []
        for name, start, end in parts(cuts, self.window):
            if all(name in wanted for wanted in self.cuts):
                # A task that spans adjoining cuts stays whole.
                joins = windows and windows[-1][1] == start
                windows.append((windows.pop()[0] if joins else start, end))
        return windows


def parts(cuts: dict[int, str], window: Window) -> list[tuple[str, int, int]]:
    """The name, start and end of each part of `window`, given the times at which cuts start."""
    times = sorted(cuts)
    names = [FIRST_CUT, *(cuts[time] for time in times)]
    every = zip(names, [ALL_TIME[0], *times], [*times, ALL_TIME[1]], strict=True)
    clipped = ((name, max(start, window[0]), min(end, window[1])) for name, start, end in every)
    return [(name, start, end) for name, start, end in clipped if start < end]


def _matches(conditions: tuple[tuple[str, ...], ...], text: str) -> bool:
    # A name with brackets in it also matches itself.
    return all(text in patterns or _compiled(patterns).match(text) for patterns in conditions)


@functools.lru_cache
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))
