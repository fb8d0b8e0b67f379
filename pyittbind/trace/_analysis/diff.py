"""Compares the runs before a change with those after it, task by task, and decides what fails."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, get_args

import numpy as np

from pyittbind.trace._analysis import noise
from pyittbind.trace._analysis.layers import LAYER_DOMAIN
from pyittbind.trace._analysis.report import Report
from pyittbind.trace._analysis.runs import History, finished, histories, took_turns
from pyittbind.trace._analysis.task_rows import figure_of
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._kinds.sample import WATCHER_DOMAINS
from pyittbind.trace._read.stacks import FUNCTION_DOMAIN

Metric = Literal["total", "self", "count", "mean", "median", "p99", "max"]
Presence = Literal["new", "gone"]

# The options that record so many tasks that they change the times of the others.
_OPTIONS = {LAYER_DOMAIN: "--torch", FUNCTION_DOMAIN: "--functions"}
_TASKS_NAMED = 3


class Rules(NamedTuple):
    metric: Metric
    # A percentage.
    threshold: float | None
    min_change_ns: int
    fail_on: frozenset[str]

    @classmethod
    def checked(
        cls, metric: Metric, threshold: float | None, min_change: float, fail_on: Iterable[str]
    ) -> "Rules":
        """`min_change` is in seconds."""
        verdicts = frozenset([fail_on] if isinstance(fail_on, str) else fail_on)
        if metric not in get_args(Metric):
            raise ValueError(f"metric must be one of {', '.join(get_args(Metric))}, not {metric!r}")
        if unknown := verdicts.difference(get_args(Presence)):
            raise ValueError(f"fail_on takes new and gone, not {min(unknown)!r}")
        for name, value in (("threshold", threshold or 0), ("min_change", min_change)):
            if not 0 <= value < math.inf:
                raise ValueError(f"{name} must be finite and not negative, not {value}")
        return cls(metric, threshold, 0 if metric == "count" else round(min_change * 1e9), verdicts)

    @property
    def is_gate(self) -> bool:
        return self.threshold is not None or bool(self.fail_on)


class Comparison:
    """`rows` has the failures first, and then the largest changes."""

    def __init__(self, before: Sequence[Report], after: Sequence[Report], rules: Rules) -> None:
        self._rules = rules
        tasks, self.warnings = histories(before, after)
        pairs = [(task, _row(task, rules)) for task in tasks]
        if len(before) + len(after) > 2:
            self._judge_noise(pairs, len(before), took_turns(before, after))
        if any(row["count_before"] and row["count_after"] for _, row in pairs):
            self._warn_of_few_runs(before, after)
            self._warn_of_other_options(tasks)
        failing = {"regressed", "unfinished", *rules.fail_on} if rules.is_gate else set()
        for _, row in pairs:
            row["regressed"] = row["verdict"] in failing
        self.rows = sorted(
            (r for _, r in pairs if r["count_before"] or r["count_after"] or r["regressed"]),
            key=lambda row: (not row["regressed"], -abs(row["change"] or 0)),
        )

    def failures(self) -> list[str]:
        """Says why the gate fails."""
        metric, threshold = self._rules.metric, self._rules.threshold
        counts = Counter(row["verdict"] for row in self.rows if row["regressed"])
        wordings = {
            "regressed": f"tasks whose {metric} grew by more than {threshold or 0:g}%",
            "unfinished": "tasks that used to finish and no longer do",
            "new": "new tasks",
            "gone": "tasks that are gone",
        }
        lines = [f"{words}: {counts[key]}" for key, words in wordings.items() if counts[key]]
        is_checked = any(
            row["count_before"] and row["count_after"] and row["verdict"] != "irregular"
            for row in self.rows
        )
        if threshold is not None and not is_checked:
            lines.append(
                "the traces have no finished task in common, so the threshold checks nothing"
            )
        return lines

    def _judge_noise(self, pairs: list[tuple[History, Row]], runs_before: int, turns: bool) -> None:
        rules, judged, irregular = self._rules, [], []
        for task, row in pairs:
            if not (row["count_before"] and row["count_after"]):
                continue
            if any(2 * len(finished(side)) <= len(side) for side in (task.before, task.after)):
                if row["verdict"] != "unfinished":
                    row["verdict"] = "irregular"
                    irregular += [row] * (row["domain"] not in WATCHER_DOMAINS)
            # A task that is too short to fail would only raise the bar for the others.
            elif max(row["before_max"], row["after_max"]) >= rules.min_change_ns:
                judged.append((task, row))
        if irregular:
            self._warn(f"tasks that finished in too few runs to be judged: {_listed(irregular)}")
        if not judged:
            return

        figures, fastest = np.array([_logarithms(task, rules.metric) for task, _ in judged]).T
        threshold = math.log1p((rules.threshold or 0) / 100)
        excesses, drift = noise.judge(figures, fastest, runs_before, threshold, took_turns=turns)
        for (_, row), excess in zip(judged, excesses.tolist(), strict=True):
            # The noise is given as the growth at which the task would have been just beyond it.
            ratio = max(row["after"], 1) / max(row["before"], 1)
            row["noise_percent"] = round(max(100 * (ratio / math.exp(excess) - 1), 0), 2)
            if row["verdict"] == "regressed" and excess <= 0:
                row["verdict"] = "noise"
        if rules.threshold is None:
            return
        passed = [row for _, row in judged if row["verdict"] != "regressed"]
        if blind := [row for row in passed if row["noise_percent"] >= 100]:
            advice = "more runs" if turns else "more runs, and let the two sides take turns"
            self._warn(f"the noise would hide a doubling of {_listed(blind)}; record {advice}")
        if drift > threshold and any(row["verdict"] == "noise" for row in passed):
            self._warn(
                f"many tasks grew together, and up to {math.expm1(drift):.0%} was put down to the "
                "machine; to tell that from a real change, let the two sides take turns"
            )

    def _warn_of_few_runs(self, before: Sequence[Report], after: Sequence[Report]) -> None:
        splits = noise.split_count(len(before), len(after))
        advice = "give at least 3 runs a side, with --before and --after"
        if splits == 2:
            self.warnings.append(f"one run a side cannot judge noise; {advice}")
        elif splits < noise.ENOUGH_SPLITS:
            self._warn(
                f"{len(before)} and {len(after)} runs cannot judge noise well: unchanged code may "
                f"fail 1 time in {splits}; {advice}"
            )
        if any(run in before for run in after):
            self._warn("the same run is given on both sides, which hides a change")
        for name, runs in (("before", before), ("after", after)):
            if any(run == earlier for number, run in enumerate(runs) for earlier in runs[:number]):
                self._warn(f"the same run is given twice {name} the change, which hides its noise")

    def _warn_of_other_options(self, tasks: Sequence[History]) -> None:
        for domain, option in _OPTIONS.items():
            own = [task for task in tasks if task.site.domain == domain]
            in_before = any(any(task.before) for task in own)
            if in_before != any(any(task.after) for task in own):
                self._warn(
                    f"only the runs {'before' if in_before else 'after'} the change have the tasks "
                    f"of {option}, which add to others' time and take from their self time"
                )

    def _warn(self, message: str) -> None:
        self.warnings.append(f"warning: {message}")


class _Side(NamedTuple):
    """A task's runs on one side. The count and figure are medians of those in which it finished."""

    calls: int
    figure: int | None
    least: int | None
    most: int | None
    unfinished: int


def _side(rows: Sequence[Row | None], key: str) -> _Side:
    if len(rows) == 1 and (row := rows[0]) and row["count"]:
        # This only saves time, which matters with a million names.
        return _Side(row["count"], row[key], row[key], row[key], row["unfinished"])
    unfinished = max(row["unfinished"] if row else 0 for row in rows)
    if not (done := finished(rows)):
        return _Side(0, None, None, None, unfinished)
    counts, figures = (sorted(row[wanted] for row in done) for wanted in ("count", key))
    return _Side(_median(counts), _median(figures), figures[0], figures[-1], unfinished)


def _row(task: History, rules: Rules) -> Row:
    key = figure_of(rules.metric)
    old, new = _side(task.before, key), _side(task.after, key)
    change = (new.figure or 0) - (old.figure or 0)
    verdict = _verdict_on_presence(task)
    if not verdict and old.calls and new.calls and rules.threshold is not None:
        exceeds = 100 * change > rules.threshold * (old.figure or 0)
        verdict = "regressed" if exceeds and change >= rules.min_change_ns else None
    # The time that a hung task did not get to record is no gain.
    is_known = verdict != "unfinished" or change > 0
    percent = round(100 * change / old.figure, 2) if old.figure and new.calls else None
    return {
        "kind": task.site.kind,
        "domain": task.site.domain,
        "name": task.site.name,
        "count_before": old.calls,
        "count_after": new.calls,
        "before": old.figure,
        "after": new.figure,
        "change": change if is_known else None,
        "change_percent": percent if is_known else None,
        "regressed": False,
        "verdict": verdict,
        "noise_percent": None,
        "before_min": old.least,
        "before_max": old.most,
        "after_min": new.least,
        "after_max": new.most,
        "unfinished_before": old.unfinished,
        "unfinished_after": new.unfinished,
        "name_before": task.name_before,
    }


def _verdict_on_presence(task: History) -> str | None:
    # The watchers' tasks come and go by chance, and a process may end in the middle of one.
    is_watched = task.site.domain in WATCHER_DOMAINS
    if not is_watched and task.has_stopped_finishing():
        return "unfinished"
    if any(task.before) and any(task.after):
        return None
    verdict, present = ("gone", task.before) if any(task.before) else ("new", task.after)
    return verdict if all(present) and not is_watched else "irregular"


def _median(ordered: list[int]) -> int:
    """It stays an exact integer."""
    middle = len(ordered) // 2
    return (ordered[middle] + ordered[~middle]) // 2


def _logarithms(task: History, metric: Metric) -> list[tuple[float, float]]:
    """Returns, for each run, the task's figure and the same as its fastest call would give it."""
    figure, rows = figure_of(metric), [*task.before, *task.after]
    done = finished(rows)
    # A call's time says nothing of a count, nor of self time if it includes that of children.
    has_fastest = metric != "count" and all(row["min_ns"] for row in done)
    has_fastest &= metric != "self" or all(row["self_ns"] == row["total_ns"] for row in done)
    is_sum = metric in ("total", "self")

    def of(row: Row) -> tuple[float, float]:
        fastest = row["min_ns"] * (row["count"] if is_sum else 1) if has_fastest else row[figure]
        return math.log(max(row[figure], 1)), math.log(max(fastest, 1))

    # A run without the task gets the middle of all runs, which favours neither side.
    middle = sorted(map(of, done))[len(done) // 2]
    return [of(row) if row and row["count"] else middle for row in rows]


def _listed(rows: list[Row]) -> str:
    names = ", ".join(row["name"] for row in rows[:_TASKS_NAMED])
    return names + (f" and {len(rows) - _TASKS_NAMED:,} more" if len(rows) > _TASKS_NAMED else "")
