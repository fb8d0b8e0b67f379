"""Recording from inside a running process, and steering a recording that is under way."""

from __future__ import annotations

import contextlib
import ctypes
import os
from pathlib import Path
from typing import TYPE_CHECKING

from pyittbind import _arguments, _lib
from pyittbind._attach import _binding
from pyittbind._errors import Error
from pyittbind._record import _clients, _folders, _settings

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

    from pyittbind.trace import Trace

# Oldest first. Spawned children can record into only one folder, and get the oldest's.
_running: list[Recording] = []


class Recording:
    """What `record()` started. It ends at `stop()`, or with its `with` block."""

    def __init__(self, collector: ctypes.CDLL, path: Path, variables: dict[str, str]) -> None:
        self.path = path
        self._collector = collector
        pairs = [os.fsencode(f"{name}={value}") for name, value in variables.items()]
        self._number: int = collector.pyittbind_collector_start(_lib.text_array(pairs))
        if not self._number:
            raise Error("too many recordings and subscriptions are open; stop one first")
        self._variables = variables
        self._replaced: dict[str, str | None] = {}
        _running.append(self)
        self._take_children()

    def _take_children(self) -> None:
        """Has spawned children record too, unless an outer recording has them already."""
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
            oldest._take_children()

    def open(self) -> Trace:
        """The trace, as far as it has been recorded."""
        from pyittbind import trace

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
    _clients.warn_of_latecomers(_clients.invite())


def record(
    output: _settings.PathLike | None = None,
    *,
    overwrite: bool = False,
    append: bool = False,
    **options: Unpack[_settings.RecordOptions],
) -> Recording:
    """Starts recording this process and its new children into the folder `output`.

    >>> with pyittbind.record("trace") as recording:
    ...     train()
    >>> recording.open().summary()

    With no `output`, a new folder is made. One that holds a recording is refused, unless that is
    to be deleted (`overwrite`) or added to (`append`, as the ranks of one job need). The other
    options are those of `pyittbind run`. Raises Error under a collector that is not ours.
    """
    if overwrite and append:
        raise ValueError("overwrite and append exclude each other")
    variables = _settings.variables({**options, "output": output})
    collector = _clients.invite()
    folder = _new_folder() if output is None else Path(output).absolute()
    _prepare(folder, overwrite=overwrite, append=append)
    variables |= _settings.variables({"output": folder})
    recording = Recording(collector, folder, variables)
    try:
        _clients.warn_of_latecomers(collector)
    except BaseException:  # Warnings may be errors, and then nobody could stop it.
        recording.stop()
        raise
    return recording


def cut(name: str) -> None:
    """Starts the part of the recording called `name`, which can be reported alone."""
    _control("__sea_cut", _arguments.encode(_arguments.text(name, "name")))


def set_ring(seconds: float | None) -> None:
    """From now on keeps only the last `seconds` of the recording; None keeps everything."""
    _control("__sea_set_ring", _settings.checked("ring", seconds or 0).encode())


def set_output(output: _settings.PathLike | None) -> None:
    """Continues the recording in the folder `output`; None stops it until the next call."""
    path = "" if output is None else _settings.checked("output", output)
    _control("__sea_set_folder", os.fsencode(path))


def _control(key: str, value: bytes) -> None:
    collector = _binding.own_collector()
    if collector is not None:
        collector.pyittbind_collector_control(key.encode(), value)


def _new_folder() -> Path:
    names = _folders.default_names()
    while True:
        folder = next(names).absolute()
        with contextlib.suppress(FileExistsError):
            folder.mkdir()
            return folder


def _prepare(folder: Path, *, overwrite: bool, append: bool) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        old = [] if append else _folders.recordings(folder)
        if overwrite:
            _folders.remove(old)
    except FileExistsError:
        raise Error(f"cannot record into {folder}: it is not a folder") from None
    except OSError as error:
        raise Error(f"cannot record into {folder}: {error.strerror}") from None
    if old and not overwrite:
        raise Error(
            f"{folder} already holds a recording; choose another folder, "
            "or pass overwrite=True or append=True"
        )
