"""Tells a task's growth from the noise between runs, for all tasks at once.

This is a permutation test of the largest score (Westfall and Young's max-T). If the code is the
same on both sides, any other split of the runs into two sides is as likely as the real one. So a
score that beats the best score of any task in nearly every other split is rare, however many tasks
there are and whatever their distribution. That holds if the sides took turns. If they did not, the
machine may have changed between them, and a margin is added for that.

All figures here are natural logarithms, so that a difference is a ratio.
"""

import functools
import itertools
import math
import random
from typing import NamedTuple

import numpy as np

from pyittbind.trace._read.arrays import Array

# With fewer splits than this, chance alone makes the real one the best more than once in 20.
ENOUGH_SPLITS = 20
_MOST_SPLITS = 300
# The share of splits that may beat a score which counts. It is under 5%, to leave room for error.
_FALSE_ALARMS = 0.04
# Load only ever adds time, so the slowest fifth of each side's runs is left out.
_KEPT = 0.8
# This is added to each spread, since a few runs may agree closely by luck.
_LEAST_SPREAD = 0.05
# From this many tasks on, the typical one shows how fast the machine was in each run.
_ENOUGH_TASKS = 5
# The margin for drift, in standard deviations: if other tasks show the drift, and if too few do.
_DRIFT_SEEN, _DRIFT_UNSEEN = 1.0, 2.0
# Drift explains at most this many times the range of a task's runs within one side. So on a steady
# machine, tasks that all grow together are not excused. Nor are they ever beyond a half.
_MOST_RANGES, _MOST_DRIFT = 3.0, math.log(1.5)
_MOST_ROUNDS = 3
_FIGURES_AT_ONCE = 1 << 18


class Judgement(NamedTuple):
    # For each task, by how much its growth exceeds its noise. It is negative within the noise.
    excess: Array
    # The largest growth that was put down to the machine, because other tasks share it.
    drift: float


def split_count(runs_before: int, runs_after: int) -> int:
    return math.comb(runs_before + runs_after, runs_before)


def judge(
    figures: Array, fastest: Array, runs_before: int, threshold: float, *, took_turns: bool
) -> Judgement:
    """Takes two tables with a row for each run, the earlier side first, and a column for each task.

    `fastest` is what each figure would be if every call had been like the run's fastest. Load
    hardly changes that, so it can confirm a growth that the figure itself leaves in doubt.
    """
    before, after = np.arange(runs_before), np.arange(runs_before, len(figures))
    # Each view is one way of looking at the tasks. The axes are view, run and task.
    views = np.stack([figures, fastest])
    growth, spread = _compared(views, before, after)
    has_peers = figures.shape[1] >= _ENOUGH_TASKS
    drift = np.zeros_like(growth)
    if has_peers and not took_turns:
        shared = np.percentile(growth, 75, axis=1, keepdims=True).clip(0, _MOST_DRIFT)
        unrest = np.maximum(np.ptp(figures[before], axis=0), np.ptp(figures[after], axis=0))
        drift = np.minimum(shared, _MOST_RANGES * unrest)
    excused = float(drift[0].max())
    if has_peers and (relative := _relative(views, before, after)) is not None:
        relative_growth, relative_spread = _compared(relative, before, after)
        views = np.concatenate([views, relative])
        growth = np.concatenate([growth, np.minimum(growth, relative_growth)])
        spread = np.concatenate([spread, relative_spread])
        drift = np.concatenate([drift, drift / 2])
    # More runs lower the bar but do not average drift out, so beyond 5 a side its margin grows.
    deviations = (_DRIFT_SEEN if has_peers else _DRIFT_UNSEEN) * max(len(figures) / 10, 1) ** 0.5
    margin = 0 if took_turns else drift + deviations * spread

    # A task that has really changed scores high in similar splits too, and would hide smaller
    # changes. So the bar is set again without it.
    unchanged = np.ones(figures.shape[1], bool)
    for _ in range(_MOST_ROUNDS):
        noise = _bar(views[:, :, unchanged], runs_before) * (spread + _LEAST_SPREAD) + margin
        remaining = unchanged & (abs(growth) <= noise).all(axis=0)
        if not remaining.any() or (remaining == unchanged).all():
            break
        unchanged = remaining
    # The other views may only confirm a growth that they too show to be beyond the threshold.
    noise[1:] = np.maximum(noise[1:], threshold)
    return Judgement((growth - noise).max(axis=0), excused)


def _relative(views: Array, before: Array, after: Array) -> Array | None:
    """Takes out of each run how slow its typical task was.

    Returns None if most tasks became faster, since one that stayed the same would seem slower.
    """
    slowness = np.median(views - np.median(views, axis=1, keepdims=True), axis=2, keepdims=True)
    growth, spread = _compared(slowness, before, after)
    return None if (growth < -spread - _LEAST_SPREAD).all() else views - slowness


def _compared(views: Array, before: Array, after: Array) -> tuple[Array, Array]:
    """Returns the growth of the mean and the pooled standard deviation, for each view and task.

    `before` and `after` number the runs of one split, or have a row for each of several.
    """
    old, new = (
        np.sort(views[:, runs], axis=-2)[..., : math.ceil(_KEPT * runs.shape[-1]), :]
        for runs in (before, after)
    )
    squares = sum(side.var(axis=-2) * side.shape[-2] for side in (old, new))
    freedom = old.shape[-2] + new.shape[-2] - 2
    return new.mean(axis=-2) - old.mean(axis=-2), np.sqrt(squares / freedom)


@functools.cache
def _splits(runs_before: int, run_count: int) -> Array:
    """Returns a row of runs for each split. Its first `runs_before` make the earlier side."""
    runs = range(run_count)
    if math.comb(run_count, runs_before) <= _MOST_SPLITS:
        chosen = itertools.combinations(runs, runs_before)
        return np.array([[*side, *(run for run in runs if run not in side)] for side in chosen])
    sample = random.Random(0).sample  # The same runs must always get the same verdict.
    return np.array([runs, *(sample(runs, run_count) for _ in range(_MOST_SPLITS - 1))])


def _bar(views: Array, runs_before: int) -> float:
    """Returns the score that the best task exceeds in only a few of the splits."""
    splits = _splits(runs_before, views.shape[1])
    best: list[float] = []
    at_once = max(_FIGURES_AT_ONCE // views.size, 1)
    for first in range(0, len(splits), at_once):
        growth, spread = _compared(
            views, *np.hsplit(splits[first : first + at_once], [runs_before])
        )
        best += (growth / (spread + _LEAST_SPREAD)).max(axis=(0, 2)).tolist()
    bar = sorted(best, reverse=True)[max(int(_FALSE_ALARMS * len(best)), 1)]
    # A score that ties with the bar must not pass it through a rounding error.
    return max(bar, 0) + 1e-9
