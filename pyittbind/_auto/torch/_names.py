"""Names each module by its path in its model."""

import functools
import itertools
import sys
import weakref
from typing import Any

from pyittbind import _arguments
from pyittbind._auto import _probes
from pyittbind._auto.torch._hooks import torch

# The attributes under which torch.compile, FSDP and checkpointing keep the module that they wrap.
_WRAPPED = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")
_PARALLEL = (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel)
# How many of the program's frames are searched for a module that holds the one being called.
_FRAMES_SEARCHED = 2


class Layer:
    """What we know of one module. It does not keep the module alive."""

    def __init__(self, module: Any, name: str, root: Any) -> None:
        key, inner = id(module), _unwrapped(module)
        self.module = weakref.ref(module, functools.partial(_forget, key))
        self.name = name
        _probes.add_layer(module, inner, *map(_arguments.encode, (name, type(inner).__name__)))
        self.inner_id, self.root_id = id(inner), id(root)
        self._parameters: frozenset[int] | None = None
        # A loss, a metric or a transform is a module too, but its call is no forward pass.
        has_parts = module._modules or module._parameters or module._buffers
        is_loss = isinstance(module, torch.nn.modules.loss._Loss)
        is_loss |= type(module).__module__.startswith("torchmetrics")
        is_scripted = isinstance(module, torch.jit.ScriptModule)
        self.is_model = is_scripted or bool(has_parts and not is_loss)

    @property
    def parameters(self) -> frozenset[int]:
        """The ids of its parameters."""
        if self._parameters is None:
            module: Any = self.module()
            self._parameters = frozenset(() if module is None else map(id, module.parameters()))
        return self._parameters


# By the module's id, since a module may define equality as it likes.
_layers: dict[int, Layer] = {}


def _forget(key: int, _: object, known: Any = _layers, forget: Any = _probes.forget_layer) -> None:
    # The defaults hold on to these, since a module may be freed after our globals are.
    known.pop(key, None)
    forget(key)


def layer_of(module: Any, caller_id: int) -> Layer:
    """`caller_id` is the id of the module whose call is under way, or 0."""
    layer = _layers.get(id(module))
    if layer is None:
        if caller := _layers.get(caller_id):
            _name_within(caller)
        elif (holder := _holder(module)) is not None:
            _name_model(holder)
        if id(module) not in _layers:
            _name_model(module)
        layer = _layers[id(module)]
    return layer


def _unwrapped(module: Any) -> Any:
    for name, inner in _children(module):
        if not name:
            return _unwrapped(inner)
    return module


def _children(module: Any) -> list[tuple[str, Any]]:
    """The module inside a wrapper has no name, since it stands in the wrapper's place."""
    hidden = ("module",) if isinstance(module, _PARALLEL) else _WRAPPED
    named = module._modules.items()
    return [("" if name in hidden else name, one) for name, one in named if one is not None]


def _paths(root: Any, start: str) -> dict[int, tuple[str, Any]]:
    """Each module's first path, with the module."""
    found: dict[int, tuple[str, Any]] = {}
    pending = [(start, root)]
    while pending:
        path, module = pending.pop()
        if id(module) not in found:
            found[id(module)] = path, module
            for name, child in reversed(_children(module)):
                pending.append((".".join(filter(None, (path, name))), child))
    return found


def _holder(module: Any) -> Any:
    """A module whose method calls this one, as `training_step` or `generate` do."""
    frame: Any = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    for _ in range(_FRAMES_SEARCHED):
        if frame and frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            is_other = isinstance(owner, torch.nn.Module) and owner is not module
            if is_other and id(module) in _paths(owner, ""):
                return owner
        frame = frame and frame.f_back
    return None


def _name_within(caller: Layer) -> None:
    """Names the modules that have been added to a layer since its model was named."""
    start = "" if caller.root_id in (id(caller.module()), caller.inner_id) else caller.name
    for key, (path, module) in _paths(caller.module(), start).items():
        if key not in _layers:
            _layers[key] = layer = Layer(module, path or caller.name, module)
            layer.root_id = caller.root_id


def _name_model(root: Any) -> None:
    paths = _paths(root, "")
    # A module that was named as a part of another model keeps that name.
    others = {key: one for key, one in list(_layers.items()) if one.root_id not in paths}
    taken = {one.name for one in others.values()}
    title = kind = type(_unwrapped(root)).__name__
    if len(paths) > 1:
        titles = itertools.chain([kind], (f"{kind}#{number}" for number in itertools.count(2)))
        title = next(one for one in titles if one not in taken)
    # Two models may have the same paths. Those of the later one then start with its title.
    is_clashing = any(path in taken for key, (path, _) in paths.items() if key not in others)
    for key, (path, module) in paths.items():
        if key not in others:
            name = f"{title}.{path}" if path and is_clashing else path or title
            _layers[key] = Layer(module, name, root)
