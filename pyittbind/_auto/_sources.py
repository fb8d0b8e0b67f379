"""Starts and stops function tracing, the probes and PyTorch's hooks, as the recordings ask.

They serve the whole process. So while several recordings run, each gets what any has asked for.
"""

from __future__ import annotations

import atexit
import os
import sys

from pyittbind import _public
from pyittbind._attach import _accelerator, _binding
from pyittbind._auto import _functions, _options, _places

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping
    from typing import Any

# These processes serve multiprocessing and joblib, and run none of the program's work.
_HELPERS = (".resource_tracker import main", "multiprocessing.forkserver import main")

# The options of each recording that is running.
_recordings: list[dict[str, Any]] = []
_requests: set[_functions.Request] = set()
_rate: float = 0
_watched: frozenset[str] = frozenset()
# The module `_probes`, once it is attached. It is False if it cannot be had.
_probes: Any = None
# The arguments of `_starting.follow` in torch/, once a recording has asked for any of them.
_torch_wishes: dict[str, Any] = {}
_is_exiting = _has_forked = _has_torch = False


def follow(recordings: Iterable[Mapping[str, str]]) -> None:
    """Takes the variables of every recording that is running."""
    with _binding.lock():
        _recordings[:] = [] if _is_exiting else map(_read, recordings)
        _apply()


def _apply() -> None:
    global _rate, _watched
    if _is_helper_process():
        return
    was_probing = _rate or _watched
    _rate = max((one.get("sample", 0) for one in _recordings), default=0)
    _watched = frozenset().union(*(one.get("watch", ()) for one in _recordings))
    if was_probing or _rate or _watched:
        _configure_probes()
    _ask_of_torch()
    _trace({request for one in _recordings if (request := _request_of(one))})


def _ask_of_torch() -> None:
    profiled = next(filter(None, (one.get("torch_profiler") for one in _recordings)), None)
    layers = bool(profiled) or any(one.get("torch") for one in _recordings)
    steps = layers or any(one.get("auto") for one in _recordings)
    wishes = {"steps": steps, "layers": layers, "profiled": profiled}
    if wishes == _torch_wishes or not (steps or _torch_wishes):
        return
    is_first = not _torch_wishes
    _torch_wishes.update(wishes)
    if is_first:
        _public.when_imported("torch", _follow_torch)
    elif _has_torch:
        _follow_torch()


def _follow_torch() -> None:
    global _has_torch
    try:
        if not _attach_probes():
            raise ImportError("they need the extension module, and a collector of this release")
        from pyittbind._auto.torch import _starting

        _starting.follow(**_torch_wishes)
    except Exception as error:  # The program must still run if PyTorch's internals change.
        _binding.warn_once(f"cannot record PyTorch's steps and layers: {error!r}")
        if _torch_wishes["layers"] and not _has_torch:
            from pyittbind._auto._site import torch_operators

            torch_operators.record_alone(sys.modules["torch"])
    else:
        _has_torch = True
        if _torch_wishes["steps"]:
            from pyittbind._auto import _thread_names

            _thread_names.follow()


def _read(variables: Mapping[str, str]) -> dict[str, Any]:
    options = {}
    for option, variable in _options.VARIABLES.items():
        try:
            if text := variables.get(variable):
                options[option] = _options.parsed(option, text)
        except ValueError as error:
            _binding.warn(f"{variable}{str(error).removeprefix(option)}; going on without it")
    if options.get("auto"):
        return {"sample": _options.AUTO_RATE} | options | {"watch": _options.WATCHERS}
    return options


def _request_of(options: Mapping[str, Any]) -> _functions.Request | None:
    patterns = options.get("functions", () if "functions_min" in options else None)
    if patterns is None:
        return None
    return _functions.request_for(patterns, options.get("functions_min", 0))


def _trace(wanted: set[_functions.Request]) -> None:
    if wanted != _requests and _functions.can_trace():
        for request in wanted - _requests:
            _accelerator.native.add_request(request)
            _requests.add(request)
        for request in _requests - wanted:
            _requests.remove(request)
            _accelerator.native.remove_request(request)


def _configure_probes() -> None:
    if not _attach_probes():
        return
    from pyittbind._auto import _thread_names

    if _rate or _watched:
        _thread_names.follow()
    if "asyncio" in _watched:
        from pyittbind._auto import _loops

        _loops.follow()
    switches = {name: name in _watched for name in _options.WATCHERS}
    _probes.configure(period_ns=round(1e9 / _rate) if _rate else 0, **switches)


def _is_helper_process() -> bool:
    """A fork server's workers have its command line too."""
    multiprocessing = sys.modules.get("multiprocessing")
    is_worker = _has_forked or (multiprocessing and multiprocessing.parent_process())
    return not is_worker and any(helper in word for word in sys.orig_argv for helper in _HELPERS)


def _attach_probes() -> bool:
    global _probes
    if _probes is None:
        try:
            from pyittbind._auto import _probes as module
        except ImportError as error:
            _probes, problem = False, f"their extension module cannot be imported ({error})"
        else:
            collector: Any = _binding.own_collector()
            _probes = module.attach(collector._handle, _places.code_places()) and module
            problem = "the collector is of an older release"
        if not _probes:
            _binding.warn_once(f"samples and watchers are not recorded, since {problem}")
        elif sys.version_info >= (3, 12):
            # These would warn the program that it forks while it has several threads.
            posix = sys.modules["posix"]
            _probes.park_for_forks(posix.fork, posix.forkpty)
    return bool(_probes)


def _continue_in_child() -> None:
    global _has_forked
    _has_forked = True
    _apply()


@atexit.register
def _stop() -> None:
    global _is_exiting
    _is_exiting = True
    follow([])


os.register_at_fork(after_in_child=_continue_in_child)
