"""Finds out whether the process that writes a packed file is alive, and until when it was.

docs/format.md describes the signs of life. Looking for them changes nothing in the file.
"""

import enum
import fcntl
import functools
import os
import time
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from pyittbind._record._witness import FOUND_OPEN, NEVER_LOCKED
from pyittbind.trace._read.layouts import FILE_HEADER, LOST_KIND, TIME_LIMIT

State = Literal["alive", "ended", "killed", "unknown"]

# The sampler and `pyittbind run` each give a sign of life at least once a second.
FRESH_NS = 3 * 10**9
# The reader's own kind of call that has only a time. See native/reader/rows.h.
LAST_TIME_KIND = LOST_KIND + 1
_DISKS = {"ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "tmpfs", "overlay", "squashfs"}


class Evidence(enum.IntEnum):
    """Where `Life.until` comes from. native/reader/rows.h says what follows from each."""

    RECORDED = 0
    OWN_CLOCK = 1
    WALL_CLOCK = 2


class Life(NamedTuple):
    """What is known about a process without reading its records. Times are on its own clock."""

    state: State = "unknown"
    # It was alive at this time, and its file has every event up to then. Its records may be later.
    until: int = 0
    evidence: Evidence = Evidence.RECORDED
    # The time at which we looked, or 0. For another host it is only as good as the wall clocks.
    now: int = 0
    # Whether it ran on another host, whose lock we may be unable to see.
    may_be_alive: bool = False


class Moment(NamedTuple):
    """A reading of this machine's clocks, which all the files of one reading share."""

    monotonic_ns: int
    realtime_ns: int

    @classmethod
    def now(cls) -> "Moment":
        return cls(time.monotonic_ns(), time.time_ns())


class _Locks(enum.Enum):
    """What a file system shows of the locks that other hosts hold."""

    SHOWN = enum.auto()
    MAYBE_HIDDEN = enum.auto()
    # It is a disk of this machine, so another host's file is most likely a copy.
    LOCAL_DISK = enum.auto()


def look(descriptor: int, moment: Moment) -> Life:
    """The file must have a header. Before that, our lock could keep its writer from taking one."""
    # Test the lock first. If it is free, the header can no longer change.
    is_locked = _is_locked(descriptor)
    padded = os.pread(descriptor, FILE_HEADER.itemsize, 0).ljust(FILE_HEADER.itemsize, b"\0")
    header, facts = np.frombuffer(padded, FILE_HEADER)[0], os.fstat(descriptor)
    began, ended, found = (int(header[name]) for name in ("monotonic_ns", "ended", "found_closed"))
    is_here = header["boot_id"] == _boot_id() and moment.monotonic_ns >= began
    elapsed = moment.realtime_ns - int(header["realtime_ns"])
    now = moment.monotonic_ns if is_here else min(max(began + elapsed, 0), TIME_LIMIT)
    witnessed = found - FOUND_OPEN if 0 < found - FOUND_OPEN < TIME_LIMIT else 0

    life = Life("unknown", witnessed, now=now, may_be_alive=True)
    if ended:
        life = Life("ended", ended if ended < TIME_LIMIT else 0, now=now)
    elif header["version"] == 1 or found == NEVER_LOCKED or is_locked is None:
        pass
    elif is_locked and is_here:
        life = Life("alive", now, Evidence.OWN_CLOCK, now)
    elif is_locked and witnessed:
        life = Life("alive", witnessed, now=now)
    elif is_locked:
        life = Life("alive", now, Evidence.WALL_CLOCK, now)
    elif is_here or (locks := _locks_of(facts.st_dev)) is _Locks.SHOWN:
        life = Life("killed", witnessed, now=now)
    elif witnessed and abs(now - witnessed) < FRESH_NS:
        life = life._replace(state="alive")
    elif locks is _Locks.LOCAL_DISK:
        life = life._replace(state="killed")
    if header["dropped"] or facts.st_size < header["size"]:
        # A task that seems open may have ended among the events that are missing.
        return life._replace(until=0, evidence=Evidence.RECORDED)
    return life


def _is_locked(descriptor: int) -> bool | None:
    """Returns None if the file system has no locks."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    except BlockingIOError:
        return True
    except OSError:
        return None
    try:
        # On an NFS server, the flock of a client is a lock of this other kind.
        os.lockf(descriptor, os.F_TEST, 0)
    except OSError as error:
        return isinstance(error, PermissionError | BlockingIOError)
    return False


@functools.cache
def _boot_id() -> bytes | None:
    try:
        return Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
    except OSError:
        return None


@functools.cache
def _locks_of(device: int) -> _Locks:
    try:
        mounts = Path("/proc/self/mountinfo").read_text(errors="replace")
    except OSError:
        return _Locks.MAYBE_HIDDEN
    for line in mounts.splitlines():
        if line.split()[2] == f"{os.major(device)}:{os.minor(device)}":
            kind, *_, options = line.partition(" - ")[2].split()
            return _locks_on(kind, options.split(","))
    # The subvolumes of btrfs and the layers of an overlay have device numbers of their own.
    return _Locks.LOCAL_DISK


def _locks_on(kind: str, options: list[str]) -> _Locks:
    if kind in _DISKS:
        return _Locks.LOCAL_DISK
    option = {"nfs": "local_lock=none", "nfs4": "local_lock=none", "lustre": "flock"}.get(kind)
    return _Locks.SHOWN if option in options or kind == "ceph" else _Locks.MAYBE_HIDDEN
