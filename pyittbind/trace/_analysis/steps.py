"""Splits the time of PyTorch's steps into their phases."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from pyittbind.trace._analysis.argument_values import whole_numbers
from pyittbind.trace._kinds.arguments import joined
from pyittbind.trace._kinds.base import FormatCell, Row, Section
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, translated
from pyittbind.trace._read.scan import Batch
from pyittbind.trace._read.selection import Window

STEP_DOMAIN = "torch.step"

_PHASES = ("data", "forward", "backward", "optimizer")
_ONLY_IN_TRAINING = ("backward", "optimizer")
# A task's part is a position in this list.
_PARTS = (*_PHASES, "step")
_STEP = _PARTS.index("step")
_TASK = np.dtype([(name, "i8") for name in ("start", "end", "part", "number", "trains")])
# A step ends when its loader runs out. Saving a checkpoint and restarting the loader then lie
# between two steps. Shorter gaps than this are only the loop's own turning.
_LEAST_GAP_NS = 1_000_000
_PHASES_SHOWN = {
    "training": (*_PHASES, "other"),
    "inference": ("data", "forward", "other"),
    "between": ("other",),
}


class Steps(Section):
    key, title = "steps", "Steps"
    columns: ClassVar[Mapping[str, str]] = {
        "name": "Name",
        "steps": "Count",
        "total_ns": "Total",
        "mean_ns": "Per step",
        "share": "Share",
    }
    is_always_whole = True

    def __init__(self) -> None:
        self._site_parts: dict[int, int] = {}
        # A task is read when it ends, so a thread's phases wait here for their step.
        self._waiting: dict[int, list[Array]] = defaultdict(list)
        self._latest_step: dict[int, Array] = defaultdict(lambda: np.empty(0, _TASK))
        # For each kind of step, the time in each of _PARTS and then the number of steps.
        self._totals = {kind: np.zeros(len(_PARTS) + 1, object) for kind in _PHASES_SHOWN}

    def add(self, batch: Batch) -> None:
        for number, name in batch.new_sites_in(STEP_DOMAIN):
            if name in _PARTS:
                self._site_parts[number] = _PARTS.index(name)
        if not self._site_parts or batch.scan.is_thinned:
            return
        tasks = batch.tasks.compress(np.isin(batch.tasks["site"], list(self._site_parts)))
        for tid in np.unique(tasks["tid"]).tolist():
            self._add_thread(batch, tid, tasks.compress(tasks["tid"] == tid))

    def end_scan(self) -> None:
        self._waiting, self._latest_step = {}, {}

    def merge(self, later: "Steps") -> None:
        for kind, totals in later._totals.items():
            self._totals[kind] += totals

    def rows(self) -> list[Row]:
        rows = []
        for kind, (*phases, whole, count) in self._totals.items():
            times = dict(zip(_PHASES, phases, strict=True)) | {"other": max(whole - sum(phases), 0)}
            rows += [
                {"kind": kind, "phase": phase, "steps": count, "total_ns": time}
                | {"mean_ns": time // count, "share": round(time / max(whole, 1), 4)}
                for phase, time in times.items()
                if count and phase in _PHASES_SHOWN[kind]
            ]
        return rows

    def table_rows(self, rows: list[Row], format_cell: FormatCell) -> list[Row]:
        shown = []
        for kind, (*_, whole, count) in self._totals.items():
            if count:
                times = {"total_ns": whole, "mean_ns": whole // count}
                name = "between steps" if kind == "between" else f"{kind} step"
                shown.append({"name": name, "steps": count} | times)
            shown += [
                row | {"name": f"  {row['phase']}", "steps": None, "share": f"{row['share']:.1%}"}
                for row in rows
                if row["kind"] == kind != "between"
            ]
        return shown

    def _add_thread(self, batch: Batch, tid: int, tasks: Array) -> None:
        rows = np.empty(len(tasks), _TASK)
        rows["start"], rows["end"] = tasks["start"], tasks["start"] + tasks["duration"]
        rows["part"] = translated(tasks["site"], self._site_parts.__getitem__)
        is_step = rows["part"] == _STEP
        if not is_step.any():
            self._waiting[tid].append(rows)
            return
        after = np.flatnonzero(is_step)[-1] + 1
        phases = joined([*self._waiting[tid], rows[:after].compress(~is_step[:after])])
        self._waiting[tid] = [rows[after:]]
        # A step that is cut short would lower the means, and might have lost its backward pass.
        is_whole = tasks["flags"] & (layouts.UNFINISHED | layouts.BEGAN_BEFORE) == 0
        is_whole &= ~np.isin(rows["end"], [end for _, end in batch.scan.windows])
        if len(steps := rows.compress(is_step & is_whole)):
            steps["number"] = whole_numbers(batch, tasks.compress(is_step & is_whole), "step")
            steps = steps.take(np.argsort(steps["start"], kind="stable"))
            steps["trains"] = self._add_steps(steps, phases)
            self._add_gaps(joined([self._latest_step[tid], steps]), batch.scan.windows)
            self._latest_step[tid] = steps[-1:].copy()

    def _add_steps(self, steps: Array, phases: Array) -> Array:
        """Returns which of them are training steps."""
        # Go by the times. A step whose end has a timestamp may be over before tasks nested in it.
        owners = np.searchsorted(steps["start"], phases["start"], "right") - 1
        inside = (owners >= 0) & (phases["start"] < steps["end"][owners])
        owners, phases = owners[inside], phases.compress(inside)
        figures = np.zeros((len(steps), len(_PARTS) + 1), np.int64)
        figures[:, _STEP], figures[:, -1] = steps["end"] - steps["start"], 1
        times = np.minimum(phases["end"], steps["end"][owners]) - phases["start"]
        np.add.at(figures, (owners, phases["part"]), times)
        trains = np.zeros(len(steps), bool)
        trains[owners[np.isin(phases["part"], list(map(_PARTS.index, _ONLY_IN_TRAINING)))]] = True
        for kind, chosen in (("training", trains), ("inference", ~trains)):
            self._totals[kind] += figures[chosen].astype(object).sum(axis=0)
        return trains

    def _add_gaps(self, steps: Array, windows: Sequence[Window]) -> None:
        """Counts no time that was not recorded or selected, nor a server's wait for a request."""
        earlier, later = steps[:-1], steps[1:]
        gaps = later["start"] - earlier["end"]
        is_counted = (later["number"] == earlier["number"] + 1) & (gaps >= _LEAST_GAP_NS)
        is_counted &= (
            np.diff(np.searchsorted([end for _, end in windows], steps["start"], "right")) == 0
        )
        gaps = gaps[is_counted & (earlier["trains"] + later["trains"] > 0)].tolist()
        self._totals["between"][_STEP:] += sum(gaps), len(gaps)
