"""Adds what PyTorch's profiler has saved to the recording, on our clock."""

import bisect
import collections
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pyittbind import _arguments, _lib, trace
from pyittbind._annotations import _nested, _relations, _tracks
from pyittbind._attach import _binding
from pyittbind._auto.torch._tasks import ENCLOSING
from pyittbind._core import _handles, _ids, _table, _values
from pyittbind.trace.events import Relation, Task

_BEGIN, _END, _ARGUMENT = range(3)  # ReplayedKind
_RANGES = ("cpu_op", "user_annotation")
# The profiler's own bookkeeping, which would be most of the bytes.
_NEEDLESS_ARGUMENTS = {"Ev Idx", "Record function id", "Fwd thread id", "External id"}


def merge(file: Path, stopped_ns: int, edges: list[tuple[int, int, bool]]) -> str | None:
    """Returns the name of a range that was still open when the profiler stopped, if any."""
    offset, profile = _wall_clock_offset(), trace.open(file)
    ids: dict[Any, int] = collections.defaultdict(_binding.shim.pyittbind_generate_id)
    threads: dict[int, list[Task]] = collections.defaultdict(list)
    relations, cut_short = [], None
    for event in profile.events():
        if isinstance(event, Relation):
            relations.append(event)
        elif isinstance(event, Task):
            task = event._replace(start_ns=event.start_ns - offset)
            if task.track:
                _add_to_track(task, ids[task.id] if task.id else 0)
            # An open range lasts to the profile's end or, in older releases, has no duration.
            elif task.domain in _RANGES and (task.end_ns > stopped_ns or not task.duration_ns):
                cut_short = task.name if task.start_ns < stopped_ns else cut_short
            elif task.end_ns <= stopped_ns:
                threads[task.tid].append(task)
    collector = _lib.load(getattr(_binding.own_collector(), "_name", ""), _lib.STEPS, keep_gil=True)
    for tid, tasks in threads.items():
        _move_edges(tasks, [edge[1:] for edge in edges if edge[0] == tid])
        calls = [_lib.ReplayedCall(*call) for call in _calls(tasks, ids)]
        array = (_lib.ReplayedCall * len(calls))(*calls)
        collector.pyittbind_collector_replay(tid, array, len(calls))
    for relation in relations:
        if relation.head in ids and relation.tail in ids:
            head, tail = (_id(ids[one]) for one in (relation.head, relation.tail))
            _relations.relation(head, "dependent_on", tail, domain=relation.domain)
    for warning in profile.warnings:
        _binding.warn(f"--torch-profiler: {warning}")
    return cut_short


def _wall_clock_offset() -> int:
    """The profiler uses the wall clock. The quickest of a few readings is the most exact."""
    readings = [(time.monotonic_ns(), time.time_ns(), time.monotonic_ns()) for _ in range(20)]
    before, wall, after = min(readings, key=lambda one: one[2] - one[0])
    return wall - (before + after) // 2


def _id(number: int) -> _ids.Id:
    return _ids.Id(_table.GENERATED_ID, number)


def _arguments_of(task: Task) -> Iterator[tuple[str, Any]]:
    return (item for item in task.args.items() if item[0] not in _NEEDLESS_ARGUMENTS)


def _add_to_track(task: Task, number: int) -> None:
    assert task.track
    with _tracks.track(task.track.group or None, task.track.name):
        named = _id(number) if number else None
        _nested.task_begin(task.name, domain=task.domain, id=named, timestamp=task.start_ns)
        if handle := _handles.live(task.domain):
            for key, value in _arguments_of(task):
                _values.send(handle, _lib.IttId(), key, _values.checked(value, key))
        _nested.task_end(domain=task.domain, timestamp=task.end_ns)


def _move_edges(tasks: list[Task], edges: list[tuple[int, bool]]) -> None:
    """Does to the profiler's operators what our hooks do to those that are recorded live."""
    places = sorted(
        (task.start_ns, task.end_ns, place)
        for place, task in enumerate(tasks)
        if task.name.startswith(ENCLOSING)
    )
    for time_ns, is_start in edges:
        found = bisect.bisect_left(places, (time_ns,)) - 1
        while found >= 0 and places[found][1] < time_ns:
            found -= 1
        if found >= 0:
            _, end, place = places[found]
            start = time_ns if is_start else tasks[place].start_ns
            duration = (end if is_start else time_ns) - start
            tasks[place] = tasks[place]._replace(start_ns=start, duration_ns=duration)


def _calls(tasks: list[Task], ids: dict[Any, int]) -> Iterator[tuple[Any, ...]]:
    ends: list[int] = []
    for task in sorted(tasks, key=lambda one: (one.start_ns, -one.end_ns, one.depth)):
        while ends and ends[-1] <= task.start_ns:
            yield _END, ends.pop()
        domain, name = _handles.domain_state(task.domain)[0], _handles.string(task.name)
        yield _BEGIN, task.start_ns, domain, name, None, ids[task.id] if task.id else 0
        for key, value in _arguments_of(task):
            is_number = isinstance(value, int) and abs(value) < 2**63
            stored = (None, value) if is_number else (_arguments.encode(str(value)), 0)
            yield _ARGUMENT, task.start_ns, None, _handles.string(key), *stored
        ends.append(min([task.end_ns, *ends[-1:]]))
    while ends:
        yield _END, ends.pop()
