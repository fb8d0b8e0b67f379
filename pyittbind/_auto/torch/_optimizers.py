"""Records the optimizer's part of each step, without the closure that it may call."""

import sys
from typing import Any

from pyittbind._auto import _subclasses
from pyittbind._auto.torch import _hooks, _known_optimizers, _tasks
from pyittbind._auto.torch._hooks import NO_PASS, Wanted, backward_pass, safely, torch
from pyittbind._auto.torch._thread import State, this

_worker_info = torch.utils.data.get_worker_info
# The frame that has called a hook lies beyond our function, `safely` and the hook.
_HOOKS_CALLER = 3


def install() -> None:
    module: Any = sys.modules["torch.optim.optimizer"]
    # The public way would take numbers from the counter that also numbers the hooks in a pickle.
    module._global_optimizer_pre_hooks[__name__] = _hooks.as_hook(_before)
    module._global_optimizer_post_hooks[__name__] = _hooks.as_hook(_after)
    # Every optimizer calls this when it is made or unpickled, and it marks the class's `step`.
    _hooks.around(module.Optimizer, "_patch_step_function", _note_optimizer, always=True)
    kinds: list[Any] = _subclasses.of(module.Optimizer)
    if used := [kind for kind in kinds if hasattr(kind.step, "hooked")]:
        for optimizer in _subclasses.instances(used):
            _known_optimizers.of(optimizer)
    if scaler := getattr(torch.amp, "GradScaler", None):
        _hooks.around(scaler, "update", lambda *_: this.state.loop.note_skipped_update())


def _note_optimizer(args: tuple[Any, ...], _keywords: object) -> None:
    _known_optimizers.of(args[0])


class _Call:
    def __init__(self, optimizer: Any, frame: Any) -> None:
        self.optimizer, self.known = optimizer, _known_optimizers.of(optimizer)
        # That of PyTorch's wrapper around `step`.
        self.frame = frame
        self.has_run = False

    def is_running(self) -> bool:
        """No hook is called when `step` raises, so the stack has to tell."""
        frame: Any = sys._getframe()
        while frame and frame is not self.frame:
            frame = frame.f_back
        return frame is not None


def is_between_phases(state: State) -> bool:
    """Whether a new phase may begin on this thread."""
    if state.optimizer_call and not state.optimizer_call.is_running():
        state.optimizer_call = None
        state.loop.end_phase()
    return state.loop.phase is None and _worker_info() is None and backward_pass() == NO_PASS


def _before(optimizer: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    state: State = this.state
    if not Wanted.steps or _hooks.is_tracing():
        return None
    is_free = is_between_phases(state)
    if state.optimizer_call and state.optimizer_call.optimizer is not optimizer:
        # It is a part of the outer one, as in ZeroRedundancyOptimizer.
        _known_optimizers.forget(optimizer)
    if state.optimizer_call or not is_free:
        return None
    call = state.optimizer_call = _Call(optimizer, sys._getframe(_HOOKS_CALLER))
    operator = _tasks.take_off_operator(has_run=False) if Wanted.layers else None
    call.known.is_heard = True
    state.loop.begin_optimizer(call.known)
    if Wanted.layers:
        _tasks.put_back_operator(operator)
    if callable(keywords.get("closure")):
        return args, keywords | {"closure": _Closure(keywords["closure"], state, call)}
    if len(args) == 2 and callable(args[1]):
        return (args[0], _Closure(args[1], state, call)), keywords
    return None


def _after(_optimizer: object, _args: object, _keywords: object) -> None:
    state: State = this.state
    if (call := state.optimizer_call) and call.frame is sys._getframe(_HOOKS_CALLER):
        state.optimizer_call, call.known.is_idle = None, False
        operator = _tasks.take_off_operator(has_run=True) if Wanted.layers else None
        state.loop.end_optimizer(call.known)
        if operator:
            _tasks.leave_off_operator()


class _Closure:
    """Lightning and L-BFGS run the forward and backward passes inside the optimizer's `step`."""

    def __init__(self, closure: Any, state: State, call: _Call) -> None:
        self.__closure, self.__state, self.__call = closure, state, call

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__closure, name)

    def __call__(self, *args: Any, **keywords: Any) -> Any:
        state = self.__state
        is_ours = state is this.state and state.optimizer_call is self.__call
        if not (is_ours and state.loop.phase == "optimizer"):
            return self.__closure(*args, **keywords)
        operator = safely(self.__pause)
        try:
            return self.__closure(*args, **keywords)
        finally:
            safely(self.__resume, operator)

    def __pause(self) -> int | None:
        has_run, self.__call.has_run = self.__call.has_run, True
        operator = _tasks.take_off_operator(has_run=has_run)
        self.__state.loop.pause_phase(has_run)
        return operator

    def __resume(self, operator: int | None) -> None:
        self.__state.loop.resume_optimizer()
        _tasks.put_back_operator(operator)
