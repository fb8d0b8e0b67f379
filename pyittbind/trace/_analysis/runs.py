"""Lines up the runs that `diff` compares: task by task, and in time."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from pyittbind.trace._analysis.moved_blocks import pair_moved
from pyittbind.trace._analysis.report import Report
from pyittbind.trace._kinds.base import Row
from pyittbind.trace._read.scan import Site

# An open task counts as stuck once it is this much older than twice the longest one before.
_STUCK_NS = 10**9


class History(NamedTuple):
    """One task's row in each run of each side. It is None where the run never began the task."""

    site: Site
    name_before: str
    before: Sequence[Row | None]
    after: Sequence[Row | None]

    def has_stopped_finishing(self) -> bool:
        """A background thread leaves a task open at exit now and then, and that must not count."""
        left_open = [row for row in self.after if row and row["unfinished"]]
        if not left_open or not finished(self.before):
            return False
        old = [row for row in self.before if row]
        counts = [row["count"] if row else 0 for row in self.before]
        most_open = max(row["unfinished"] for row in old)
        worse = [
            row
            for row in left_open
            if row["unfinished"] > most_open or (min(counts) and not row["count"])
        ]
        was_steady = not most_open and len(set(counts)) == 1
        longest = max(max(row["max_ns"], _age(row)) for row in old)
        return (
            len(worse) == len(self.after)
            or (was_steady and any(row["count"] < counts[0] for row in worse))
            or any(_age(row) > 2 * longest + _STUCK_NS for row in left_open)
        )


def finished(rows: Sequence[Row | None]) -> list[Row]:
    return [row for row in rows if row and row["count"]]


def histories(before: Sequence[Report], after: Sequence[Report]) -> tuple[list[History], list[str]]:
    """Returns every task of either side, and notes on the unnamed blocks that moved."""
    old, new = _by_site(before), _by_site(after)
    successors, notes = pair_moved(old, new)
    never_before, never_after = [None] * len(before), [None] * len(after)
    found = []
    for site, rows in old.items():
        successor = successors.get(site, site)
        later = new.pop(successor, never_after) if successor else never_after
        found.append(History(successor or site, site.name, rows, later))
    found += (History(site, site.name, never_before, rows) for site, rows in new.items())
    return found, notes


def took_turns(before: Sequence[Report], after: Sequence[Report]) -> bool:
    """Tells whether the runs alternated on the same machines, at most two of a side in a row."""
    spans = sorted(
        (run.get("start_ns", 0), run.get("end_ns", 0), side)
        for side, runs in enumerate((before, after))
        for run in runs
    )
    old_hosts, new_hosts = (
        {process.get("host") for run in runs for process in run["processes"]}
        for runs in (before, after)
    )
    streaks = [len(list(same)) for _, same in itertools.groupby(side for *_, side in spans)]
    # Runs that seem to overlap may have been timed by the clocks of different boots.
    in_sequence = all(0 < first[1] <= second[0] for first, second in itertools.pairwise(spans))
    return old_hosts == new_hosts and in_sequence and len(streaks) > 2 and max(streaks) <= 2


def _age(row: Row) -> float:
    return float(row["unfinished_ns"] / max(row["unfinished"], 1))


def _by_site(runs: Sequence[Report]) -> dict[Site, list[Row | None]]:
    sites: dict[Site, list[Row | None]] = {}
    for number, run in enumerate(runs):
        for row in run["tasks"]:
            site = Site(row["kind"], row["domain"], row["name"])
            sites.setdefault(site, [None] * len(runs))[number] = row
    return sites
