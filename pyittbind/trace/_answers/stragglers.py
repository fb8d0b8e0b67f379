"""Blames the ranks that the others waited for."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pyittbind.trace._answers.evidence import Question, total
from pyittbind.trace._answers.findings import (
    LEAST_LOSS,
    MILLISECOND,
    Finding,
    counted,
    listed,
    numbered,
    plural,
    sentences,
    share,
)
from pyittbind.trace._answers.job import Inquiry, Job
from pyittbind.trace._answers.lineup import Group
from pyittbind.trace._display.tables import duration
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.intervals import interval_type

# A rank that is late now and then counts if it is late by this much, and by this many times the
# usual lateness of a step.
_LEAST_SPIKE, _TIMES_USUAL = 40 * MILLISECOND, 8
# Lateness at most steps counts if it is this much, and this share of a step.
_LEAST_CHRONIC, _CHRONIC_SHARE = 10 * MILLISECOND, 0.15
# Where a busy machine could explain it, it must be one rank's at this share of the steps, or more.
_SAME_RANK_SHARE, _LEAST_UNMEASURED, _UNMEASURED_SHARE = 0.9, 30 * MILLISECOND, 0.4
_LEAST_SHARE_OF_JOB = 0.01
# A rank gets a finding of its own if it caused this share of the loss.
_OWN_FINDING_SHARE = 0.05
_ROUNDS_EXAMINED = 30


class _Delay(NamedTuple):
    """One round in which the others waited."""

    lost: int
    culprits: tuple[int, ...]  # The positions of their recordings, the latest first.
    # The rows of lineup.ROUND of the latest rank, and of the latest that was on time.
    late: np.void
    peer: np.void
    name: str
    number: int
    is_launch: bool


def inquiries(job: Job) -> Iterator[Inquiry]:
    delays = _without_repeats([list(_delays(job, group)) for group in job.lined_up])
    if not delays:
        return
    lost = sum(one.lost for one in delays)
    if lost < max(LEAST_LOSS, _LEAST_SHARE_OF_JOB * job.length(delays[0].culprits[0])):
        return
    by_culprits: dict[frozenset[int], list[_Delay]] = collections.defaultdict(list)
    for one in delays:
        by_culprits[frozenset(job.cast.first_file[process] for process in one.culprits)].append(one)
    rest = []
    for own in by_culprits.values():
        if sum(one.lost for one in own) >= max(_OWN_FINDING_SHARE * lost, LEAST_LOSS / 2):
            yield _blame(job, own)
        else:
            rest += own
    if sum(one.lost for one in rest) >= max(LEAST_LOSS, 2 * _OWN_FINDING_SHARE * lost):
        yield _blame(job, rest)


def _split(waits: Array) -> tuple[Array, Array]:
    """Several ranks may be late together. They are those before the widest gap in the arrivals."""
    rows, gaps = np.arange(len(waits)), np.diff(waits, axis=1)
    counts = gaps.argmax(axis=1) + 1
    counts[2 * gaps.max(axis=1) < waits[rows, counts] - waits[:, 0]] = 1
    return counts, waits[rows, counts] - waits[:, 0]


def _lateness(group: Group, is_one_host: bool) -> tuple[Array, Array, Array]:
    """Returns for each round how many ranks were late, by how much, and if it was their fault."""
    rounds, rows = group.rounds, np.arange(len(group.rounds))
    # A rank that only woke up late has worked no longer than the others. Ranks that share a
    # machine also take processors from each other, which is no one rank's fault.
    work = rounds["length"] - rounds["wait"] - np.maximum(rounds["queued"], 0) * is_one_host
    counts, lateness = _split(rounds["wait"][:, : len(group.tails) // 2 + 1])
    # If most ranks come after a gap, the few before it may just have less to do. So the majority
    # counts as late only if it took longer than it usually does.
    more, later = _split(rounds["wait"])
    is_unusual = 4 * (work[:, 0] - np.percentile(work[:, 0], 75)) >= 3 * later
    is_majority = is_unusual & (later > lateness)
    counts, lateness = np.where(is_majority, more, counts), np.where(is_majority, later, lateness)
    return counts, lateness, 2 * (work[:, 0] - work[rows, counts]) >= lateness


def _delays(job: Job, group: Group) -> Iterator[_Delay]:
    is_one_host = len({job.recordings[one].boot for one in group.tails}) == 1
    counts, lateness, is_own = _lateness(group, is_one_host)
    latest = group.rounds[:, 0]
    steady = np.flatnonzero(latest["is_steady"])
    if not len(steady):
        return
    # DDP's buckets all show the same lateness, which the job loses only once.
    volleys = np.where(latest["volley"] >= 0, latest["volley"], -1 - np.arange(len(latest)))[steady]
    order = np.lexsort((-(lateness * is_own)[steady], volleys))
    kept = np.sort(steady[order[np.unique(volleys[order], return_index=True)[1]]])
    has_steps = (latest["step"][kept] >= 0).all()
    steps = np.unique(latest["step"][kept] if has_steps else kept, return_inverse=True)[1]

    blamed = (lateness * is_own)[kept]
    usual = float(np.median(np.bincount(steps, blamed)))
    noise = float(np.median(np.bincount(steps, lateness[kept])))
    rounds = latest["length"] - latest["wait"] * group.is_launch
    step_ns = rounds[steady].sum() / (steps.max() + 1)
    is_one_rank = (
        np.bincount(latest["process"][kept], blamed).max() >= _SAME_RANK_SHARE * blamed.sum()
    )
    is_measured = (latest["queued"][kept] >= 0).all()
    is_chronic = usual >= max(_LEAST_CHRONIC, _CHRONIC_SHARE * step_ns) and (
        is_one_rank or is_measured or usual >= max(_LEAST_UNMEASURED, _UNMEASURED_SHARE * step_ns)
    )
    least = usual / 4 if is_chronic else max(_LEAST_SPIKE, _TIMES_USUAL * usual, 3 * noise)
    # A rank's lateness within one step is judged as a whole.
    owners = np.unique(steps << 32 | latest["process"][kept], return_inverse=True)[1]
    for at in kept[(np.bincount(owners, blamed)[owners] >= least) & (blamed > 0)].tolist():
        row, count = group.rounds[at], counts[at]
        culprits = tuple(row["process"][:count].tolist())
        call = group.names[at], int(group.numbers[at]), group.is_launch
        yield _Delay(int(lateness[at]), culprits, row[0], row[count], *call)


def _without_repeats(by_group: list[list[_Delay]]) -> list[_Delay]:
    """A rank that kept a small group waiting is also late in the larger one. That is one loss."""
    kept: list[_Delay] = []
    for delays in sorted(by_group, key=lambda some: np.median([_span(one) for one in some] or [0])):
        earlier: dict[int, list[tuple[int, int]]] = collections.defaultdict(list)
        for one in kept:
            earlier[one.culprits[0]].append((int(one.late["end"]), one.lost))
        sums = {key: np.array([(0, 0), *sorted(rows)]).T for key, rows in earlier.items()}
        for ends_and_losses in sums.values():
            np.cumsum(ends_and_losses[1], out=ends_and_losses[1])
        for one in delays:
            lost = one.lost
            if one.culprits[0] in sums:
                ends, losses = sums[one.culprits[0]]
                bounds = one.late["start"], one.late["end"] + one.late["wait"] * (not one.is_launch)
                first, last = np.searchsorted(ends[1:], bounds, "right")
                lost -= int(losses[last] - losses[first])
            if 2 * lost >= one.lost:
                kept.append(one._replace(lost=lost))
    return kept


def _span(delay: _Delay) -> int:
    return int(delay.late["end"] - delay.late["start"])


def _blame(job: Job, delays: list[_Delay]) -> Inquiry:
    worst = sorted(delays, key=lambda one: -one.lost)[:_ROUNDS_EXAMINED]
    rounds = [one.late for one in worst] + [one.peer for one in worst]
    profiles = yield [
        Question(
            process := int(one["process"]),
            job.processes[process].working_thread,
            np.array([(one["start"], one["end"])], interval_type()),
        )
        for one in rounds
    ]
    # What made it late is what it did for longer than a rank that was on time.
    excess = total(profiles[: len(worst)])
    excess.add(total(profiles[len(worst) :]), -1)
    least = sum(one.lost for one in worst) / 2

    culprits = sorted({job.cast.first_file[process] for one in delays for process in one.culprits})
    in_turn = any(len(one.culprits) < len(culprits) for one in delays)
    lost, first = sum(one.lost for one in delays), worst[0]
    steps = sorted({int(one.late["step"]) for one in delays} - {-1})
    count = len(steps) or len(delays)
    when = numbered("step", steps) if steps else _calls(delays)
    if count > 6:
        when = f"{counted(count, 'step' if steps else 'call')} ({when.partition(' ')[2]})"
    names = list(dict.fromkeys(one.name for one in worst if 4 * one.lost >= first.lost))[:2]
    forms = plural(len(culprits))
    place, whole = excess.place(least), job.length(first.culprits[0])
    text = sentences(
        f"{job.cast.name(*culprits)} {'in turn ' * in_turn}"
        f"{'launched' if first.is_launch else 'reached'} {listed(names)} "
        f"{'about ' * (count > 1)}{duration(lost // count)} late at {when}, which cost the job "
        f"{'up to ' * first.is_launch}{duration(lost)} ({share(lost, whole)})",
        f"{forms('it was', 'they were')} {place}" if place else job.advice(first.culprits[0]),
    )
    window = int(first.late["start"]), int(first.late["end"]) + 1
    ranks = sorted({rank for one in culprits if (rank := job.cast.rank(one)) is not None})
    blamed = None if in_turn else first.culprits[0]
    return [Finding("straggler", text, lost, blamed, window, steps, excess.stack(least), ranks)]


def _calls(delays: list[_Delay]) -> str:
    return numbered("call", sorted({one.number for one in delays}))
