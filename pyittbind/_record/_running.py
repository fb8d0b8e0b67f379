"""Starts, shares, moves and stops the recordings of `record()`.

A folder gets at most one of the collector's recordings, since two would put each event there twice.
So several `Recording` objects may share one. The caller must hold the package's lock.
"""

import atexit
import contextlib
import ctypes
import os
from pathlib import Path

from pyittbind._attach import _binding
from pyittbind._auto import _sources
from pyittbind._errors import Error
from pyittbind._record import _children, _claims, _folders, _job, _workers

# Oldest first.
_running: list["Running"] = []
# The real paths of the folders that this process has recorded into.
_visited: set[str] = set()


class Running:
    def __init__(self, collector: ctypes.CDLL, folder: Path, variables: dict[str, str]) -> None:
        self.variables = variables
        self.pid = os.getpid()
        self.holders = 1
        self.claim: _claims.Claim | None = None
        self._collector = collector
        pairs = [os.fsencode(f"{name}={value}") for name, value in variables.items()]
        # A collector of a later release writes no newer format than this one, which we can read.
        pairs.append(b"PYITTBIND_FORMAT=2")
        self._number: int = collector.pyittbind_collector_start(_binding.lib.text_array(pairs))
        if not self._number:
            raise Error("too many recordings and subscriptions are open; stop one first")
        _running.append(self)
        _pass_to_children()
        self._earlier_workers = _begin_in(folder)
        _follow_options()

    def let_go(self) -> None:
        self.holders -= 1
        if not self.holders:
            self.stop()

    def stop(self) -> None:
        if self not in _running:
            return
        _running.remove(self)
        _follow_options()
        _pass_to_children()
        self._note_staying_workers()
        self._collector.pyittbind_collector_stop(self._number)
        self.leave_folder()

    def move(self, path: str) -> None:
        self._note_staying_workers()
        self.variables = self.variables | _children.moved(self.variables, path)
        _pass_to_children()
        self._earlier_workers = _move_collector(self._collector, path)

    def leave_folder(self) -> None:
        claim, self.claim = self.claim, None
        if claim and self.pid == os.getpid():
            with contextlib.suppress(OSError):
                claim.leave()

    def _note_staying_workers(self) -> None:
        folder = self.variables.get(_children.OUTPUT)
        # This is not printed, since it does no harm if the workers stay idle.
        if folder and (message := _workers.too_late(Path(folder), self._earlier_workers)):
            self._collector.pyittbind_collector_note(os.fsencode(message))


def _pass_to_children() -> None:
    _children.pass_on([one.variables for one in _running])


def _follow_options() -> None:
    _sources.follow([*_children.inherited.values(), *(one.variables for one in _running)])


def _begin_in(folder: Path) -> list[_workers.Worker]:
    """Gives a new trace its warnings. Returns the workers that are older than it."""
    _visited.add(os.path.realpath(folder))
    _binding.repeat_notes()
    workers = _workers.running()
    if message := _workers.too_early(folder, workers):
        _binding.warn(message)
    return workers


def _writes_into(variables: dict[str, str], folder: Path) -> bool:
    output = variables.get(_children.OUTPUT)
    return bool(output and os.path.realpath(output) == os.path.realpath(folder))


def started_here(folder: Path) -> Running | None:
    """The recording into `folder` that this process, or one that it was forked from, started."""
    return next((one for one in _running if _writes_into(one.variables, folder)), None)


def _from_parents() -> list[dict[str, str]]:
    forked = [one.variables for one in _running if one.pid != os.getpid()]
    return [*_children.inherited.values(), *forked]


def is_inherited(folder: Path) -> bool:
    """Whether this process has been recording into `folder` since it started."""
    return any(_writes_into(variables, folder) for variables in _from_parents())


def leave_inherited(collector: ctypes.CDLL, folder: Path) -> None:
    """Ends a Lightning worker's part of the recording that the same script began in its parent.

    Any other process goes on with an inherited recording, which only the parent ends.
    """
    newest = _children.newest_inherited()
    is_scripts = _children.LIFELINE in newest and _writes_into(newest, folder)
    if is_scripts and not _running and _job.is_lightning():
        _children.leave_newest_inherited(collector)


def is_shared(folder: Path, variables: dict[str, str], *, overwrite: bool, append: bool) -> bool:
    """Whether a call of `record()` is to share a recording into `folder` that is under way."""
    if is_inherited(folder):
        in_force = {(name.rstrip("_0123456789"), value) for name, value in os.environ.items()}
    elif earlier := started_here(folder):
        if overwrite:  # A notebook's cell that is run again does this.
            earlier.stop()
        if not append:
            return False
        in_force = set(earlier.variables.items())
    else:
        return False
    if {name for name, _ in variables.items() - in_force} - {_children.OUTPUT}:
        _binding.warn(f"{folder} is being recorded already, so record() keeps the earlier settings")
    return True


def chosen_by_parent(call_site: str) -> Path | None:
    """The folder that a parent process got from the same call of `record()`."""
    for variables in _from_parents():
        if variables.get(_children.CALL_SITE) == call_site and variables.get(_children.OUTPUT):
            return Path(variables[_children.OUTPUT])
    return None


def claim(folder: Path | None, *, overwrite: bool, append: bool) -> _claims.Claim:
    """Claims `folder` for this process's job, or else the first free one of the default names."""
    job = _job.of_program()
    if folder:
        wanted = _claims.ProgramClaim(folder, job, was_here=os.path.realpath(folder) in _visited)
        try:
            wanted.join(overwrite=overwrite, append=append)
        except _claims.TakenError as error:  # The program gets only the public class.
            raise Error(*error.args) from None
        return wanted
    # A folder that exists may be one that another rank has just made.
    return _claims.join_first_free(
        _claims.ProgramClaim(name.absolute(), job)
        for name in _folders.default_names()
        if os.path.realpath(name) not in _visited and not (job.size == 1 and os.path.lexists(name))
    )


def set_ring(collector: ctypes.CDLL, seconds: str) -> None:
    """Changes the ring of every recording. Later children follow."""
    collector.pyittbind_collector_control(b"__sea_set_ring", seconds.encode())
    _children.set_inherited_rings(seconds)
    for one in _running:
        one.variables = one.variables | {_children.RING: seconds}
    _pass_to_children()
    if message := _workers.keeping_ring(_workers.running()):
        _binding.warn(message)


def move(collector: ctypes.CDLL, path: str) -> None:
    """Moves the newest recording to `path`, which is empty to stop it. Later children follow."""
    *others, _ = [*_children.inherited.values(), *(one.variables for one in _running)]
    if path and any(_writes_into(variables, Path(path)) for variables in others):
        _binding.warn(f"another recording is writing into {path}, so set_output() does nothing")
        return
    is_new = path and os.path.realpath(path) not in _visited and not is_inherited(Path(path))
    # The ranks of a job move one after another, so they expect to find each other's files.
    is_taken = is_new and _folders.recordings(Path(path)) and _job.of_program().size == 1
    if _running:
        _running[-1].move(path)
    else:
        for variables in _children.inherited.values():
            _visited.add(os.path.realpath(variables.get(_children.OUTPUT) or os.devnull))
        _children.move_inherited(path)
        _move_collector(collector, path)
    if is_taken:
        _binding.warn(f"{path} already held a recording, and set_output() has added to it")


def _move_collector(collector: ctypes.CDLL, path: str) -> list[_workers.Worker]:
    collector.pyittbind_collector_control(b"__sea_set_folder", os.fsencode(path))
    return _begin_in(Path(path)) if path else []


@atexit.register
def _leave_folders() -> None:
    # The recordings themselves go on, since events still arrive during exit.
    for one in _running:
        one.leave_folder()
