"""Finds the threads of single processes that have stopped making progress."""

import collections
from collections.abc import Iterator, Mapping

from pyittbind.trace._answers.ending import Lock, OpenTask, ThreadEnd
from pyittbind.trace._answers.evidence import own_frame
from pyittbind.trace._answers.findings import LEAST_HANG, Finding, counted, listed, sentences
from pyittbind.trace._answers.job import Job
from pyittbind.trace._answers.sampled import Doing, doing
from pyittbind.trace._display.tables import cell, duration

# A task is overdue once it has lasted this many times as long as any of several before it.
_TIMES_LONGEST, _FEWEST_BEFORE = 10, 3
_THREADS_NAMED, _ARGUMENTS_SHOWN = 4, 4
_POOLS = ("/concurrent/futures/thread.py", "/multiprocessing/pool.py")

_Threads = Mapping[int, ThreadEnd]


def findings(job: Job) -> Iterator[Finding]:
    unended = [one for one in job.processes if job.recordings[one].state in ("alive", "killed")]
    alive = [one for one in unended if job.recordings[one].state == "alive"] or unended
    # A process may be waiting for another that is still at work.
    is_job_still = all(_is_still(job, one) for one in alive)
    alike: dict[object, list[Finding]] = collections.defaultdict(list)
    for process, facts in job.processes.items():
        threads, now = facts.threads or {}, facts.last_alive
        stuck = _waiting_for_locks(threads, now, needs_cycle=process not in unended)
        if process in unended:
            main = threads.get(job.recordings[process].process.pid)
            blocked = _blocked(threads, main, now) if is_job_still else {}
            stuck = _overdue(threads, now) | blocked | stuck
        if stuck:
            found = _finding(job, process, stuck)
            task = threads[min(stuck)].innermost
            alike[own_frame(found.stack) or (task.site if task else process)].append(found)
    for same in alike.values():
        worst, *rest = sorted(same, key=lambda one: -one.lost_ns)
        others = job.cast.name(*(one.process or 0 for one in rest)) if rest else ""
        yield worst._replace(
            text=f"{worst.text} {sentences(others and f'so it is in {others}')}".rstrip()
        )


def _is_still(job: Job, process: int) -> bool:
    facts = job.processes[process]
    threads, now = (facts.threads or {}).values(), facts.last_alive
    latest = max((one.active for one in threads), default=facts.last_record)
    # A loop of the program's own that sleeps between its rounds is still at work.
    is_polling = any(
        one.state == "blocked" and _doing(one) == Doing.WORK and not _sleeps_long(one, now)
        for one in threads
        if one.stack and not one.stack[0].function.is_library
    )
    return now - latest >= LEAST_HANG and not is_polling


def _sleeps_long(thread: ThreadEnd, now: int) -> bool:
    return now - thread.woke >= max(LEAST_HANG, 2 * thread.slept)


def is_blocked_at_work(thread: ThreadEnd, now: int) -> bool:
    """Whether it has long been blocked, and not in one of the places where threads idle."""
    if thread.state != "blocked":
        return False
    if _doing(thread) == Doing.PARK:
        return bool(thread.innermost) and now - thread.active >= LEAST_HANG
    return _doing(thread) <= Doing.IMPORT and _sleeps_long(thread, now)


def _holder(threads: _Threads, lock: Lock) -> int | None:
    holders = (
        tid for tid, one in threads.items() for held in one.holds if held.address == lock.address
    )
    return next(holders, None)


def _next_in_chain(threads: _Threads, tid: int) -> int | None:
    return next((one for lock in threads[tid].waits if (one := _holder(threads, lock))), None)


def _is_deadlocked(threads: _Threads, tid: int) -> bool:
    seen, next_tid = set(), _next_in_chain(threads, tid)
    while next_tid and next_tid not in seen:
        seen.add(next_tid)
        next_tid = _next_in_chain(threads, next_tid)
    return tid in seen


def _waiting_for_locks(threads: _Threads, now: int, *, needs_cycle: bool) -> dict[int, int]:
    """Like the next two, this returns since when each such thread has been stuck."""
    stuck: dict[int, int] = {}
    for tid, thread in threads.items():
        holder = _next_in_chain(threads, tid)
        if not holder or (needs_cycle and not _is_deadlocked(threads, tid)):
            continue
        is_still = now - max(thread.active, threads[holder].active) >= LEAST_HANG
        if is_still and (threads[holder].state != "running" or _is_deadlocked(threads, tid)):
            stuck |= {one: threads[one].active for one in (holder, tid)}
    return stuck


def is_overdue(task: OpenTask, now: int) -> bool:
    least = max(LEAST_HANG, _TIMES_LONGEST * task.longest)
    return task.finished >= _FEWEST_BEFORE and now - task.start >= least


def _doing(thread: ThreadEnd) -> Doing:
    return doing(thread.stack) if thread.state == "blocked" else Doing.WORK


def _overdue(threads: _Threads, now: int) -> dict[int, int]:
    stuck = {}
    for tid, thread in threads.items():
        task = thread.innermost
        is_silent = now - thread.recorded >= LEAST_HANG and _doing(thread) <= Doing.IMPORT
        # A thread that computes may only have been given more to do.
        if task and is_silent and thread.state in (None, "blocked") and is_overdue(task, now):
            stuck[tid] = thread.recorded
        elif awaited := _overdue_flows(thread, now):
            stuck[tid] = awaited[-1].start
    return stuck


def _overdue_flows(thread: ThreadEnd, now: int) -> list[OpenTask]:
    return [one for one in thread.tasks if one.site.kind == "overlapped" and is_overdue(one, now)]


def _blocked(threads: _Threads, main: ThreadEnd | None, now: int) -> dict[int, int]:
    """Takes the threads of a job in which nothing moves. Those that wait for work are only idle."""
    if main is None or any(one.state == "running" for one in threads.values()):
        return {}
    if _waits_for_work(main) or (_doing(main) == Doing.PARK and not main.innermost):
        return {}
    blocked = {tid: one.active for tid, one in threads.items() if is_blocked_at_work(one, now)}
    # It may be joining a thread that serves, while one other sleeps. A deadlock takes two.
    may_serve = joins(main) and any(map(_waits_for_work, threads.values()))
    may_sleep = len(blocked) == 1 and not _is_in_a_pool(threads[min(blocked)])
    return {} if may_serve and may_sleep else blocked


def _waits_for_work(thread: ThreadEnd) -> bool:
    return _doing(thread) in (Doing.POLL, Doing.LISTEN)


def _is_in_a_pool(thread: ThreadEnd) -> bool:
    return any(frame.function.file.endswith(_POOLS) for frame in thread.stack)


def joins(thread: ThreadEnd | None) -> bool:
    return thread is not None and _doing(thread) == Doing.JOIN


def awaits_idle_threads(threads: _Threads, main: ThreadEnd, now: int) -> bool:
    """It may be a deadlock, but samples cannot tell whether any of the waits has a timeout."""
    all_wait = all(_doing(one) in (Doing.PARK, Doing.JOIN) for one in threads.values())
    return all_wait and joins(main) and _sleeps_long(main, now)


def task_with_arguments(task: OpenTask) -> str:
    shown = cell("args", dict(list(task.args.items())[:_ARGUMENTS_SHOWN]))
    return f"the task {task.site.name!r}" + f" ({shown})" * bool(shown)


def whereabouts(thread: ThreadEnd) -> str:
    frame, task = own_frame(thread.stack), thread.innermost
    return ", ".join(f"in {one}" for one in (frame, task and task_with_arguments(task)) if one)


def locks(job: Job, process: int, tid: int) -> str:
    """Gives "it holds 'a', and waits for 'b', which the main thread holds", or what applies."""
    threads, parts = job.processes[process].threads or {}, []
    if held := [repr(lock.label) for lock in threads[tid].holds]:
        parts.append(f"holds {listed(held)}")
    for lock in threads[tid].waits[:1]:
        holder = _holder(threads, lock)
        whose = (
            "it holds itself"
            if holder == tid
            else holder and f"{job.cast.thread(process, holder)} holds"
        )
        parts.append(f"waits for {lock.label!r}" + (f", which {whose}" if whose else ""))
    return f"it {', and '.join(parts)}" if parts else ""


def _finding(job: Job, process: int, stuck: dict[int, int]) -> Finding:
    facts = job.processes[process]
    threads, now = facts.threads or {}, facts.last_alive
    is_alive = job.recordings[process].state == "alive"
    # A thread that waits for a lock is only a victim, unless it is in a deadlock.
    ordered = sorted(
        stuck,
        key=lambda tid: (
            bool(threads[tid].waits) and not _is_deadlocked(threads, tid),
            not threads[tid].holds,
            stuck[tid],
        ),
    )
    parts = []
    for tid in ordered[:_THREADS_NAMED]:
        thread, age = threads[tid], duration(now - stuck[tid])
        name, verb = job.cast.thread(process, tid), "has been" if is_alive else "was"
        flows = _overdue_flows(thread, now)
        if flows and flows[-1].start == stuck[tid]:
            usual = f"no other took over {duration(flows[-1].longest)}"
            parts.append(f"{task_with_arguments(flows[-1])} {verb} open for {age}, though {usual}")
            if _doing(thread) == Doing.POLL or thread.state != "blocked":
                continue
        parts += (
            f"{name} {verb} stuck for {age} {whereabouts(thread)}".rstrip(),
            locks(job, process, tid),
        )
    if len(ordered) > _THREADS_NAMED:
        parts.append(f"so it is with {counted(len(ordered) - _THREADS_NAMED, 'more thread')}")
    is_deadlock = any(_is_deadlocked(threads, tid) for tid in stuck)
    verdict = "a deadlock" if is_deadlock else "a hang"
    headline = f"{job.cast.name(process)} {'is' if is_alive else 'ended'} in {verdict}"
    first, since = threads[ordered[0]], min(stuck.values())
    stack = [] if _doing(first) == Doing.POLL else first.stack
    text = sentences(headline, *parts)
    return Finding("hang", text, now - since, process, (since, now), stack=stack, state="stuck")
