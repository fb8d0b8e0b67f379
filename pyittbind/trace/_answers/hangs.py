"""Finds the ranks that have not reached the collective in which the others wait."""

import collections
from collections.abc import Iterator
from typing import NamedTuple

from pyittbind.trace._analysis.collectives import recognise
from pyittbind.trace._answers import stuck_threads
from pyittbind.trace._answers.ending import INTERRUPT, ThreadEnd
from pyittbind.trace._answers.evidence import own_frame
from pyittbind.trace._answers.findings import (
    LEAST_HANG,
    SECOND,
    Finding,
    State,
    listed,
    plural,
    sentences,
)
from pyittbind.trace._answers.job import Job
from pyittbind.trace._answers.lineup import Call, Group
from pyittbind.trace._display.tables import duration
from pyittbind.trace._read.stacks import Frame

# A live process gives a sign of life once a second, if it is sampled or was started by `run`.
_LONGEST_SILENCE = 3 * SECOND // 2
# A rank can finish a few calls without another: broadcasts, and those that fail.
_MOST_CALLS_AHEAD = 16


class _Wait(NamedTuple):
    call: Call
    lasted: int


class _Standstill(NamedTuple):
    group: Group
    waiters: dict[int, _Wait]
    absent: list[int]


def findings(job: Job) -> Iterator[Finding]:
    every = (_standstill(job, group, key.name) for key, group in job.groups.items())
    standstills = [one for one in every if one]
    if not standstills:
        yield from stuck_threads.findings(job)
        return
    # A rank may be absent only because it waits for the one that is to blame: in another group,
    # or for a message.
    waiting = {process for one in standstills for process in one.waiters}
    waiting |= {process for one in standstills for process in one.absent if _awaits(job, process)}
    roots = [one._replace(absent=sorted(set(one.absent) - waiting)) for one in standstills]
    chosen = [one for one in roots if one.absent] or standstills
    blamed: set[int] = set()
    for one in sorted(chosen, key=lambda one: -len(one.waiters)):
        if not one.absent:
            yield _everyone_waits(job, one)
        alike: dict[object, list[int]] = collections.defaultdict(list)
        for process in sorted(set(one.absent) - blamed):
            thread = _thread_of(job, process)
            task = thread and thread.innermost
            place = thread and own_frame(thread.stack), task and task.site
            alike[_state(job, one, process), place].append(process)
        blamed.update(one.absent)
        yield from (_absence(job, one, same) for same in alike.values())


def _awaits(job: Job, process: int) -> bool:
    thread = _thread_of(job, process)
    task = thread and thread.innermost
    return bool(task and recognise(task.site)) and job.recordings[process].state != "ended"


def _reached(job: Job, group: Group, name: str) -> dict[int, int]:
    """Returns the number of each member's last call. It is -1 for one with none in the trace."""
    reached = {process: tail[-1].number for process, tail in group.tails.items()}
    is_everyones = group.size == len(job.cast.leaders) or (group.size < 0 and not name)
    firsts = (tail[0] for tail in group.tails.values())
    # A ring may have overwritten every call but the one that is open.
    if is_everyones and all(one.is_open or (one.number == 0 and one.is_launch) for one in firsts):
        return dict.fromkeys(job.cast.leaders.values(), -1) | reached
    return reached


def _standstill(job: Job, group: Group, name: str) -> _Standstill | None:
    if not group.is_numbered or 0 < group.size < len(group.tails):
        return None
    if any(job.processes[one].threads is None for one in group.tails):
        return None
    reached = _reached(job, group, name)
    lowest = min(reached.values())
    absent = [process for process, number in reached.items() if number == lowest]
    if len(absent) == len(reached):
        if not all(tail[-1].is_open for tail in group.tails.values()):
            return None
        absent, lowest = [], -1
    ahead = {
        process: [call for call in group.tails[process] if call.number > lowest]
        for process in sorted(group.tails.keys() - absent)
    }
    ended = (sum(not (one.is_open or one.is_launch) for one in calls) for calls in ahead.values())
    if absent and max(ended) > _MOST_CALLS_AHEAD:
        return None  # The job went on, so only that rank's recording has stopped.
    waits = {process: _wait(job, process, calls) for process, calls in ahead.items()}
    longest = max(one.lasted for one in waits.values())
    waits = {
        key: one for key, one in waits.items() if one.call.is_open or 2 * one.lasted >= longest
    }
    standstill = _Standstill(group, waits, absent)
    is_interrupted = {job.processes[one].exception for one in absent} == {INTERRUPT}
    if is_interrupted and all(one.call.has_failed for one in waits.values()):
        longest = max(_waited_until_silent(job, standstill, one) for one in absent)
    is_hang = longest >= _patience(group) or _has_lost_a_rank(job, ahead, absent)
    return standstill if is_hang else None


def _patience(group: Group) -> int:
    """A job in which ranks have waited as long before, as for an evaluation, does not hang yet."""
    steady = group.rounds[group.rounds["is_steady"] != 0]
    before = steady["length"] - steady["wait"] if group.is_launch else steady["wait"]
    return max(LEAST_HANG, 2 * int(before.max(initial=0)))


def _has_lost_a_rank(job: Job, ahead: dict[int, list[Call]], absent: list[int]) -> bool:
    """The others do not wait long for a rank that has gone: gloo fails, and launchers kill them."""
    states = {job.recordings[one].state for one in absent}
    exceptions = {job.processes[one].exception for one in (*ahead, *absent)}
    if not states or not states <= {"killed", "ended"} or INTERRUPT in exceptions:
        return False
    if all(job.processes[one].exception for one in absent):
        return True
    if any(call.has_failed for calls in ahead.values() for call in calls):
        return True
    survivors = (one for one in ahead if job.recordings[one].state in ("alive", "ended"))
    return states == {"killed"} and any(
        not (call.is_open or call.is_launch) for one in survivors for call in ahead[one]
    )


def _wait(job: Job, process: int, calls: list[Call]) -> _Wait:
    """Takes the calls that another rank has not reached, and returns the one that holds this up."""
    if call := next((one for one in calls if one.is_open), None):
        return _Wait(call, call.end - call.start)
    if calls[-1].is_launch:
        return _Wait(calls[0], job.processes[process].last_alive - calls[-1].start)
    # Only an error or a timeout can have ended it.
    call = max(calls, key=lambda one: one.end - one.start)
    return _Wait(call, call.end - call.start)


def _thread_of(job: Job, process: int) -> ThreadEnd | None:
    facts = job.processes[process]
    return (facts.threads or {}).get(facts.working_thread)


def _has_exited(job: Job, process: int) -> bool:
    """After Ctrl-C, Python shuts down and then kills itself with the signal."""
    state = job.recordings[process].state
    return state == "ended" or (state == "killed" and bool(job.processes[process].exception))


def _stack_of(job: Job, process: int) -> list[Frame]:
    """A rank that Ctrl-C has ended is last seen exiting. Its last long wait says where it was."""
    thread = _thread_of(job, process)
    if thread is None:
        return []
    return thread.last_wait if _has_exited(job, process) else thread.stack


def _longest(standstill: _Standstill) -> tuple[int, _Wait]:
    return max(standstill.waiters.items(), key=lambda item: item[1].lasted)


def _clock_lag(job: Job, standstill: _Standstill, process: int) -> int | None:
    """Returns how far its clock is behind that of the rank that waited, if that can be told."""
    waiter = _longest(standstill)[0]
    if job.recordings[process].boot == job.recordings[waiter].boot:
        return 0
    # The last collective that both took part in ended at the same moment on their two clocks.
    ends = {call.number: call.end for call in standstill.group.tails[waiter]}
    for call in standstill.group.tails.get(process, [])[-1:]:
        if call.number in ends:
            return ends[call.number] - call.end
    return None


def _outlived_by(job: Job, standstill: _Standstill, process: int) -> int | None:
    """Returns for how much longer a rank that waited was known alive, if that can be told."""
    waiter, lag = _longest(standstill)[0], _clock_lag(job, standstill, process)
    ours, theirs = job.processes[process], job.processes[waiter]
    is_one_host = job.recordings[process].boot == job.recordings[waiter].boot
    watched = (ours, theirs) if is_one_host else (ours,)
    if not ours.has_samples and all(one.last_alive == one.last_record for one in watched):
        return None
    return None if lag is None else theirs.last_alive - ours.last_alive - lag


def _waited_until_silent(job: Job, standstill: _Standstill, process: int) -> int:
    """Leaves out the seconds that Python can take to exit, while its connections are still open."""
    facts, wait = job.processes[process], _longest(standstill)[1]
    lag = _clock_lag(job, standstill, process)
    # Samples stop, and an uncaught exception is recorded, as the exit begins.
    if lag is None or not (facts.has_samples or facts.exception):
        return wait.lasted
    return min(wait.lasted, facts.last_record + lag - wait.call.start)


def _state(job: Job, standstill: _Standstill, process: int) -> State:
    state = job.recordings[process].state
    if state == "alive":
        return _stuck_or_running(job, process)
    outlived_by = _outlived_by(job, standstill, process)
    is_early = outlived_by is not None and outlived_by > max(
        _LONGEST_SILENCE, _longest(standstill)[1].lasted // 2
    )
    waiters = {job.recordings[one].state for one in standstill.waiters}
    went_first = "alive" in waiters or _longest(standstill)[1].lasted < LEAST_HANG
    if _has_exited(job, process):
        exception = job.processes[process].exception
        left_soon = _waited_until_silent(job, standstill, process) < LEAST_HANG
        # Ctrl-C only ends a hang, however long the others take to go after it.
        left_by_itself = exception != INTERRUPT and (is_early or exception)
        return "exited" if left_by_itself or went_first or left_soon else "stuck"
    if is_early or (state == "killed" and went_first):
        return "dead"
    return "unknown" if outlived_by is None else _stuck_or_running(job, process)


def _still_ns(job: Job, process: int) -> int:
    facts, thread = job.processes[process], _thread_of(job, process)
    return facts.last_alive - (thread.active if thread else facts.last_record)


def _stuck_or_running(job: Job, process: int) -> State:
    return "running" if _still_ns(job, process) < LEAST_HANG / 2 else "stuck"


def _condition(job: Job, processes: list[int], state: State) -> str:
    process, forms = processes[0], plural(len(processes))
    facts, thread = job.processes[process], _thread_of(job, process)
    where = stuck_threads.whereabouts(thread) if thread else ""
    it, is_, was, has = (
        forms("it", "they"),
        forms("is", "are"),
        forms("was", "were"),
        forms("has", "have"),
    )
    last_seen = f", and {was} last {where}" * bool(where)
    if state == "exited":
        return f"{it} {has} exited" + f" with {facts.exception}" * bool(facts.exception)
    if state == "dead":
        return f"{it} {is_} dead{last_seen}"
    if state == "unknown":
        return f"nothing shows whether {it} {was} stuck or dead{last_seen}"
    is_alive = job.recordings[process].state == "alive"
    if (
        is_alive
        and facts.has_samples
        and facts.last_alive - facts.last_record > 2 * _LONGEST_SILENCE
    ):
        return f"{it} {is_} alive but frozen, as by SIGSTOP{last_seen}"
    if _has_exited(job, process):
        if frame := own_frame(_stack_of(job, process)):
            return f"{it} {was} in {frame} until the job was stopped"
        return f"{it} {was} alive meanwhile, and {has} exited since"
    still_ns, is_moving = _still_ns(job, process), state == "running"
    activity = f"{'still running' if is_moving else f'stuck for {duration(still_ns)}'} {where}"
    if is_alive:
        return f"{it} {is_} alive, and {f'{has} been ' * (not is_moving)}{activity}".rstrip()
    return f"until the job ended {it} {was} alive, and {activity}".rstrip()


def _absence(job: Job, standstill: _Standstill, processes: list[int]) -> Finding:
    (waiter, wait), process = _longest(standstill), processes[0]
    state, thread = _state(job, standstill, process), _thread_of(job, process)
    is_live = job.recordings[waiter].state == "alive" and (wait.call.is_open or wait.call.is_launch)
    verb = plural(len(processes))("has not", "have not") if is_live else "never"
    waited = plural(len(standstill.waiters))("has waited", "have waited") if is_live else "waited"
    facts = job.processes[process]
    text = sentences(
        f"{job.cast.name(*processes)} {verb} reached {_named(wait.call)}, in which "
        f"{job.cast.name(*standstill.waiters)} {waited} for {duration(wait.lasted)}",
        _condition(job, processes, state),
        stuck_threads.locks(job, process, facts.working_thread) if thread else "",
        "" if state == "exited" else job.advice(process),
    )
    ranks = sorted(rank for one in processes if (rank := job.cast.rank(one)) is not None)
    stack = [] if state == "exited" else _stack_of(job, process)
    return _finding(text, wait, process)._replace(stack=stack, ranks=ranks, state=state)


def _everyone_waits(job: Job, standstill: _Standstill) -> Finding:
    by_call: dict[str, list[int]] = {}
    for process, wait in standstill.waiters.items():
        by_call.setdefault(wait.call.name, []).append(process)
    wait, odd = _longest(standstill)[1], min(by_call.values(), key=len)
    if len(by_call) > 1:
        calls = listed(f"{job.cast.name(*some)} in {name}" for name, some in by_call.items())
        cause = f"they called different collectives: {calls}"
    elif len(odd) < standstill.group.size or len(odd) == 1:
        cause = "the ranks that are waited for are not in the trace"
    else:
        cause = "every rank has reached it, so look at the network and at the sizes of the tensors"
    text = sentences(
        f"{job.cast.name(*standstill.waiters)} waited in {_named(wait.call)} for "
        f"{duration(wait.lasted)}, and it has not ended",
        cause,
    )
    is_one_odd = len(by_call) > 1 and len(odd) == 1 < len(standstill.waiters) - 1
    thread = _thread_of(job, odd[0]) if is_one_odd else None
    found = _finding(text, wait, odd[0] if is_one_odd else None)
    return found._replace(stack=thread.stack if thread else [], state="stuck")


def _named(call: Call) -> str:
    return (
        f"{call.name} at step {call.step}"
        if call.step >= 0
        else f"{call.name} (call {call.number})"
    )


def _finding(text: str, wait: _Wait, process: int | None) -> Finding:
    window = wait.call.start, wait.call.start + wait.lasted
    return Finding(
        "hang", text, wait.lasted, process, window, [wait.call.step] * (wait.call.step >= 0)
    )
