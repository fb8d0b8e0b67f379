"""Finds a process's steps, and the time between its start-up and its shutdown."""

import collections
import re

import numpy as np

from pyittbind.trace._analysis.argument_values import whole_numbers
from pyittbind.trace._analysis.steps import STEP_DOMAIN
from pyittbind.trace._answers.task_facts import SiteLabels, sums_by_thread
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Column, translated
from pyittbind.trace._read.intervals import covering, interval_type, intervals
from pyittbind.trace._read.scan import Batch, Site

# The labels of sites. Those up to _AUTOMATIC are no sign that the program has begun its work.
_AUTOMATIC, _OTHER, _STEP, _DATA, _BACKWARD = range(5)
_PHASES = {"step": _STEP, "data": _DATA, "backward": _BACKWARD}
_PROFILER_STEP = re.compile(r"ProfilerStep#(\d{1,9})")
_FIRST_BATCH, _NEVER_CAME = 1, 2
# A task's `number` is its step's, or for `data` one of those two or 0. With `is_torchs`,
# PyTorch has recorded it, and not the program or our hooks.
_PHASE = interval_type("tid", "label", "number", "is_found", "is_torchs")
# Fewer steps, or tasks of one name, are no loop.
_FEWEST_ROUNDS = 3


def is_step(site: Site) -> bool:
    is_profilers = site.domain == "user_annotation" and _PROFILER_STEP.fullmatch(site.name)
    return site.name == "step" or bool(is_profilers)


def _is_next_batch(site: Site) -> bool:
    return site.name.startswith("enumerate(DataLoader)#")


def _label(site: Site) -> int:
    if site.domain.startswith("python.") or site.domain == "IntelSEAPI":
        return _AUTOMATIC
    if _is_next_batch(site):
        return _DATA
    return _STEP if is_step(site) else _PHASES.get(site.name, _OTHER)


def _waits_to_judge(data: Array, steps: Array) -> Array:
    """A loader's first batch waits for its workers to start. One that never came is a hang."""
    if not data["is_torchs"].all():
        data = data.compress(data["is_torchs"] == 0)
        # It is a fault, though, if the loop starts its loader anew for most batches.
        is_restarting = 2 * (data["number"] == _FIRST_BATCH).sum() > len(data)
        return data.compress(data["number"] <= is_restarting * _FIRST_BATCH)
    # PyTorch marks no first batch. But its step has one call more, in which the loader ran out.
    owners = covering(steps, data["start"])
    calls = np.bincount(owners, minlength=len(steps))
    return data.compress((calls[owners] <= np.median(calls)) & (data["number"] == 0))


class Pace:
    """Steps are those that PyTorch's hooks found, or else the program's tasks named `step`."""

    def __init__(self) -> None:
        self._labels = SiteLabels(_label)
        self._parts = [np.empty(0, _PHASE)]
        # For each site: how many tasks it has had, the first start, and the last end.
        self._counts, self._firsts = Column(), Column(layouts.NEVER_ENDS)
        self._lasts = Column(-layouts.TIME_LIMIT)
        # For each thread, the sum of its tasks' durations.
        self.annotated_ns: collections.Counter[int] = collections.Counter()
        self.steps = self.data = self._backward = self._parts[0]
        # This is -1 unless the steps are torch.profiler's.
        self.first_profiled_step = -1

    def add(self, batch: Batch) -> None:
        labels, tasks = self._labels.add(batch), batch.tasks
        for column in (self._counts, self._firsts, self._lasts):
            column.grow_to(len(self._labels.values))
        sites = tasks["site"].astype(np.int64)
        np.add.at(self._counts.values, sites, 1)
        np.minimum.at(self._firsts.values, sites, tasks["start"])
        np.maximum.at(self._lasts.values, sites, tasks["start"] + tasks["duration"])
        is_own = labels != _AUTOMATIC
        self.annotated_ns.update(sums_by_thread(tasks["tid"][is_own], tasks["duration"][is_own]))
        if (labels >= _STEP).any():
            self._add_phases(batch, tasks.compress(labels >= _STEP), labels[labels >= _STEP])

    def _add_phases(self, batch: Batch, tasks: Array, labels: Array) -> None:
        sites = batch.scan.sites

        def number_in_name(site: int) -> int:
            found = _PROFILER_STEP.fullmatch(sites[site].name)
            return int(found[1]) if found else -1

        in_name = translated(tasks["site"], number_in_name)
        numbers = np.maximum(whole_numbers(batch, tasks, "step"), in_name)
        is_open = tasks["flags"] & layouts.UNFINISHED != 0
        is_first = whole_numbers(batch, tasks, "first") == 1
        oddities = np.where(is_open, _NEVER_CAME, is_first * _FIRST_BATCH)
        numbers = np.where(labels == _DATA, oddities, numbers)
        is_found = translated(tasks["site"], lambda site: sites[site].domain == STEP_DOMAIN)
        is_next_batch = translated(tasks["site"], lambda site: _is_next_batch(sites[site])) != 0
        self._parts.append(
            intervals(
                _PHASE,
                tasks,
                label=labels,
                number=numbers,
                is_found=is_found,
                is_torchs=(in_name >= 0) | is_next_batch,
            )
        )

    def end_scan(self) -> None:
        rows = np.concatenate(self._parts)
        self._parts = []
        rows = rows.take(np.argsort(rows["start"], kind="stable"))
        steps = rows.compress(rows["label"] == _STEP)
        if not len(steps):
            return
        steps = steps.compress(steps["is_found"] == steps["is_found"].max())
        tids, counts = np.unique(steps["tid"], return_counts=True)
        steps = steps.compress(steps["tid"] == tids[counts.argmax()])
        if (steps["number"] < 0).any():
            steps["number"] = np.arange(len(steps))
        rows = rows.compress(
            (rows["is_found"] == steps["is_found"][0]) & (rows["tid"] == steps["tid"][0])
        )
        rows = rows.compress(covering(steps, rows["start"]) >= 0)
        self.steps = steps
        if steps["is_torchs"].all():
            self.first_profiled_step = int(steps["number"][0])
        data, self._backward = (rows[rows["label"] == one] for one in (_DATA, _BACKWARD))
        self.data = _waits_to_judge(data, steps)

    @property
    def has_loop(self) -> bool:
        return len(self.steps) >= _FEWEST_ROUNDS

    def steady(self) -> tuple[int, int] | None:
        """Returns the time from the end of the warm-up to that of the work, if tasks show it."""
        if self.has_loop:
            # Lightning validates first, so the step that warms training up may be a later one.
            learning = covering(self.steps, self._backward["start"][:1])
            first = min(int(learning.sum()), len(self.steps) - _FEWEST_ROUNDS + 1)
            return int(self.steps["end"][first]), int(self.steps["end"].max())
        repeats = (self._counts.values >= _FEWEST_ROUNDS) & (self._labels.values != _AUTOMATIC)
        if not repeats.any():
            return None
        return int(self._firsts.values[repeats].min()), int(self._lasts.values[repeats].max())

    def step_at(self, times: Array) -> Array:
        """Returns the number of the step that began last by each time, or -1."""
        begun = np.searchsorted(self.steps["start"], times, "right")
        numbers: Array = np.append(-1, self.steps["number"])[begun]
        return numbers

    def backward_pass_at(self, times: Array) -> Array:
        """Returns a number for the backward pass that holds each time, or -1."""
        return covering(self._backward, times)
