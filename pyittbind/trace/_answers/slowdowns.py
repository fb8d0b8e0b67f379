"""Turns the suspicions of single processes into findings, with what was to blame."""

import collections
from collections.abc import Callable, Iterator

import numpy as np

from pyittbind.trace._answers.evidence import Profile, Question, own_frame, place, total
from pyittbind.trace._answers.findings import (
    LEAST_LOSS,
    MILLISECOND,
    Finding,
    Kind,
    counted,
    listed,
    longest_window,
    sentences,
    share,
)
from pyittbind.trace._answers.job import Inquiry, Job
from pyittbind.trace._answers.stalls import GC, GIL
from pyittbind.trace._answers.suspicions import Suspicion
from pyittbind.trace._display.tables import duration
from pyittbind.trace._read.arrays import Array
from pyittbind.trace._read.intervals import lengths

# Of the processes with one kind of suspicion, only this many of the worst are examined.
_EXAMINED = 4
# Shorter waits for workers that were not at work are put down to a busy machine.
_LEAST_UNEXPLAINED_WAIT = 100 * MILLISECOND
_FETCHING = "torch/utils/data/_utils/fetch.py"
_OF_WORKERS = "#_MultiProcessingDataLoaderIter"


def inquiries(job: Job) -> Iterator[Inquiry]:
    by_kind: dict[Kind, list[tuple[int, Suspicion]]] = collections.defaultdict(list)
    for process, facts in job.processes.items():
        for one in facts.suspicions:
            by_kind[one.kind].append((process, one))
    for kind, suspects in by_kind.items():
        suspects.sort(key=lambda suspect: -suspect[1].lost)
        yield _fold(job, _EXAMINERS[kind], suspects)


def _fold(
    job: Job,
    examine: Callable[[Job, int, Suspicion], Inquiry],
    suspects: list[tuple[int, Suspicion]],
) -> Inquiry:
    """Ranks run the same code, so the same finding is given once, for the worst of them."""
    running = [examine(job, *suspect) for suspect in suspects[:_EXAMINED]]
    found = yield from together(running)
    alike: dict[object, list[Finding]] = collections.defaultdict(list)
    for one in found:
        alike[own_frame(one.stack)].append(one)
    unexamined = {process for process, _ in suspects[_EXAMINED:]}
    findings = []
    for worst, *rest in alike.values():
        first = job.cast.first_file
        sufferers = {first[one] for one in (*(one.process or 0 for one in rest), *unexamined)}
        others = sorted(sufferers - {first[worst.process or 0]})
        unexamined = set()
        also = sentences(f"{job.cast.name(*others)} lost time in this way too") if others else ""
        findings.append(worst._replace(text=f"{worst.text} {also}".rstrip()))
    return findings


def together(inquiries: list[Inquiry]) -> Inquiry:
    """Makes one inquiry of several."""
    asked = [next(one) for one in inquiries]
    answers = iter((yield [question for questions in asked for question in questions]))
    findings = []
    for inquiry, questions in zip(inquiries, asked, strict=True):
        try:
            inquiry.send([next(answers) for _ in questions])
        except StopIteration as done:
            findings += done.value
    return findings


def _by_thread(process: int, rows: Array, field: str = "tid") -> list[Question]:
    tids = np.unique(rows[field][rows[field] > 0]).tolist()
    return [Question(process, tid, rows.compress(rows[field] == tid)) for tid in tids]


def _time(questions: list[Question]) -> int:
    return sum(int(lengths(one.times).sum()) for one in questions)


def _loss(suspicion: Suspicion) -> str:
    return f"{duration(suspicion.lost)} ({share(suspicion.lost, suspicion.whole)} of the time)"


def _victims(profile: Profile, time: int) -> str:
    names = [*filter(None, [profile.task(time / 3)]), *profile.overlapped(time / 3)][:3]
    return f"That held up {listed(map(repr, names))}" if names else ""


def _finding(
    process: int, suspicion: Suspicion, text: str, profile: Profile, least: float
) -> Finding:
    window, stack = longest_window(suspicion.rows), profile.stack(least)
    return Finding(suspicion.kind, text, suspicion.lost, process, window, suspicion.steps, stack)


def _input(job: Job, process: int, suspicion: Suspicion) -> Inquiry:
    workers, waited = job.workers(process), int(lengths(suspicion.rows).sum())
    profiles = yield [
        *_by_thread(process, suspicion.rows),
        *(Question(one, job.recordings[one].process.pid, suspicion.rows) for one in workers),
    ]
    own, making = profiles[0], total(map(_while_fetching, profiles[1:]))
    busy = sum(time for (_, site), time in making.tasks.items() if site.name == "batch")
    busy = max(busy, making.stacks.total())
    if 2 * busy >= waited:
        blamed, least = making, busy / 2
        where = place(blamed.stack(least), blamed.task(least, inside="batch"))
        cause = f"the DataLoader's workers were {where}" if where else job.advice(workers[0])
    elif any(one.stacks or one.tasks for one in profiles[1:]) or _waits_for_workers(own):
        if waited < _LEAST_UNEXPLAINED_WAIT * len(suspicion.rows):
            return []
        blamed, least = Profile(), 0
        cause = "the DataLoader's workers were not seen making batches meanwhile"
    elif any(_OF_WORKERS in site.name for _, site in own.tasks):
        blamed, least = Profile(), 0
        cause = "the DataLoader's workers are not in the trace; record with --auto to see the line"
    else:
        blamed, least = own, waited / 2
        where = place(blamed.stack(least), blamed.task(least, inside="data"))
        cause = f"it made the batches itself, {where}" if where else job.advice(process)
    text = sentences(
        f"{job.cast.prefix(process) * (len(job.cast.leaders) > 1)}"
        f"{counted(len(suspicion.steps), 'step')} waited for data, for {_loss(suspicion)}",
        cause,
    )
    return [_finding(process, suspicion, text, blamed, least)]


def _waits_for_workers(trainer: Profile) -> bool:
    return any(
        frame.function.name.endswith("_try_get_data") for one in trainer.stacks for frame in one
    )


def _while_fetching(worker: Profile) -> Profile:
    """Leaves out a worker's idle time, and the frames of its own loop."""
    fetching = Profile(tasks=worker.tasks)
    for stack, time in worker.stacks.items():
        depths = [at for at, frame in enumerate(stack) if frame.function.file.endswith(_FETCHING)]
        if depths:
            fetching.stacks[stack[depths[0] :]] += time
    return fetching


def _gc(job: Job, process: int, suspicion: Suspicion) -> Inquiry:
    questions = _by_thread(process, suspicion.rows)
    profile, time = total((yield questions)).without(GC), _time(questions)
    thread = job.cast.thread(process, max(questions, key=lambda one: _time([one])).tid)
    where, longest = place(profile.stack(time / 3), None), int(lengths(suspicion.rows).max())
    text = sentences(
        f"{job.cast.prefix(process)}garbage collection took {_loss(suspicion)}, in "
        f"{counted(suspicion.occasions, 'pause')} of up to {duration(longest)}",
        f"it was mostly set off by {thread}{', ' * bool(where)}{where}",
        _victims(profile, time),
    )
    return [_finding(process, suspicion, text, profile, time / 3)]


def _gil(job: Job, process: int, suspicion: Suspicion) -> Inquiry:
    waiters, holders = (_by_thread(process, suspicion.rows, key) for key in ("tid", "holder"))
    profiles = yield [*waiters, *holders]
    waiting, holding = total(profiles[: len(waiters)]).without(GIL), total(profiles[len(waiters) :])
    least = _time(holders) / 4
    where = holding.without(GIL).place(least)
    text = sentences(
        f"{job.cast.prefix(process)}{_threads(job, waiters)} waited for the GIL "
        f"for {_loss(suspicion)}",
        f"{_threads(job, holders)} held it{', ' * bool(where)}{where}" if holders else "",
        _victims(waiting, _time(waiters)),
    )
    return [_finding(process, suspicion, text, holding, least)]


def _threads(job: Job, questions: list[Question]) -> str:
    """Names those that had a real part in it."""
    ordered = sorted(questions, key=lambda one: -_time([one]))
    chief = [one for one in ordered if 5 * _time([one]) >= _time(ordered[:1])]
    if len(chief) > 2:
        return f"{len(chief):,} threads"
    return listed(job.cast.thread(one.process, one.tid) for one in chief)


def _blocked_loop(job: Job, process: int, suspicion: Suspicion) -> Inquiry:
    rows, tid = suspicion.rows, int(suspicion.rows["tid"][0])
    profiles = yield [Question(process, tid, rows[at : at + 1]) for at in range(len(rows))]
    times = lengths(rows)
    by_cause: dict[object, list[int]] = collections.defaultdict(list)
    for at, profile in enumerate(profiles):
        frame = own_frame(profile.stack(times[at] / 2))
        by_cause[frame.function if frame else profile.task(times[at] / 2)].append(at)
    # Only the longest stretches were examined. The rest are taken to have the same causes.
    scale = suspicion.lost / times.sum()
    causes = [one for one in by_cause.values() if times[one].sum() * scale >= LEAST_LOSS]
    findings = []
    for members in causes or [list(range(len(rows)))]:
        profile, time = total(profiles[at] for at in members), int(times[members].sum())
        count = round(len(members) * suspicion.occasions / len(rows))
        part = suspicion._replace(lost=round(time * scale), rows=rows[members])
        where, waiting = profile.place(time / 2), profile.overlapped(time / 3)[:3]
        text = sentences(
            f"{job.cast.prefix(process)}the event loop was blocked {counted(count, 'time')}, for "
            f"{_loss(part)} and up to {duration(int(times[members].max()))} at once"
            if count > 1
            else f"{job.cast.prefix(process)}the event loop was blocked once, for {_loss(part)}",
            f"it was {where}" if where else job.advice(process),
            f"That held up {listed(map(repr, waiting))}" if waiting else "",
        )
        findings.append(_finding(process, part, text, profile, time / 2))
    return findings


_EXAMINERS: dict[Kind, Callable[[Job, int, Suspicion], Inquiry]] = {
    "input": _input,
    "gc": _gc,
    "gil": _gil,
    "blocked_loop": _blocked_loop,
}
