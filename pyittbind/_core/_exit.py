"""The one time limit that everything which exit waits for has to share."""

import abc
from collections.abc import Iterable
from time import monotonic

from pyittbind._core import _waiting

# Exit waits for one job after another, because an earlier one may still make events for a later
# one. When that has taken this long in all, it stops every job and waits for them together.
_IN_TURN_SECONDS = 3.5
_TOGETHER_SECONDS = 1.0
# A handler that exit gives up on has this long to return, and as long again to unwind.
_LEAVING_SECONDS = 0.25


class Job(abc.ABC):
    """Python code of the program's that other threads run for us, and that exit waits for."""

    @abc.abstractmethod
    def stop(self) -> None:
        """Takes no more work. Never waits, and may be called again."""

    @abc.abstractmethod
    def finished(self) -> bool:
        """Whether the work that was taken before `stop` is done."""

    @abc.abstractmethod
    def give_up(self) -> None:
        """Discards the work that has not begun, and warns of what is lost."""

    @abc.abstractmethod
    def evict(self) -> None:
        """Raises SystemExit in the code that is still running."""


# The jobs that have neither finished nor been given up, oldest first. The values are not used.
jobs: dict[Job, None] = {}
_seconds_waited = 0.0


def finish(in_turn: Iterable[Job]) -> None:
    """For exit handlers: stops these jobs, and waits for them while the shared time lasts."""
    global _seconds_waited
    start = monotonic()
    deadline = start + _IN_TURN_SECONDS - _seconds_waited
    in_time = False
    try:
        in_time = all(_finish_one(job, deadline) for job in in_turn)
        if not in_time:
            _wait_for(_stop_all(), _TOGETHER_SECONDS)
    finally:
        _seconds_waited += monotonic() - start
        if not in_time:  # Ctrl-C comes here too, so that one press ends every wait.
            _give_up()


def _finish_one(job: Job, deadline: float) -> bool:
    if job not in jobs:
        return True
    job.stop()
    return _waiting.until(job.finished, deadline)


def _stop_all() -> list[Job]:
    stopped = list(jobs)
    for job in stopped:
        job.stop()
    return stopped


def _wait_for(awaited: list[Job], seconds: float) -> None:
    _waiting.until(lambda: all(job.finished() for job in awaited), monotonic() + seconds)


def _give_up() -> None:
    late = [job for job in _stop_all() if not job.finished()]
    jobs.clear()
    for job in late:
        job.give_up()
    try:
        _wait_for(late, _LEAVING_SECONDS)
    finally:
        # CPython ends other threads wherever they are, and aborts if one was in `print`.
        for job in late:
            job.evict()
    _wait_for(late, _LEAVING_SECONDS)
