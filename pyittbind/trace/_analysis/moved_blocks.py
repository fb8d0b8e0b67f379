"""Pairs the unnamed blocks of two versions of a program, although their lines have moved.

Such a block is named `function (file:line)`. An edit usually keeps the order of a function's
blocks, so this aligns the two lists of them, as a text diff aligns lines.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import median
from typing import NamedTuple

from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.scan import Site

# Each task's row in each run of one side.
_Tasks = Mapping[Site, Sequence[Row | None]]

_UNNAMED = re.compile(r"(\w+|<\w+>) \((.+):([0-9]{1,9})\)")
# Aligning two lists takes time for each possible pair.
_MOST_BLOCKS = 500

# An alignment gets this score for each pair. No single pair can lose all of it, so a block that is
# alone in its function is paired however much it has changed.
_PAIR = 4.0
# What a pair loses if its blocks are called a different number of times, and at most if their calls
# take different times. The latter is small, since a change of time is what `diff` looks for.
_OTHER_COUNT, _OTHER_TIME = 1.75, 0.75
# What two neighbouring pairs lose if they moved by different distances, although no block came or
# went between them, and what they gain if they moved by the same.
_OTHER_SHIFT, _SAME_SHIFT = 1.0, 0.1


class _Block(NamedTuple):
    line: int
    site: Site
    # How often it is called in a typical run, and how long a call takes.
    calls: float
    time_ns: float


class _Alignment(NamedTuple):
    """The last pair of an alignment, and what comes before it."""

    score: float
    pair: tuple[_Block, _Block] | None = None
    earlier: "_Alignment | None" = None


def pair_moved(before: _Tasks, after: _Tasks) -> tuple[dict[Site, Site | None], list[str]]:
    """Returns the later site of each block that may have moved, and notes that say how they did.

    The site is None for a block that was removed. Another block may be on its line now.
    """
    successors: dict[Site, Site | None] = {}
    notes = []
    later = _by_function(after)
    for function, old in _by_function(before).items():
        new = later.get(function, [])
        if not new or [block.line for block in old] == [block.line for block in new]:
            continue
        place = f"{function[2]} ({function[3]})"
        if len(old) * len(new) > _MOST_BLOCKS**2:
            notes.append(f"warning: {place} has too many blocks to follow, so they pair by line")
            continue
        pairs = _aligned(old, new)
        successors |= dict.fromkeys(block.site for block in old)
        successors |= {first.site: second.site for first, second in pairs}
        notes.append(_note(place, old, new, pairs))
    return successors, notes


def _by_function(tasks: _Tasks) -> dict[tuple[str, ...], list[_Block]]:
    functions: dict[tuple[str, ...], list[_Block]] = defaultdict(list)
    for site, rows in tasks.items():
        if found := _UNNAMED.fullmatch(site.name):
            function, file, line = found.groups()
            calls = median(row["count"] + row["unfinished"] for row in rows if row)
            time = median(row["median_ns"] for row in rows if row)
            block = _Block(int(line), site, calls, time)
            functions[site.kind, site.domain, function, file].append(block)
    return {function: sorted(blocks) for function, blocks in functions.items()}


def _aligned(old: list[_Block], new: list[_Block]) -> list[tuple[_Block, _Block]]:
    nothing = _Alignment(0)
    # For the positions of two blocks: the best alignment that ends with them as a pair, and the
    # best one that uses no later block.
    ending: dict[tuple[int, int], _Alignment] = {}
    best: dict[tuple[int, int], _Alignment] = defaultdict(lambda: nothing)
    for (i, first), (j, second) in itertools.product(enumerate(old), enumerate(new)):
        starts = [(one.score, one) for one in (best[i - 2, j - 1], best[i - 1, j - 2])]
        if neighbour := ending.get((i - 1, j - 1)):
            is_same = first.line - old[i - 1].line == second.line - new[j - 1].line
            starts.append(
                (neighbour.score + (_SAME_SHIFT if is_same else -_OTHER_SHIFT), neighbour)
            )
        score, earlier = max(starts, key=lambda start: start[0])
        ending[i, j] = _Alignment(score + _likeness(first, second), (first, second), earlier)
        best[i, j] = max(best[i - 1, j], best[i, j - 1], ending[i, j], key=lambda one: one.score)
    pairs = []
    last: _Alignment | None = best[len(old) - 1, len(new) - 1]
    while last and last.pair:
        pairs.append(last.pair)
        last = last.earlier
    return pairs[::-1]


def _likeness(first: _Block, second: _Block) -> float:
    doublings = abs(math.log2((1 + second.time_ns) / (1 + first.time_ns)))
    score = _PAIR - _OTHER_TIME * doublings / (1 + doublings)
    return score - _OTHER_COUNT * (first.calls != second.calls)


def _note(
    function: str, old: list[_Block], new: list[_Block], pairs: list[tuple[_Block, _Block]]
) -> str:
    parts = [f"line {first.line} with {second.line}" for first, second in pairs]
    if len(old) == len(new) == len(pairs):
        return f"unnamed blocks in {function} have moved; paired in order: {', '.join(parts)}"
    return (
        f"warning: unnamed blocks in {function} came or went, so their pairing is a guess: "
        f"{', '.join(parts)}; name the blocks to be sure"
    )
