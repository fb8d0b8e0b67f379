"""Runs PyTorch's own profiler for some steps, and at other times has PyTorch send its operators."""

import os
import tempfile
import time
from pathlib import Path
from typing import Any

from pyittbind._attach import _binding
from pyittbind._auto._site.torch_operators import Operators
from pyittbind._auto.torch import _hooks, _tasks
from pyittbind._auto.torch._hooks import Wanted, torch
from pyittbind._core import _threads

_operators: Operators | None = None
# The first and the last step to profile, until that has been done.
_steps: tuple[int, int] | None = None
_profile: Any = None
_thread = _first = 0
_is_ours = _is_theirs_running = False


def follow_operators(is_wanted: bool) -> None:
    global _operators
    if is_wanted and _operators is None:
        _operators = Operators(torch.autograd)
        # Kineto has one session for the whole process, which lasts from `_prepare_profiler` on.
        for name in ("_prepare_profiler", "_enable_profiler"):
            _hooks.around(torch.autograd.profiler, name, _give_way, always=True)
        _hooks.around(torch.autograd.profiler, "_disable_profiler", _take_over, always=True)
    if _operators:
        _operators.is_wanted = is_wanted
        _operators.follow()


def ask_for(steps: tuple[int, int] | None) -> None:
    global _steps
    _steps = steps


def before_step(number: int) -> None:
    global _profile, _thread, _first, _is_ours
    if _operators is None:
        return
    # A thread that is older than the recording learns of it only here.
    _operators.follow()
    if _profile or not _steps or not _steps[0] <= number <= _steps[1]:
        return
    if _is_theirs_running:
        _hooks.warn("--torch-profiler leaves out the steps in which the program profiles")
        return
    activities = torch.profiler.supported_activities()
    profile = torch.profiler.profile(activities=activities, record_shapes=True)
    _is_ours = True
    try:
        profile.start()
    finally:
        _is_ours = False
    _profile, _thread, _first = profile, _threads.unpatched.get_ident(), number
    Wanted.change(edges=True)


def after_step(number: int, is_real: bool) -> None:
    # A loader that has run out begins no step, and the next epoch's workers must not be profiled.
    if _steps and (number == _steps[1] if is_real else number == _first) and _is_profiling():
        _stop()
        if is_real:
            ask_for(None)


def finish(step_count: int) -> None:
    if _is_profiling():
        _stop()
    elif _steps and 0 < step_count <= _steps[0] and _threads.is_main_thread():
        _binding.warn(
            f"--torch-profiler was to start at step {_steps[0]}, but the last was {step_count - 1}"
        )


def _is_profiling() -> bool:
    return _profile is not None and _thread == _threads.unpatched.get_ident()


def _stop() -> None:
    global _profile, _is_ours
    from pyittbind._auto.torch import _merging

    assert _operators
    profile, _profile, stopped_ns = _profile, None, time.monotonic_ns()
    Wanted.change(edges=False)
    edges, _tasks.edges[:] = _tasks.edges[:], []
    _operators.hold(True)
    _is_ours = True
    try:
        profile.stop()
    finally:
        _is_ours = False
    with tempfile.TemporaryDirectory(prefix="pyittbind-") as folder:
        profile.export_chrome_trace(os.path.join(folder, "profile.json"))
        cut_short = _merging.merge(Path(folder, "profile.json"), stopped_ns, edges)
    if cut_short:
        # When that range ends, PyTorch would take any other profiler's state for the stopped one's.
        _binding.warn(
            f"later operators of this thread are missing, since --torch-profiler had to stop "
            f"inside the range {cut_short!r}"
        )
    else:
        _operators.hold(False)


def _give_way(_args: object, _keywords: object) -> None:
    global _is_theirs_running
    if _is_ours or (_operators and _operators.is_switching):
        return
    _is_theirs_running = True
    if _is_profiling():
        _stop()


def _take_over(_args: object, _keywords: object) -> None:
    global _is_theirs_running
    _is_theirs_running &= _is_ours


def _forget_in_child() -> None:
    global _profile
    if _is_profiling() and _operators:
        # Stopping the parent's session here could touch its GPU. It must not go on collecting.
        torch.autograd._enable_record_function(False)
        note = "the operators of a process that was forked under --torch-profiler are missing"
        _binding.note_in_every_trace(note)
        vars(_operators)["inherited_profile"] = _profile
        ask_for(None)
        Wanted.change(edges=False)
    _profile = None


os.register_at_fork(after_in_child=_forget_in_child)
