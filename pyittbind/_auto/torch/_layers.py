"""Records forward and backward passes. native/probes/layers.h records the layers within them."""

import functools
import itertools
import sys
from types import SimpleNamespace
from typing import Any

from pyittbind import _arguments
from pyittbind._auto import _probes
from pyittbind._auto.torch import _hooks, _names, _optimizers, _tasks
from pyittbind._auto.torch._hooks import Leave, Wanted, safely, torch
from pyittbind._auto.torch._thread import State, this

_MOST_SHAPES = 16

# The numbers of the nodes that each thread's layers have made since the latest backward pass, by
# the id of its state. Each thread counts by itself, so the same number may mean another node.
_made: dict[int, range] = {}
_next_number, _is_grad_enabled = torch.autograd._get_sequence_nr, torch.is_grad_enabled


def install() -> None:
    module_call, engine_call = torch.nn.Module.__call__, torch.autograd._engine_run_backward
    links = SimpleNamespace(
        module_call=module_call,
        outermost_call=_hooks.wrapped(_probes.call_layer, _enter_module),
        engine_call=engine_call,
        tensor=torch.Tensor,
        parameter=torch.nn.Parameter,
        next_number=_next_number,
        tracing_state=torch._C._get_tracing_state,
        has_mode=torch._C._is_torch_function_mode_enabled,
        queue_callback=torch.autograd.Variable._execution_engine.queue_callback,
        describe=lambda _module, /, *args, **keywords: safely(_shapes, args, keywords),
        name=functools.partial(safely, _name),
        plan=lambda *args, **keywords: safely(_plan, args),
        warn=_warn_of_backward,
        edges=_tasks.edges,
        register_hook=torch.autograd.Function._register_hook,
    )
    _probes.prepare_layers(links)
    torch.autograd.function._HookMixin._register_hook = staticmethod(_probes.register_hook)

    def call(*args: Any, **keywords: Any) -> Any:
        return _probes.call_module(*args, **keywords)

    _hooks.replace(torch.nn.Module, "__call__", call)
    backward = _hooks.wrapped(_probes.call_engine, _enter_backward)
    _hooks.replace(torch.autograd, "_engine_run_backward", backward)


def _is_copy(module: Any) -> bool:
    """DataParallel makes its copies anew for each call, and runs them on threads of their own."""
    if is_copy := "_is_replica" in vars(module):
        _made[0] = range(sys.maxsize * _is_grad_enabled())
    return is_copy


def _name(module: Any, caller_id: int) -> None:
    if not _is_copy(module):
        _names.layer_of(module, caller_id)


def _enter_module(args: tuple[Any, ...], _keywords: object) -> Leave | None:
    state: State = this.state
    module = args[0]
    if _hooks.is_tracing() or _is_copy(module):
        return None
    layer = _names.layer_of(module, 0)
    is_phase = layer.is_model and _optimizers.is_between_phases(state)
    if is_phase:
        state.loop.begin_forward(layer, module.training, _is_grad_enabled())
    if not Wanted.layers or (not is_phase and _hooks.backward_pass() != _hooks.NO_PASS):
        return state.loop.end_phase if is_phase else None
    earlier = _made.get(id(state))
    first = earlier.start if earlier else _next_number()

    def leave(_error: object) -> None:
        _made[id(state)] = range(first, _next_number())
        if is_phase:
            state.loop.end_phase()

    return leave


def _shapes(args: tuple[Any, ...], keywords: dict[str, Any]) -> bytes | None:
    """Such as "[32, 64], mask=[32]". It is None if the call is only being traced."""
    if _hooks.is_tracing():
        return None
    # Otherwise a tensor's subclass, or a mode, would see us read the shape.
    with torch._C.DisableTorchFunction():
        parts = [text for one in args if (text := _shape(one))]
        parts += [f"{key}={text}" for key, one in keywords.items() if (text := _shape(one))]
    return _arguments.encode(", ".join(parts))


def _shape(value: Any, is_inner: bool = False) -> str:
    kind = type(value)
    if issubclass(kind, torch.Tensor):
        return "nested" if value.is_nested else str(list(value.shape))
    if is_inner or not issubclass(kind, (tuple, list, dict)):
        return ""
    items = dict.values(value) if issubclass(kind, dict) else value
    inner = [text for one in itertools.islice(items, _MOST_SHAPES) if (text := _shape(one, True))]
    rest = ", ..." * (len(value) > _MOST_SHAPES)
    return f"({', '.join(inner)}{rest})" if inner else ""


def _enter_backward(_args: object, keywords: dict[str, Any]) -> Leave | None:
    state: State = this.state
    if (
        _probes.is_inside_module()
        or _hooks.is_tracing()
        or not _optimizers.is_between_phases(state)
    ):
        return None
    state.loop.begin_backward(keywords.get("accumulate_grad", True))
    return state.loop.end_phase


def _plan(args: tuple[Any, ...]) -> tuple[list[Any], bool, int, int] | None:
    """The pass's first nodes, whether all below them run, and the numbers that may be another's."""
    outputs, _gradients, _keeps_graph, _makes_graph, inputs, *_ = args
    others = [made for key, made in list(_made.items()) if made and key != id(this.state)]
    _made.clear()
    if _hooks.is_tracing():
        return None
    compiled = sys.modules.get("torch._dynamo.compiled_autograd")
    if getattr(compiled, "compiled_autograd_enabled", False):
        _warn_of_backward("autograd is compiled")  # It would compile our hooks too.
        return None
    with torch._C.DisableTorchFunction():
        roots = [one.grad_fn if isinstance(one, torch.Tensor) else one.node for one in outputs]
    if not others:
        return roots, not inputs, 0, 0
    return roots, not inputs, min(one.start for one in others), max(one.stop for one in others)


def _warn_of_backward(reason: str) -> None:
    _hooks.warn(f"some backward passes are not divided into layers, since {reason}")
