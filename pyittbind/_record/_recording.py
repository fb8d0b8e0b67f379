"""Recording from inside a running process, and steering a recording that is under way."""

from __future__ import annotations

import os
import sys

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes
    from pathlib import Path
    from types import ModuleType

    from typing_extensions import Self, Unpack

    from pyittbind._record._running import Running
    from pyittbind._record._settings import PathLike, RecordOptions
    from pyittbind.trace import Trace


class Recording:
    """What `record()` started. It ends at `stop()`, or with its `with` block."""

    def __init__(self, collector: ctypes.CDLL, path: Path, variables: dict[str, str]) -> None:
        from pyittbind._record import _running

        self.path = path
        self._is_running = True
        self._is_replaced = False
        self._collector = collector
        self._variables = variables
        # This stays None if the recording is a parent's.
        self._shared: Running | None = None
        with _binding.lock():
            if _running.is_inherited(path):
                return
            self._shared = _running.started_here(path)
            if self._shared:
                self._shared.holders += 1
            else:
                self._shared = _running.Running(collector, path, variables)

    def stop(self) -> None:
        """Ends the recording. Tasks that are still open stay unfinished in it."""
        from pyittbind._record import _running

        with _binding.lock():
            was_running, self._is_running = self._is_running, False
            shared, self._shared = self._shared, None
            if shared:
                shared.let_go()
            elif was_running:
                _running.leave_inherited(self._collector, self.path)

    def open(self) -> Trace:
        """The trace, as far as it has been recorded."""
        from pyittbind import trace
        from pyittbind._auto import _options
        from pyittbind._record import _folders

        self._check_not_replaced()
        if not _folders.recordings(self.path):
            hint = "record(auto=True) sees Python without annotations, and torch=True PyTorch"
            if _options.asks_for_python(self._variables):
                hint = "it ended before the first sample, or its options cover none of what ran"
            raise Error(f"nothing was recorded into {self.path}; {hint}")
        return trace.open(self.path)

    def _check_not_replaced(self) -> None:
        if self._is_replaced:
            raise Error(
                f"a later recording has replaced this one in {self.path}; "
                "to keep a recording, give it a folder of its own"
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __fspath__(self) -> str:
        self._check_not_replaced()
        return os.fspath(self.path)

    def __repr__(self) -> str:
        state = "running" if self._is_running else "stopped"
        return f"<Recording into {str(self.path)!r}, {'replaced' if self._is_replaced else state}>"


def preload(*, nvtx: bool = True) -> None:
    """Lets libraries imported after this call be recorded later. Records nothing itself.

    >>> pyittbind.preload()
    >>> import torch

    With `nvtx=False`, libraries that use NVTX are left alone.
    """
    from pyittbind._record import _clients

    _clients.warn_of_missed_libraries(_clients.invite(nvtx=nvtx), nvtx=nvtx)


def record(
    output: PathLike | None = None,
    *,
    overwrite: bool = False,
    append: bool = False,
    **options: Unpack[RecordOptions],
) -> Recording:
    """Starts recording this process and its new children into the folder `output`.

    >>> with pyittbind.record("trace") as recording:
    ...     train()
    >>> recording.open().summary()

    With no `output`, a new folder is made. One that holds a recording is refused, unless that is
    to be deleted (`overwrite`) or added to (`append`). The ranks of one job share the folder. The
    other options are those of `pyittbind run`. Raises Error under a collector that is not ours.

    In a notebook, a cell that is run again removes the folders that it got with no `output`.
    """
    from pathlib import Path

    from pyittbind._record import _children, _clients, _running, _settings

    if overwrite and append:
        raise ValueError("overwrite and append exclude each other")
    variables = _settings.variables({**options, "output": output})
    nvtx = _settings.VARIABLES["nvtx"] not in variables
    collector = _clients.invite(nvtx=nvtx)
    notebook = _notebook_support()
    with _binding.lock():
        if output is None:
            # Lightning's workers run the whole script again, and mean the folder that it got first.
            variables[_children.CALL_SITE] = _call_site()
            folder = _running.chosen_by_parent(variables[_children.CALL_SITE])
        else:
            folder = Path(output).absolute()
        if folder and _running.is_shared(folder, variables, overwrite=overwrite, append=append):
            recording = Recording(collector, folder, variables)
        else:
            claim = _running.claim(folder, overwrite=overwrite, append=append)
            variables |= _settings.variables({"output": claim.folder})
            variables |= claim.job.variables(append=append)
            if claim.running_note.exists():
                variables[_children.LIFELINE] = str(claim.running_note)
            try:
                if notebook:
                    notebook.prepare(claim, is_named=folder is not None, append=append)
                recording = Recording(collector, claim.folder, variables)
            except BaseException:
                claim.leave()
                raise
            if recording._shared:
                recording._shared.claim = claim
        if notebook:
            notebook.recordings.add(recording)
    try:
        _clients.warn_of_missed_libraries(collector, nvtx=nvtx)
    except BaseException:
        # A filter has made the warning an error, so the caller never gets the recording to stop.
        recording.stop()
        raise
    return recording


def _notebook_support() -> ModuleType | None:
    if "ipykernel" not in sys.modules:
        return None
    from pyittbind._record import _cell_folders, _cells

    return _cell_folders if _cells.kernel() else None


def _call_site() -> str:
    from pyittbind._core import _callers

    frame, _ = _callers.program_frame()
    return f"{os.path.abspath(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""


def cut(name: str) -> None:
    """Starts the part of the recording called `name`, which can be reported alone."""
    encoded = _arguments.encode(_arguments.text(name, "name"))
    if collector := _binding.own_collector():
        collector.pyittbind_collector_control(b"__sea_cut", encoded)


def set_ring(seconds: float | None) -> None:
    """From now on keeps only the last `seconds` of the recording; None keeps everything."""
    from pyittbind._record import _running, _settings

    text = _settings.checked("ring", seconds or 0)
    if collector := _binding.own_collector():
        with _binding.lock():
            _running.set_ring(collector, text)


def set_output(output: PathLike | None) -> None:
    """Continues the recording in the folder `output`; None stops it until the next call."""
    from pyittbind._record import _running, _settings

    path = "" if output is None else _settings.checked("output", output)
    if collector := _binding.own_collector():
        with _binding.lock():
            _running.move(collector, path)
