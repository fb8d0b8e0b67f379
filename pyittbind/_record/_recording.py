"""Recording from inside a running process, and steering a recording that is under way."""

from __future__ import annotations

import os

from pyittbind import _arguments
from pyittbind._attach import _binding
from pyittbind._errors import Error

TYPE_CHECKING = False
if TYPE_CHECKING:
    import ctypes
    from pathlib import Path

    from typing_extensions import Self, Unpack

    from pyittbind._record._settings import PathLike, RecordOptions
    from pyittbind.trace import Trace

# The recordings under way, oldest first. A spawned child records into the folder of the oldest,
# since the environment can name only one.
_running: list[Recording] = []


class Recording:
    """What `record()` started. It ends at `stop()`, or with its `with` block."""

    def __init__(self, collector: ctypes.CDLL, path: Path, variables: dict[str, str]) -> None:
        self.path = path
        self._collector = collector
        pairs = [os.fsencode(f"{name}={value}") for name, value in variables.items()]
        # A collector of a later release writes no newer format than this one, which we can read.
        pairs.append(b"PYITTBIND_FORMAT=2")
        self._number: int = collector.pyittbind_collector_start(_binding.lib.text_array(pairs))
        if not self._number:
            raise Error("too many recordings and subscriptions are open; stop one first")
        _binding.repeat_notes()
        self._variables = variables
        self._replaced: dict[str, str | None] = {}
        _running.append(self)
        self._pass_to_children()

    def _pass_to_children(self) -> None:
        """Sets the variables that make spawned children record, unless they are set already."""
        from pyittbind._record import _settings

        if not os.environ.get(_settings.VARIABLES["output"]):
            self._replaced = {name: os.environ.get(name) for name in self._variables}
            os.environ.update(self._variables)

    def stop(self) -> None:
        """Ends the recording. Tasks that are still open stay unfinished in it."""
        number, self._number = self._number, 0
        if not number:
            return
        self._collector.pyittbind_collector_stop(number)
        for name, value in self._replaced.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
        _running.remove(self)
        for oldest in _running[:1]:
            oldest._pass_to_children()

    def open(self) -> Trace:
        """The trace, as far as it has been recorded."""
        from pyittbind import trace
        from pyittbind._record import _folders

        if not _folders.recordings(self.path):
            raise Error(f"nothing was recorded into {self.path}")
        return trace.open(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __repr__(self) -> str:
        return f"<Recording into {str(self.path)!r}, {'running' if self._number else 'stopped'}>"


def preload() -> None:
    """Lets libraries imported after this call be recorded later. Records nothing itself.

    >>> pyittbind.preload()
    >>> import torch
    """
    from pyittbind._record import _clients

    _clients.warn_of_missed_libraries(_clients.invite())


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
    to be deleted (`overwrite`) or added to (`append`, as the ranks of one job need). The other
    options are those of `pyittbind run`. Raises Error under a collector that is not ours.
    """
    from pyittbind._record import _clients, _folders, _settings

    if overwrite and append:
        raise ValueError("overwrite and append exclude each other")
    variables = _settings.variables({**options, "output": output})
    collector = _clients.invite()
    folder = _folders.prepare(output, overwrite=overwrite, append=append)
    variables |= _settings.variables({"output": folder})
    recording = Recording(collector, folder, variables)
    try:
        _clients.warn_of_missed_libraries(collector)
    except BaseException:
        # A filter has made the warning an error, so the caller never gets the recording to stop.
        recording.stop()
        raise
    return recording


def cut(name: str) -> None:
    """Starts the part of the recording called `name`, which can be reported alone."""
    _control("__sea_cut", _arguments.encode(_arguments.text(name, "name")))


def set_ring(seconds: float | None) -> None:
    """From now on keeps only the last `seconds` of the recording; None keeps everything."""
    from pyittbind._record import _settings

    _control("__sea_set_ring", _settings.checked("ring", seconds or 0).encode())


def set_output(output: PathLike | None) -> None:
    """Continues the recording in the folder `output`; None stops it until the next call."""
    from pyittbind._record import _settings

    path = "" if output is None else _settings.checked("output", output)
    _control("__sea_set_folder", os.fsencode(path))
    _binding.repeat_notes()


def _control(key: str, value: bytes) -> None:
    collector = _binding.own_collector()
    if collector is not None:
        collector.pyittbind_collector_control(key.encode(), value)
