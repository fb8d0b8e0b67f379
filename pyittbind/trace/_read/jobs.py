"""Words the warnings about processes that a report would wrongly take together."""

from pyittbind.trace._read.recording import ProcessRecording

# The two highest bits of the header's field `job`. See docs/format.md.
_CLAIMED, _APPENDED = 2, 3


def mixed_jobs(recordings: list[ProcessRecording]) -> list[str]:
    """Warns if the files are surely of several jobs, and were not put together with `append`."""
    jobs = {one.job for one in recordings if one.job is not None and one.job >> 62 != _APPENDED}
    # A process that knows no job may be the one that started the launcher.
    if not any(job >> 62 == _CLAIMED for job in jobs):
        jobs.discard(0)
    if len(jobs) < 2:
        return []
    return [f"this folder holds the recordings of {len(jobs)} jobs, and the totals mix them"]


def unclear_ranks(recordings: list[ProcessRecording]) -> list[str]:
    """Warns if a report by rank puts processes into one row that may be different ranks."""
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
