"""Says in one line that nothing was found, and what could not be judged."""

from collections.abc import Iterator

from pyittbind.trace._answers import stuck_threads
from pyittbind.trace._answers.findings import LEAST_HANG, LEAST_LOSS, listed, sentences
from pyittbind.trace._answers.job import Job
from pyittbind.trace._answers.stalls import GC, GIL, LOOP
from pyittbind.trace._display.tables import duration

_WATCHED = {GC: "GC", GIL: "the GIL", LOOP: "a blocked asyncio loop"}
# A loop's start-up or shutdown that takes this share of the run may have been its real work.
_BLOCK_SHARE = 0.25


def verdict(job: Job) -> str:
    """It rules out only the faults that the trace could have shown."""
    facts = job.processes.values()
    if not facts:
        return sentences("nothing was checked, since the trace or the selected time has no events")
    losses = [name for bit, name in _WATCHED.items() if any(one.watchers & bit for one in facts)]
    faults = {
        "straggler": job.lined_up,
        "hang": _could_show_a_hang(job),
        "wait for data": any(one.has_data_waits for one in facts),
        f"loss to {listed(losses, ' or ')}": losses,
    }
    checked = [fault for fault, could_show in faults.items() if could_show]
    last = ", or " if len(checked) > 1 and len(losses) > 1 else " or "
    unwatched = listed((name for name in _WATCHED.values() if name not in losses), " or ")
    lacks_collectives = len(job.cast.leaders) > 1 and not job.groups
    doubts = (doubt for process in job.processes for doubt in _doubts(job, process))
    return sentences(
        f"no {listed(checked, last)} was found" if checked else "nothing could be checked",
        "the ranks were not compared, since they recorded no collectives" * lacks_collectives,
        unwatched and f"record with --auto to check for loss to {unwatched}",
        max(doubts, default=(0, ""))[1],
    )


def _could_show_a_hang(job: Job) -> bool:
    facts = job.processes.values()
    is_long_enough = any(one.has_start or one.last_alive - one.first >= LEAST_HANG for one in facts)
    return is_long_enough and all(one.threads is not None for one in facts)


def _doubts(job: Job, process: int) -> Iterator[tuple[int, str]]:
    """Yields what may be a fault and may as well be healthy, each with its age."""
    facts, recording = job.processes[process], job.recordings[process]
    now, prefix = facts.last_alive, job.cast.prefix(process)
    if facts.interrupted:
        name, age = facts.interrupted
        yield age, f"{prefix}Ctrl-C ended the task {name!r} after {duration(age)}"
    if (block := facts.longest_block) >= max(LEAST_LOSS, _BLOCK_SHARE * job.length(process)):
        when = "in what was taken for start-up or shutdown"
        yield block, f"{prefix}an event loop was blocked for {duration(block)}, {when}"
    threads = facts.threads if facts.threads and recording.state != "ended" else {}
    is_joining = stuck_threads.joins(threads.get(recording.process.pid))
    for tid, thread in threads.items():
        is_main = tid == recording.process.pid
        task, who = thread.innermost, prefix + job.cast.thread(process, tid)
        is_silent, where = now - thread.recorded >= LEAST_HANG, stuck_threads.whereabouts(thread)
        if task and is_silent and not facts.has_samples:
            age, named = now - task.start, stuck_threads.task_with_arguments(task)
            yield age, f"nothing shows whether {named}, open for {duration(age)}, is at work"
        elif task and is_silent and thread.state == "running":
            if stuck_threads.is_overdue(task, now):
                age, usual = now - task.start, f"no other took over {duration(task.longest)}"
                yield age, f"{who} is still computing after {duration(age)} {where}; {usual}"
        elif (is_main or is_joining) and stuck_threads.is_blocked_at_work(thread, now):
            age = now - thread.woke
            yield age, f"{who} has been blocked for {duration(age)} {where}, while others go on"
        elif is_main and stuck_threads.awaits_idle_threads(threads, thread, now):
            age = now - thread.woke
            yield age, f"{who} has waited for {duration(age)} {where}, and all others wait too"
