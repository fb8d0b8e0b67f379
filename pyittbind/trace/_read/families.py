"""Works out which processes work for another, as a DataLoader's workers do for their trainer."""

import re
from collections import defaultdict
from collections.abc import Mapping

from pyittbind.trace._read.recording import ProcessRecording

_WORKER = "DataLoader worker"
_WORKER_THREAD = re.compile(rf"{_WORKER} \d{{1,9}}")
# PyTorch gives the main thread of each worker this name in the system.
_SYSTEM_NAME = "pt_data_worker"
_FORK_SERVER = "from multiprocessing.forkserver import main"


def role(recording: ProcessRecording) -> str | None:
    """Returns "DataLoader worker 1" or the like, or None. The recording must have been read."""
    name = recording.thread_names.get(recording.process.pid, "")
    if _WORKER_THREAD.fullmatch(name):
        return name
    return _WORKER if name == _SYSTEM_NAME else None


class Families:
    """A process's parent here is its nearest recorded ancestor, unless that is another rank."""

    def __init__(self, starts: Mapping[ProcessRecording, int]) -> None:
        """Takes every recording in the trace's order, with the time of its first event."""
        self._starts = starts
        self._by_pid: dict[tuple[str, int | None, int], list[ProcessRecording]] = defaultdict(list)
        for one in sorted(starts, key=starts.__getitem__):
            self._by_pid[one.boot, one.job, one.process.pid].append(one)
        self.parents: dict[ProcessRecording, ProcessRecording] = {}
        self.children: dict[ProcessRecording, list[ProcessRecording]] = defaultdict(list)
        for one in starts:
            parent = next((e for e in self._elders(one) if not self._is_fork_server(e)), None)
            if parent and (role(one) or parent.process.rank == one.process.rank):
                self.parents[one] = parent
                self.children[parent].append(one)

    def in_order(self) -> list[ProcessRecording]:
        """Returns every recording, each directly followed by its descendants."""
        listed: dict[ProcessRecording, None] = {}
        # Reused pids can make processes each other's ancestors. Those have no root, and come last.
        roots = [one for one in self._starts if one not in self.parents]
        pending = [*roots, *self._starts][::-1]
        while pending:
            if (one := pending.pop()) not in listed:
                listed[one] = None
                pending += reversed(self.children[one])
        return list(listed)

    def _elders(self, recording: ProcessRecording) -> list[ProcessRecording]:
        elders, start = [], self._starts[recording]
        for pid in recording.ancestors:
            same_pid = self._by_pid.get((recording.boot, recording.job, pid), [])
            if others := [one for one in same_pid if one is not recording]:
                # If the pid was used twice, take the process that had it when this one began.
                earlier = [one for one in others if self._starts[one] <= start]
                elders.append(earlier[-1] if earlier else others[0])
        return elders

    def _is_fork_server(self, recording: ProcessRecording) -> bool:
        """multiprocessing's server only forks for its parent. Its children have its command too."""
        command = recording.process.command
        if not any(_FORK_SERVER in word for word in command):
            return False
        return all(elder.process.command != command for elder in self._elders(recording)[:1])
