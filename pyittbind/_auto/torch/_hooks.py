"""Puts our code around PyTorch's functions, so that the program and Dynamo do not notice it."""

import functools
import sys
import traceback
from collections.abc import Callable
from typing import Any

from pyittbind._attach import _binding
from pyittbind._auto import _probes
from pyittbind._core import _threads

torch: Any = sys.modules["torch"]

# It gets the exception that the wrapped function raised, or None.
Leave = Callable[[BaseException | None], object]
# It gets the arguments of the wrapped function.
Enter = Callable[[tuple[Any, ...], dict[str, Any]], Leave | None]

_set_dynamo = torch._C._dynamo.eval_frame.set_eval_frame
_compiler, _guards = vars(torch.compiler), torch._guards._TLS
_tracing_state = torch._C._get_tracing_state
# It gives the number of the backward pass that is running on this thread, or NO_PASS.
backward_pass, NO_PASS = torch._C._current_graph_task_id, -1
# Dynamo refuses to trace a function whose file lies in this package.
_NOTHING = eval("lambda *arguments: None")


class Wanted:
    """What the recordings ask for. The hooks stay in place when that is nothing."""

    steps = layers = False
    # PyTorch's own profiler has the operators.
    edges = False

    @classmethod
    def change(cls, **switches: bool) -> None:
        for name, is_on in switches.items():
            setattr(cls, name, is_on)
        _probes.want_layers(cls.steps, cls.layers, cls.edges)


# The warnings that have been given since the recordings last changed their wishes.
warned: set[str] = set()


def warn(message: str) -> None:
    if message not in warned:
        warned.add(message)
        _binding.warn(message)


class Interruption:
    """A signal's handler can raise anywhere in our code, and leave its work half done."""

    is_pending = False
    # Puts the main thread's state right. It is called once none of our wrappers is half done.
    recover: Callable[[], None]


def safely(function: Callable[..., Any], *args: Any) -> Any:
    """Calls a function of ours, which Dynamo must not compile and whose faults must not raise."""
    callback = _set_dynamo(None)
    try:
        if Interruption.is_pending and _threads.is_main_thread() and _open_wrappers() <= 1:
            Interruption.recover()
            Interruption.is_pending = False
        return function(*args)
    except BaseException as error:
        if _is_from_signal(error):
            Interruption.is_pending = True
            raise
        if isinstance(error, RecursionError):  # The program is about to get its own.
            Interruption.is_pending = True
            return None
        Wanted.change(steps=False, layers=False)
        problem = f"{type(error).__name__}: {error}"
        warn(f"PyTorch's steps and layers are no longer recorded, after {problem}")
        return None
    finally:
        _set_dynamo(callback)


def _is_from_signal(error: BaseException) -> bool:
    if not isinstance(error, Exception):
        return True
    # A handler gets the frame that it has interrupted as an argument.
    for frame, _ in traceback.walk_tb(error.__traceback__):
        if frame.f_globals.get("__package__") != __package__:
            values = [one if type(one) is tuple else (one,) for one in frame.f_locals.values()]
            if any(one is frame.f_back for several in values for one in several):
                return True
    return False


def _open_wrappers() -> int:
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return sum(one.f_globals is globals() and one.f_code.co_name == "wrapper" for one in frames)


def around(owner: Any, name: str, enter: Enter, *, always: bool = False) -> None:
    replace(owner, name, wrapped(getattr(owner, name), enter, always=always))


def replace(owner: Any, name: str, function: Callable[..., Any]) -> None:
    """Puts `function` in the place of one of PyTorch's. Dynamo goes on tracing the original."""
    original = getattr(owner, name)
    vars(functools.update_wrapper(function, original))["_torchdynamo_inline"] = original
    setattr(owner, name, function)


def wrapped(
    original: Callable[..., Any], enter: Enter, *, always: bool = False
) -> Callable[..., Any]:
    """Calls `enter` before each call of `original`, and what that returns after it."""

    def wrapper(*args: Any, **keywords: Any) -> Any:
        is_settled = False
        try:
            leave = safely(enter, args, keywords) if always or Wanted.steps else None
            try:
                result = original(*args, **keywords)
            except BaseException as error:
                if leave:
                    safely(leave, error)
                is_settled = True
                raise
            if leave:
                safely(leave, None)
            return result
        except BaseException:
            Interruption.is_pending |= not is_settled
            raise

    return wrapper


def as_hook(function: Callable[..., Any]) -> Callable[..., Any]:
    """Makes a function fit for one of PyTorch's own lists of hooks."""

    def hook(*args: Any) -> Any:
        return safely(function, *args)

    vars(hook)["_torchdynamo_inline"] = _NOTHING
    return hook


def is_tracing() -> bool:
    """Whether PyTorch is building a graph from the program's code, rather than running it."""
    # PyTorch's functions for reading these two would be a fifth of what a step costs. Older
    # releases of Dynamo set only the context while they run a module on fake tensors.
    is_compiling = _compiler["_is_compiling_flag"] or _guards.__dict__.get("tracing_context")
    return bool(is_compiling or _tracing_state())
