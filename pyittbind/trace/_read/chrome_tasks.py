"""Turns the events of Chrome's JSON into tasks, markers, counter samples and arrows."""

import enum
from collections import defaultdict

import numpy as np

from pyittbind.trace._read import layouts
from pyittbind.trace._read.arrays import Array, Numbering
from pyittbind.trace._read.chrome_events import NO_TIME, Events, Site
from pyittbind.trace._read.chrome_places import ASYNC_BEGINS, ASYNC_ENDS, Place, Places, origin
from pyittbind.trace._read.grouping import latest
from pyittbind.trace._read.layouts import NEVER_ENDS
from pyittbind.trace._read.library import Handle, checked, library


class Role(enum.IntEnum):
    NONE = 0
    TASK = 1
    MARKER = 2
    COUNTER = 3
    ARROW = 4


_ROLES = {
    **dict.fromkeys(("X", "B", *ASYNC_BEGINS), Role.TASK),
    **dict.fromkeys("iInR", Role.MARKER),
    "C": Role.COUNTER,
}
_BEGINS, _ENDS, _ARROWS = ("B", *ASYNC_BEGINS), ("E", *ASYNC_ENDS), ("s", "t", "f")


class Happenings:
    """What each event stands for. Every array has an item for each row of the `Events`."""

    def __init__(self, events: Events, places: Places) -> None:
        self._problems, self._places, self._sites = events.problems, places, places.sites
        rows = events.rows()
        self.site, self._link = rows["site"], rows["link"]
        self._is_timed = rows["time"] != NO_TIME
        self._count("events left out for lack of a valid time or duration: {}", ~self._is_timed)
        self.start = self._on_axis(rows["time"], origin(events.facts))
        self.role = self._by_site(list(map(self._role, self._sites)), np.uint8) * self._is_timed
        is_task, duration = self.role == Role.TASK, rows["duration"]
        is_complete = self._has_phase("X") & (duration >= 0)
        self.end = np.where(
            is_task, np.where(is_complete, self.start + duration, NEVER_ENDS), self.start
        )
        # Our own export gives an unfinished task the duration for which it had been open.
        self.unfinished = np.flatnonzero(self._says_unfinished(events) & is_complete & is_task)
        self.open_until = self.end[self.unfinished]
        self.end[self.unfinished] = NEVER_ENDS
        # `place` is a position in this list. Each place has its own nesting.
        self.places: list[Place] = []
        self.place = self._find_places()
        # The row that ends a task, if that is another event. It may have arguments too.
        self.closer = np.full(len(rows), -1, np.int32)
        self._pair_ends()
        self._separate_overlapping_kernels()
        # For an arrow, these are the rows of the two tasks.
        self.source, self.target = np.full((2, len(rows)), -1, np.int32)
        self._join_arrows()
        known = {*_ROLES, *_ENDS, *_ARROWS}
        if others := sorted({site.phase for site in self._sites} - known):
            phases = ", ".join(map(ascii, others[:10])).replace("{", "{{").replace("}", "}}")
            self._count(
                f"events left out for their phase ({phases}): {{}}", self._has_phase(*others)
            )

    @staticmethod
    def _says_unfinished(events: Events) -> Array:
        counts = events.rows()["args"]
        found = np.zeros(len(counts), bool)
        if "itt.unfinished" in events.keys:
            flags = np.flatnonzero(events.arguments()[:, 0] == events.keys["itt.unfinished"])
            found[np.searchsorted(np.cumsum(counts), flags, "right")] = True
        return found

    def _role(self, site: Site) -> Role:
        # The span over a whole profile is no work, and would come first in every report.
        is_marker = self._places.is_whole_profile(site) and site.phase == "X"
        return Role.MARKER if is_marker else _ROLES.get(site.phase, Role.NONE)

    def _by_site(self, values: list[int] | list[bool] | list[Role], dtype: type) -> Array:
        return np.array(values, dtype).take(self.site)

    def _has_phase(self, *phases: str) -> Array:
        found: Array = self._by_site([site.phase in phases for site in self._sites], bool)
        found &= self._is_timed
        return found

    def _count(self, problem: str, mask: Array) -> None:
        self._problems[problem] += int(np.count_nonzero(mask))

    def _on_axis(self, times: Array, base: int) -> Array:
        known = times[self._is_timed]
        # A tool that has rewritten the file may have added the base already.
        if len(known) and int(known.min()) + base >= layouts.TIME_LIMIT:
            base = 0
        if (earliest := int(known.min(initial=0)) + base) < 0:
            self._problems["it has negative times, so all were moved by {} ns"] = -earliest
            base -= earliest
        moved: Array = np.clip(times + base, 0, layouts.TIME_LIMIT)
        return moved

    def _find_places(self) -> Array:
        numbers: Numbering[Place] = Numbering()
        self.places = numbers.keys
        return self._by_site([numbers(self._places.of(site)) for site in self._sites], np.int32)

    def _pair_ends(self) -> None:
        rows = np.flatnonzero(self._has_phase(*_BEGINS, *_ENDS))
        rows = rows[np.argsort(self.start[rows], kind="stable")]
        stacks: dict[tuple[object, ...], list[int]] = defaultdict(list)
        for row in map(int, rows):
            site = self._sites[self.site[row]]
            if site.phase in ("B", "E"):
                keys: list[tuple[object, ...]] = [(site.pid, site.tid)]
            else:
                # An end without a name takes the latest begin with its id, whatever that is called.
                keys = [(site.pid, self._link[row], name) for name in (site.name or None, None)]
            if site.phase in _BEGINS:
                for key in dict.fromkeys(keys):
                    stacks[key].append(row)
                continue
            stack = stacks[keys[0]]
            while stack and self.closer[stack[-1]] >= 0:
                stack.pop()
            if stack:
                begin = stack.pop()
                self.end[begin], self.closer[begin] = self.start[row], row
            else:
                self._problems["ends left out for lack of a begin: {}"] += 1

    def _separate_overlapping_kernels(self) -> None:
        """A kernel may start before the previous one has ended, and is then not its child."""
        is_stream = np.array([place.is_stream for place in self.places], bool)
        rows = np.flatnonzero(is_stream[self.place] & (self.role == Role.TASK))
        rows = rows[np.argsort(self.start[rows], kind="stable")]
        slices = np.zeros(len(rows), layouts.SLICE)
        slices["start"], slices["end"] = self.start[rows], self.end[rows]
        slices["band"] = self.place[rows]
        reader = library()
        lanes = Handle(reader.pyittbind_reader_open_lanes(), reader.pyittbind_reader_close_lanes)
        checked(reader.pyittbind_reader_place(lanes, slices.ctypes.data, len(slices)))
        moved = np.flatnonzero(slices["lane"])
        pairs = np.column_stack([slices["band"][moved], slices["lane"][moved]])
        distinct, positions = np.unique(pairs, axis=0, return_inverse=True)
        self.place[rows[moved]] = len(self.places) + positions.ravel()
        self.places += [self.places[place] for place in distinct[:, 0]]

    def _join_arrows(self) -> None:
        """Joins each step or end of a flow to the start or step before it."""
        sources, targets = (np.flatnonzero(self._has_phase(*one)) for one in ("st", "tf"))
        if not len(sources) and not len(targets):
            return
        tasks = self._tasks_of_flows()
        # A step must not find itself.
        times = self.start[targets] - self._has_phase("t")[targets]
        found = latest([self._link[sources]], self.start[sources], [self._link[targets]], times)
        ends, starts = targets[found >= 0], sources[found[found >= 0]]
        first, second = tasks[starts], tasks[ends]
        process = np.array([place.process for place in self.places])
        is_whole = (first >= 0) & (second >= 0) & (first != second) & (self._link[ends] >= 0)
        is_whole &= process[self.place[starts]] == process[self.place[ends]]
        arrows = ends[is_whole]
        self.role[arrows] = Role.ARROW
        self.source[arrows], self.target[arrows] = first[is_whole], second[is_whole]
        self.place[arrows] = self.place[second[is_whole]]
        if self._places.is_torch:
            # It writes half an arrow for each call to CUDA that launches nothing.
            self._count("arrows left out for lack of a task at one end: {}", ~is_whole)
        else:
            unused = self._has_phase(*_ARROWS)
            unused[arrows] = unused[starts[is_whole]] = False
            self._count("flow events left out, as joining no two tasks of a process: {}", unused)

    def _tasks_of_flows(self) -> Array:
        """Returns the row of the task that each flow event belongs to, or -1."""
        threads: Numbering[tuple[object, object]] = Numbering()
        thread = self._by_site([threads((site.pid, site.tid)) for site in self._sites], np.int32)
        is_task = self._has_phase("X", "B") & (self.role == Role.TASK)
        is_task &= self._by_site(list(map(self._places.takes_arrows, self._sites)), bool)
        # Most writers put a flow event right after its task. That also settles which of several
        # tasks with the same start is meant.
        tasks: Array = np.maximum.accumulate(np.where(is_task, np.arange(len(is_task)), -1))
        is_found = (tasks >= 0) & (thread[tasks] == thread) & (self.start[tasks] == self.start)
        tasks[~is_found] = -1
        is_sought = self._has_phase(*_ARROWS) & ~is_found
        rows = np.flatnonzero((is_sought | is_task) & np.isin(thread, thread[is_sought]))
        # Without "bp": "e", the end of a flow belongs to the next task, not the enclosing one.
        takes_next = [site.phase == "f" and site.mode != "e" for site in self._sites]
        turn = np.where(is_task, 1, np.where(self._by_site(takes_next, bool), 0, 2))[rows]
        order = np.lexsort((-self.end[rows], turn, self.start[rows]))
        stacks: dict[int, list[int]] = defaultdict(list)
        waiting: dict[int, list[int]] = defaultdict(list)
        for row, step in zip(rows[order], turn[order], strict=True):
            stack = stacks[thread[row]]
            while stack and self.end[stack[-1]] < self.start[row]:
                stack.pop()
            if step == 0:
                waiting[thread[row]].append(row)
            elif step == 1:
                stack.append(row)
                for earlier in waiting.pop(thread[row], ()):
                    tasks[earlier] = row
            elif stack:
                tasks[row] = stack[-1]
        return tasks
