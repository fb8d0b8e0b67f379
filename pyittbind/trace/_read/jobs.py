"""Works out which of a trace's processes belong together: as one job, family or rank."""

import bisect
from collections.abc import Mapping

from pyittbind.trace._read.families import role
from pyittbind.trace._read.recording import ProcessRecording
from pyittbind.trace._read.selection import Window

# The two highest bits of the header's field `job`. See docs/format.md.
_GUESSED, _CLAIMED, _APPENDED = 1, 2, 3


def mixed_jobs(recordings: list[ProcessRecording]) -> list[str]:
    """Warns if the files are surely of several jobs, and were not put together with `append`."""
    numbers = (one.job for one in recordings if one.job is not None)
    jobs = {0 if job >> 62 == _GUESSED else job for job in numbers if job >> 62 != _APPENDED}
    # A process that knows no job may be the one that started the launcher.
    if not any(job >> 62 == _CLAIMED for job in jobs):
        jobs.discard(0)
    if len(jobs) < 2:
        return []
    return [f"this folder holds the recordings of {len(jobs)} jobs, and the totals mix them"]


def share_ring_window(recordings: list[ProcessRecording]) -> None:
    """Gives the rings of a job one window: the stretch of time that every one of them has kept."""
    jobs: dict[int | None, list[ProcessRecording]] = {}
    for one in recordings:
        if one.shares_window:
            jobs.setdefault(one.job, []).append(one)
    for rings in jobs.values():
        if len(rings) < 2:
            continue
        starts = [(one.ring_start(), one.offset) for one in rings]
        latest = max((start + offset for start, offset in starts if start), default=0)
        for one in rings:
            one.job_start = max(latest - one.offset, 0)


def follow_cuts(
    recordings: list[ProcessRecording], extents: Mapping[ProcessRecording, Window]
) -> None:
    """Gives a process that made no cut those of its nearest ancestor that did.

    It gets only those that matter between its first and last events, which `extents` gives.
    """
    cuts: dict[tuple[str, int | None, int], dict[int, str]] = {}
    for one in recordings:
        cuts.setdefault((one.boot, one.job, one.process.pid), {}).update(one.cuts)
    times = {key: sorted(made) for key, made in cuts.items() if made}
    for one, (first, last) in extents.items():
        elders = [key for pid in one.ancestors if (key := (one.boot, one.job, pid)) in times]
        # A forked child starts with a copy of its parent's cut, so an ancestor may follow too.
        own, leader = one.cuts, None
        for key in elders:
            if not _is_inherited(own, cuts[key], times[key]):
                break
            own, leader = cuts[key], key
        if leader:
            start = max(bisect.bisect_right(times[leader], first) - 1, 0)
            stop = bisect.bisect_right(times[leader], last)
            one.followed_cuts = {time: own[time] for time in times[leader][start:stop]}


def _is_inherited(own: dict[int, str], elders: dict[int, str], times: list[int]) -> bool:
    """Whether `own` has nothing but the cut that was in force in the ancestor."""
    if len(own) != 1:
        return not own
    [(time, name)] = own.items()
    position = bisect.bisect_right(times, time)
    return position > 0 and elders[times[position - 1]] == name


def unclear_ranks(recordings: list[ProcessRecording]) -> list[str]:
    """Warns if a report by rank puts processes into one row that may be different ranks."""
    # A DataLoader's workers belong to their trainer's rank.
    recordings = [one for one in recordings if not role(one)] or recordings[:1]
    hosts: dict[int | None, list[str]] = {}
    for recording in recordings:
        hosts.setdefault(recording.process.rank, []).append(recording.process.host)
    unranked = len(hosts.pop(None, []))
    if not hosts:
        reason = "no process has a rank"
    elif unranked > 1:
        reason = f"{unranked} of {len(recordings)} processes have no rank"
    elif len(hosts) == 1 and len(recordings) - unranked > 1:
        reason = f"{len(recordings) - unranked} processes all have rank {next(iter(hosts))}"
    elif split := [rank for rank, names in hosts.items() if len(set(names)) > 1]:
        reason = f"several machines have a rank {split[0]}"
    else:
        return []
    return [f"cannot tell ranks apart: {reason}; call set_rank() in each, or use --by process"]
