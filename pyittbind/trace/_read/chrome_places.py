"""Decides which process, and which thread or track, the events of Chrome's JSON belong to.

The format has only pids and tids. torch.profiler writes one process into a file, and uses other
pids for its GPUs. Our own export gives a made-up tid to each row that is not a thread.
"""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from pyittbind.trace._read.arrays import LazyDict
from pyittbind.trace._read.chrome_events import Events, Label, Site
from pyittbind.trace.events import Process, TaskKind, Track

# These are torch.profiler's categories. Its first releases used the capitalised ones.
_GPU_WORK = {"kernel", "gpu_memcpy", "gpu_memset", "Kernel", "Memcpy", "Memset"}
# These lie over a stream's kernels without containing them, so each has a track beside the stream.
_BESIDE_STREAM = {"gpu_user_annotation": "annotations", "cuda_sync": "waits"}
_ON_GPU = _GPU_WORK | _BESIDE_STREAM.keys()
_ON_HOST = {"cpu_op", "user_annotation", "python_function", "cuda_runtime", "Operator", "Runtime"}
_TORCH_KEYS = ("schemaVersion", "distributedInfo", "baseTimeNanoseconds")
_WHOLE_PROFILE = "Trace"
_SEVERAL_HOSTS = (
    "it has the operators of {} processes, which are read as one process and rank; "
    "give each process's own file instead"
)
# The phases of the begin and the end of a task that belongs to no thread.
ASYNC_BEGINS, ASYNC_ENDS = ("b", "S"), ("e", "F")
# A pid or tid that is text, or is out of range, gets a number from here on. Linux has none so high.
_FIRST_SPARE = 1 << 22
# These mirror native/reader/chrome.cpp, and the names that _export/timeline.py gives.
_FIRST_MADE_UP_TID = 1 << 30
_EXPORTED_KINDS: dict[str, TaskKind] = {
    "Overlapped: ": "overlapped",
    "Regions: ": "region",
    "Frames": "frame",
    "Events": "event",
}
_EXPORTED_FACTS = re.compile(r"(?:rank (\d{1,9})(?:, |(?=:)))?([\w.-]+)??(?:(?:, )?pid (\d+))?: ")
_EXPORTED_WORKER = re.compile(r"DataLoader worker(?: \d+)? \(rank (\d{1,9})\)")


class Place(NamedTuple):
    process: int  # Its position in `Places.processes`.
    tid: int
    thread_name: str
    kind: TaskKind = "task"
    track: Track | None = None
    is_stream: bool = False  # Whether its tasks never contain each other, even if they overlap.


class Places:
    def __init__(self, events: Events, path: str) -> None:
        self.sites = events.sites()
        self._titles, self._facts, self._path = events.titles, events.facts, path
        self.is_export = origin_of_export(events.facts) is not None
        hosts = list(dict.fromkeys(one.pid for one in self.sites if one.category in _ON_HOST))
        has_header = not events.facts.keys().isdisjoint(_TORCH_KEYS)
        self.is_torch = has_header or (len(hosts) == 1 and not self.is_export)
        if self.is_torch and len(hosts) > 1:
            events.problems[_SEVERAL_HOSTS] = len(hosts)
        labelled = [
            key[1]
            for key, title in self._titles.items()
            if (key[0], title) == ("process_labels", "CPU")
        ]
        self.is_host_certain = self.is_torch and bool(hosts or labelled)
        others = (one.pid for one in self.sites if one.category not in {*_ON_GPU, _WHOLE_PROFILE})
        self._host = next(itertools.chain(hosts, labelled, others), 0)
        every_pid = list(dict.fromkeys(site.pid for site in self.sites))
        pids = [self._host] if self.is_torch else every_pid
        self._positions = {pid: position for position, pid in enumerate(pids)}
        used = {_number(label) for site in self.sites for label in (site.pid, site.tid)}
        spare: Iterator[int] = (one for one in itertools.count(_FIRST_SPARE) if one not in used)
        self._made_up: LazyDict[Any, int] = LazyDict(lambda _: next(spare))
        self.processes = list(map(self._process, pids))
        self._places = LazyDict(self._place)

    def of(self, site: Site) -> Place:
        is_async = site.phase in ASYNC_BEGINS
        category = site.category if self.is_torch and site.category in _ON_GPU else ""
        is_instant = site.mode in ("g", "p") or self.is_whole_profile(site)
        if self.is_torch and is_instant and site.pid != self._host:
            return self._places[self._host, self._host, ""]
        place = self._places[site.pid, site.tid, category]
        return place._replace(kind="overlapped", track=None) if is_async else place

    def is_whole_profile(self, site: Site) -> bool:
        return self.is_torch and site.category == _WHOLE_PROFILE

    def takes_arrows(self, site: Site) -> bool:
        return site.category != "gpu_user_annotation" or not self.is_torch

    def _place(self, key: tuple[Label, Label, str]) -> Place:
        pid, tid, category = key
        name = self._titles.get(("thread_name", pid, tid), "")
        if self.is_torch and (category or pid != self._host):
            track = self._track(pid, tid, category)
            title = f"{track.group}: {track.name}"
            return Place(0, self._made_up[pid, track], title, "task", track, category in _GPU_WORK)
        process, number = self._positions[pid], _number(tid)
        if number is None:
            return Place(process, self._made_up[pid, tid], name or str(tid))
        if not self.is_export or number < _FIRST_MADE_UP_TID:
            return Place(process, number, name)
        for start, kind in _EXPORTED_KINDS.items():
            if name.startswith(start) if start.endswith(" ") else name == start:
                return Place(process, number, name, kind)
        group, _, rest = name.partition(": ")
        return Place(
            process, number, name, "task", Track(group, rest) if rest else Track(None, name)
        )

    def _track(self, pid: Label, tid: Label, category: str) -> Track:
        name = self._titles.get(("thread_name", pid, tid))
        if not category:
            label = self._titles.get(("process_labels", pid), "CPU")
            return Track(f"Process {pid}" if label == "CPU" else label, name or str(tid))
        # The tid -1 stands for the whole device.
        name = "device" if tid == -1 else tid if isinstance(tid, str) else f"stream {tid}"
        return Track(f"GPU {pid}", f"{name} {_BESIDE_STREAM.get(category, '')}".strip())

    def _process(self, pid: Label) -> Process:
        number = _number(pid)
        name = self._titles.get(("process_name", pid), "" if number is not None else str(pid))
        rank, host = _rank(self._facts), self._facts.get("host_name")
        if self.is_export and (prefix := _EXPORTED_FACTS.match(name)):
            rank, host = _number(prefix[1] or ""), prefix[2]
            number, name = _number(prefix[3] or pid), name[prefix.end() :]
        if self.is_export and (worker := _EXPORTED_WORKER.fullmatch(name)):
            rank = int(worker[1])
        if number is None:
            # Only the start of such a file is read to open it, so the number must not depend on it.
            number = _FIRST_SPARE - 1 if self.is_torch else self._made_up[pid]
        command = (name,) if name else ()
        host = host.encode("utf-8", "backslashreplace").decode() if isinstance(host, str) else ""
        return Process(number, host, rank, command, 0, self._path)


def origin_of_export(facts: dict[str, Any]) -> int | None:
    """Returns the time that our own export wrote as 0, or None if another tool wrote the file."""
    other = facts.get("otherData")
    return _number(other.get("origin_ns"), 1 << 62) if isinstance(other, dict) else None


def origin(facts: dict[str, Any]) -> int:
    return _number(facts.get("baseTimeNanoseconds"), 1 << 62) or origin_of_export(facts) or 0


def _rank(facts: dict[str, Any]) -> int | None:
    distributed = facts.get("distributedInfo")
    return _number(distributed.get("rank")) if isinstance(distributed, dict) else None


def _number(value: Any, limit: int = 1 << 31) -> int | None:
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 20:
        value = int(value)
    is_whole = isinstance(value, int | Decimal) and 0 <= value < limit and value == int(value)
    return int(value) if is_whole else None
