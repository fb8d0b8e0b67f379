"""Says in one line that nothing was found, and what could not be judged."""

from collections.abc import Iterator

from pyittbind.trace._answers import stuck_threads
from pyittbind.trace._answers.findings import LEAST_HANG, sentences
from pyittbind.trace._answers.job import Job
from pyittbind.trace._display.tables import duration


def verdict(job: Job) -> str:
    text = "no straggler, hang, wait for data, or loss to GC, the GIL or a blocked loop was found"
    if not any(one.has_samples or one.has_watchers for one in job.processes.values()):
        text = (
            "no straggler, hang or wait for data was found. "
            "Record with --auto to check GC, the GIL and event loops too"
        )
    doubts = (doubt for process in job.processes for doubt in _doubts(job, process))
    return sentences(text, max(doubts, default=(0, ""))[1])


def _doubts(job: Job, process: int) -> Iterator[tuple[int, str]]:
    """Yields what may be a hang and may as well be healthy, each with its age."""
    facts, recording = job.processes[process], job.recordings[process]
    now, prefix = facts.last_alive, job.cast.prefix(process)
    if facts.interrupted:
        name, age = facts.interrupted
        yield age, f"{prefix}Ctrl-C ended the task {name!r} after {duration(age)}"
    for tid, thread in (facts.threads or {}).items() if recording.state != "ended" else ():
        task, who = thread.innermost, prefix + job.cast.thread(process, tid)
        is_silent, where = now - thread.recorded >= LEAST_HANG, stuck_threads.whereabouts(thread)
        if task and is_silent and not facts.has_samples:
            age, named = now - task.start, stuck_threads.task_with_arguments(task)
            yield age, f"nothing shows whether {named}, open for {duration(age)}, is at work"
        elif task and is_silent and thread.state == "running":
            if stuck_threads.is_overdue(task, now):
                age, usual = now - task.start, f"no other took over {duration(task.longest)}"
                yield age, f"{who} is still computing after {duration(age)} {where}; {usual}"
        elif tid == recording.process.pid and stuck_threads.is_blocked_at_work(thread, now):
            age = now - thread.woke
            yield age, f"{who} has been blocked for {duration(age)} {where}, while others run"
