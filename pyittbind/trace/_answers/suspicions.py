"""Decides whether one process lost enough time to input, collections, the GIL or a blocked loop."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyittbind.trace._answers.findings import LEAST_LOSS, MILLISECOND, SECOND, Kind
from pyittbind.trace._answers.pace import Pace
from pyittbind.trace._answers.sampled import Sampled
from pyittbind.trace._answers.stalls import GC, GIL, LOOP, Stalls
from pyittbind.trace._answers.task_facts import sums_by_thread
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.intervals import Covered, lengths, longest

# Only this many of a suspicion's longest intervals are examined for its cause.
_EXAMINED = 300
# Waits for data count if the long ones take this share of the steps, or if the usual one is
# noticeable and all of them take that share.
_LONG_WAIT, _LONG_WAITS_SHARE = 20 * MILLISECOND, 0.1
_USUAL_WAIT, _ALL_WAITS_SHARE = 4 * MILLISECOND, 0.25
# Collections count if they take this share of the time, or if the long pauses take that share.
_GC_SHARE, _LONG_PAUSE, _LONG_PAUSES_SHARE = 0.05, 100 * MILLISECOND, 0.01
_GIL_SHARE = 0.15
# A busy machine can stop a loop for less. Stretches under _LONG_PAUSE must also take a share.
_LEAST_BLOCK, _SHORT_BLOCKS_SHARE = 40 * MILLISECOND, 0.05


class Suspicion(NamedTuple):
    kind: Kind
    lost: int
    whole: int  # The time that it is a share of.
    occasions: int
    # The longest intervals, with a `tid` each. A wait for the GIL also has a `holder`.
    rows: Array
    steps: list[int]


class Suspector:
    """Leaves out start-up, warm-up, shutdown and imports."""

    def __init__(
        self,
        pace: Pace,
        stalls: Stalls,
        sampled: Sampled,
        extent: tuple[int, int],
        selected: tuple[int, int],
        has_ended: bool,
    ) -> None:
        """The process's events lie in `extent`. A selection or a ring has kept only `selected`."""
        self._pace, self._stalls, self._sampled = pace, stalls, sampled
        self._selected, self._has_ended = selected, has_ended
        start, end = pace.steady() or extent
        # Only steps show that the work is over. Other tasks may cover just its first part.
        self._window = start, end if pace.has_loop else extent[1]
        self._imports = Covered(sampled.imports.rows())
        importing = int(self._imports.between(*(np.array([one]) for one in self._window))[0])
        self.steady_ns = self._window[1] - self._window[0] - importing

    def suspicions(self, main_thread: int) -> Iterator[Suspicion]:
        yield from self._input()
        yield from self._gc()
        yield from self._gil(main_thread)
        for tid in np.unique(self._stalls.rows(LOOP)["tid"]).tolist():
            yield from self._blocked_loop(tid)

    def longest_block(self) -> int:
        """The longest that a loop was blocked by its own work, start-up and shutdown included."""
        others = [self._sampled.imports.rows(), self._stalls.rows(GC), self._stalls.rows(GIL)]
        rows = functools.reduce(_apart_from, others, self._stalls.rows(LOOP))
        return int(lengths(rows).max(initial=0))

    def _steady(self, rows: Array, window: tuple[int, int] | None = None) -> Array:
        rows = rows.copy()
        for edge in ("start", "end"):
            rows[edge] = np.clip(rows[edge], *(window or self._window))
        return rows.compress(2 * self._imports.within(rows) < lengths(rows))

    def _suspicion(self, kind: Kind, lost: int, rows: Array, whole: int = 0) -> Suspicion:
        steps = (
            np.unique(self._pace.step_at(rows["start"]))
            if self._pace.has_loop
            else rows["start"][:0]
        )
        examined = longest(rows, _EXAMINED)
        return Suspicion(
            kind, lost, whole or self.steady_ns, len(rows), examined, steps[steps >= 0].tolist()
        )

    def _input(self) -> Iterator[Suspicion]:
        rows = self._steady(self._pace.data)
        if not self._pace.has_loop or not len(rows):
            return
        times = lengths(rows)
        if np.median(times) < _USUAL_WAIT or times.sum() < _ALL_WAITS_SHARE * self.steady_ns:
            if times.sum(where=times >= _LONG_WAIT) < _LONG_WAITS_SHARE * self.steady_ns:
                return
            rows = rows.compress(times >= _LONG_WAIT)
        if (lost := int(lengths(rows).sum())) >= LEAST_LOSS:
            yield self._suspicion("input", lost, rows)

    def _gc(self) -> Iterator[Suspicion]:
        rows = self._steady(self._stalls.rows(GC))
        times = np.sort(lengths(rows))
        dropped = sum(ns for (watcher, _), ns in self._stalls.dropped_ns.items() if watcher == GC)
        # Any program with many objects has a long collection once in a while.
        repeated = times if times[-1:].sum() >= SECOND else times[:-1]
        pauses = repeated.sum(where=repeated >= _LONG_PAUSE)
        if self._is_much(repeated.sum() + dropped, _GC_SHARE) or self._is_much(
            pauses, _LONG_PAUSES_SHARE
        ):
            yield self._suspicion("gc", int(times.sum()) + dropped, rows)

    def _gil(self, main_thread: int) -> Iterator[Suspicion]:
        rows = self._steady(self._stalls.rows(GIL))
        if not len(rows):
            return
        # A thread whose tasks are much shorter than its waits has waited only as it woke.
        waits = sums_by_thread(rows["tid"], lengths(rows))
        busy = {tid for tid, time in waits.items() if 2 * self._pace.annotated_ns[tid] >= time}
        busy |= self._sampled.threads_held_up(main_thread)
        if not self._sampled.has_any:
            busy.add(main_thread)
        rows = _apart_from(rows.compress(np.isin(rows["tid"], list(busy))), self._stalls.rows(GC))
        dropped = max((self._stalls.dropped_ns[GIL, tid] for tid in busy), default=0)
        if self._is_much(lost := min(Covered(rows).total + dropped, self.steady_ns), _GIL_SHARE):
            yield self._suspicion("gil", lost, rows)

    def _blocked_loop(self, tid: int) -> Iterator[Suspicion]:
        rows = np.sort(self._stalls.rows(LOOP, tid), order="start")
        window = self._pace.steady()
        if window is None:
            # With no tasks to go by, the stretches before and after all idling are not service.
            first, last = self._sampled.polls.get(tid, (rows["end"][0], rows["start"][-1]))
            # Of one that the selection cuts short, nothing shows what lay beyond it.
            is_first = first >= rows["end"][0] and rows["start"][0] > self._selected[0]
            is_last = last <= rows["start"][-1] and rows["end"][-1] < self._selected[1]
            is_last &= self._has_ended
            rows = rows[int(is_first) : len(rows) - int(is_last)]
        rows = self._steady(rows, window if self._has_ended else None)
        others = np.concatenate([self._stalls.rows(GC), self._stalls.rows(GIL, tid)])
        rows = _apart_from(rows.compress(lengths(rows) >= _LEAST_BLOCK), others)
        times = lengths(rows)
        is_long = times.max(initial=0) >= _LONG_PAUSE
        if self._is_much(times.sum(), 0 if is_long else _SHORT_BLOCKS_SHARE):
            yield self._suspicion("blocked_loop", int(times.sum()), rows)

    def _is_much(self, time: int, share: float) -> bool:
        return time >= max(LEAST_LOSS, share * self.steady_ns)


def _apart_from(rows: Array, others: Array) -> Array:
    """Leaves out the stalls that were mostly other stalls, which have findings of their own."""
    return rows.compress(2 * Covered(others).within(rows) < lengths(rows))
