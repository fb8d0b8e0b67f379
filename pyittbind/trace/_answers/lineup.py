"""Lines each group's collectives up across its ranks.

A collective that everyone must reach ends at the same moment on every rank. So the time from the
end of one to the end of the next, a *round*, is equally long on each, and the rank that waited
least in it came last. That compares only durations, and never two hosts' clocks.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from pyittbind.trace._analysis.argument_values import argument, whole_numbers
from pyittbind.trace._analysis.collectives import CollectiveSites, Origin, Pattern
from pyittbind.trace._answers.pace import Pace
from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Numbering
from pyittbind.trace._read.intervals import Covered, interval_type, intervals
from pyittbind.trace._read.scan import Batch

# One rank's round. It began at `start`, and the rank arrived at `end`. Of its `length`, the rank
# spent `wait` in collectives and `queued` waiting for a processor. Collectives of one `volley` are
# launched one after another with no wait between, as DDP's are; -1 is none.
ROUND = interval_type("wait", "length", "queued", "process", "step", "volley", "is_steady")
# Of each round, only the ranks that arrived last are kept. A host has at most 16 ranks as a rule.
_KEPT = 17
# This many of each rank's last collectives are kept, to find where a hang began.
_TAIL = 64
# Two hosts' clocks drift apart too slowly to matter within this many launches.
_SAME_OFFSET = 256
_FEWEST_REPEATS = 3

_CALL = interval_type(
    "tid", "known", "group", "number", "size", "queued", "is_open", "is_launch", "has_failed"
)
# The arguments that may name a collective's group, and its size. Our own come first.
_GROUP_KEYS = {Origin.KERNEL: "Process Group Name", Origin.NCCL_RANGE: "NCCL communicator ID"}
_SIZE_KEYS = {Origin.KERNEL: "Group size"}
_LAUNCHES = (Origin.NCCL_RANGE, Origin.NCCL_OPERATOR)
_BY_NAME = (Origin.GLOO, Origin.KERNEL, *_LAUNCHES)


class GroupKey(NamedTuple):
    origin: Origin
    name: str
    # torch.profiler writes a file for each cycle of its schedule. This is the cycle's first step.
    cycle: int


class Call(NamedTuple):
    name: str
    number: int
    start: int
    end: int
    step: int
    is_open: bool
    is_launch: bool
    has_failed: bool


class Group:
    """What the ranks of one group have recorded. Those of further ranks can be merged into it."""

    def __init__(self, process: int, size: int, tail: list[Call]) -> None:
        self.size = size  # It is -1 if no argument gives it.
        self.tails = {process: tail}
        # Whether each rank's calls have the numbers that they have on the others.
        self.is_numbered = True
        self.is_launch = False
        # The rounds that every rank has finished: their numbers, names, and a row of ROUND each.
        self.numbers, self.names = np.empty(0, np.int64), np.empty(0, object)
        self.rounds = np.empty((0, 1), ROUND)
        self.mismatches = 0
        # With only launches to go by: the first rank's arrivals.
        self.reference = np.empty(0, np.int64)

    def merge(self, later: "Group") -> None:
        self.tails |= later.tails
        self.size = max(self.size, later.size)
        self.is_numbered &= later.is_numbered
        _, ours, theirs = np.intersect1d(self.numbers, later.numbers, True, True)
        agrees = (self.names[ours] == later.names[theirs]) & (self.is_launch == later.is_launch)
        self.mismatches = max(self.mismatches + int((~agrees).sum()), later.mismatches)
        ours, theirs = ours[agrees], theirs[agrees]
        added = later.rounds[theirs]
        self.numbers, self.names = self.numbers[ours], self.names[ours]
        if self.is_launch and len(ours):
            self.reference = self.reference[ours]
            offsets = _usual(later.reference[theirs] - self.reference)[:, None]
            added["wait"] += offsets
            added["length"] += offsets
        rounds = np.concatenate([self.rounds[ours], added], axis=1)
        order = np.argsort(rounds["wait"], axis=1, kind="stable")[:, :_KEPT]
        self.rounds = np.take_along_axis(rounds, order, axis=1)


def _usual(differences: Array) -> Array:
    parts = np.array_split(differences, -(-len(differences) // _SAME_OFFSET))
    return np.concatenate([np.full(len(part), np.sort(part)[len(part) // 2]) for part in parts])


def merge_groups(groups: dict[GroupKey, Group], later: dict[GroupKey, Group]) -> None:
    for key, group in later.items():
        if groups.setdefault(key, group) is not group:
            groups[key].merge(group)


class Collectives:
    """Gathers the collectives of one recording."""

    def __init__(self) -> None:
        self._sites = CollectiveSites()
        self._groups: Numbering[tuple[Origin, str]] = Numbering()
        self._parts: list[Array] = []

    def add(self, batch: Batch) -> None:
        positions = self._sites.find(batch)
        if positions is None or not (positions >= 0).any():
            return
        tasks, positions = batch.tasks.compress(positions >= 0), positions[positions >= 0]
        origins = np.array([one.origin for one in self._sites.known])[positions]
        for origin in map(Origin, np.unique(origins).tolist()):
            self._add(
                batch, origin, tasks.compress(origins == origin), positions[origins == origin]
            )

    def _add(self, batch: Batch, origin: Origin, tasks: Array, positions: Array) -> None:
        def group(name: Any) -> int:
            return self._groups((origin, "" if name is None else str(name)))

        is_launch = origin in _LAUNCHES or whole_numbers(batch, tasks, "only_launch") > 0
        rows = intervals(
            _CALL,
            tasks,
            known=positions,
            group=argument(batch, tasks, _GROUP_KEYS.get(origin, "group"), group),
            number=whole_numbers(batch, tasks, "number"),
            size=whole_numbers(batch, tasks, _SIZE_KEYS.get(origin, "ranks")),
            queued=whole_numbers(batch, tasks, "queued_ns"),
            is_open=tasks["flags"] & layouts.UNFINISHED != 0,
            is_launch=is_launch,
            has_failed=argument(batch, tasks, "exception", bool),
        )
        self._parts.append(rows)

    def groups(self, process: int, pace: Pace, is_whole: bool) -> Iterator[tuple[GroupKey, Group]]:
        """Unless the recording `is_whole`, counting its calls does not give their numbers."""
        if not self._parts:
            return
        calls = np.concatenate(self._parts)
        calls = calls.take(np.argsort(calls["start"], kind="stable"))
        names = np.array([one.name for one in self._sites.known], object)
        patterns = np.array([one.pattern for one in self._sites.known])
        origins = {origin for origin, _ in self._groups.keys}
        for number, key in enumerate(self._groups.keys):
            own = calls.compress(
                (calls["group"] == number) & (patterns[calls["known"]] != Pattern.PAIR)
            )
            if not len(own) or _is_repeat(key[0], origins):
                continue
            is_counted = bool((own["number"] < 0).any() or (np.diff(own["number"]) <= 0).any())
            if is_counted:
                own["number"] = np.arange(len(own))
            group = Group(process, int(own["size"].max()), _tail(own, names, pace))
            group.is_numbered = is_whole or not is_counted
            group.is_launch = 2 * int(own["is_launch"].sum()) > len(own)
            is_end = (patterns[own["known"]] == Pattern.EVERYONE) & (own["is_open"] == 0)
            ends = own.compress(is_end & (own["is_launch"] == group.is_launch))
            # The kernels show what their launches only hint at.
            if len(ends) > 1 and not (group.is_launch and Origin.KERNEL in origins):
                waits = calls.compress(np.isin(calls["tid"], np.unique(own["tid"])))
                _add_rounds(group, key[0], ends, names[ends["known"]], Covered(waits), pace)
            yield GroupKey(*key, pace.first_profiled_step), group


def _is_repeat(origin: Origin, origins: set[Origin]) -> bool:
    """Whether a better source has the same collectives."""
    if origin == Origin.NCCL_OPERATOR and Origin.NCCL_RANGE in origins:
        return True
    return origin in (Origin.GLOO, *_LAUNCHES) and Origin.HOOK in origins


def _tail(calls: Array, names: Array, pace: Pace) -> list[Call]:
    last = calls[-_TAIL:]
    fields = (
        *(names[last["known"]], last["number"], last["start"], last["end"]),
        pace.step_at(last["start"]),
        *(last[flag] != 0 for flag in ("is_open", "is_launch", "has_failed")),
    )
    return list(map(Call, *(field.tolist() for field in fields)))


def _add_rounds(
    group: Group, origin: Origin, calls: Array, names: Array, waits: Covered, pace: Pace
) -> None:
    """The first call ends no round, since the ranks start at different times."""
    rounds, arrivals = np.zeros(len(calls) - 1, ROUND), calls["start"][1:]
    if group.is_launch:
        # A rank that arrives later than usual seems to wait less, once the ranks are merged.
        group.reference = arrivals.copy()
        rounds["start"], rounds["wait"] = calls["start"][:-1], -arrivals
        rounds["length"] = rounds["wait"] + np.diff(calls["start"])
    else:
        ends = np.maximum.accumulate(calls["end"])
        rounds["start"], rounds["length"] = np.minimum(ends[:-1], arrivals), np.diff(ends)
        rounds["wait"] = waits.between(ends[:-1], ends[1:])
    is_measured = (calls["queued"][:-1] >= 0) & (np.diff(calls["tid"]) == 0)
    rounds["queued"] = np.where(is_measured, np.maximum(np.diff(calls["queued"]), 0), -1)
    rounds["end"], rounds["step"] = arrivals, pace.step_at(arrivals)
    [rounds["process"]] = group.tails
    rounds["volley"] = -1
    if origin != Origin.ANNOTATION:
        volleys = rounds["step"] if origin in _BY_NAME else pace.backward_pass_at(arrivals)
        sums = {name for name in set(names) if "allreduce" in name.lower().replace("_", "")}
        rounds["volley"] = np.where([name in sums for name in names[1:]], volleys, -1)
    rounds["is_steady"] = _are_steady(calls, pace)[1:]
    group.numbers, group.names = calls["number"][1:].copy(), names[1:]
    group.rounds = rounds[:, None]


def _are_steady(calls: Array, pace: Pace) -> Array:
    """Leaves out start-up and shutdown. With no steps, those lie around the calls that repeat."""
    window = pace.steady() if pace.has_loop else None
    if window is None:
        repeats = calls["start"][np.bincount(calls["known"])[calls["known"]] >= _FEWEST_REPEATS]
        window = (repeats[0] + 1, repeats[-1] + 1) if len(repeats) else (0, 0)
    is_steady: Array = (window[0] <= calls["start"]) & (calls["start"] < window[1])
    return is_steady
