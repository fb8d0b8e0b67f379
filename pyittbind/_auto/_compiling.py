"""Teaches Dynamo, the front end of `torch.compile`, to leave annotations out of its graphs.

Dynamo interprets a function's bytecode, with a *variable* in place of each value. This module gives
it variables for our functions and objects, whose calls do nothing and do not read their arguments.
So a graph depends neither on the annotations nor on the collector, and the annotations themselves
need not ask whether they are being compiled.

It is imported only after the program has imported `torch._dynamo`.
"""

from __future__ import annotations

import inspect
import math
import os
import sys
import time
from _ctypes import CFuncPtr
from collections.abc import Iterable
from types import BuiltinFunctionType, FunctionType, MethodType
from typing import Any

import pyittbind as itt
from pyittbind import _arguments
from pyittbind._annotations import _control, _events, _frames, _regions, _sync, _tracks
from pyittbind._attach import _binding
from pyittbind._auto import _functions
from pyittbind._core import _blocks, _decorating, _runs

_torch: Any = sys.modules["torch"]
_dynamo: Any = sys.modules["torch._dynamo"]
_variables = _dynamo.variables
_Builder = _variables.builder.VariableBuilder
_Guard = _dynamo.guards.GuardBuilder
_AttrSource = _dynamo.source.AttrSource
_Variable: Any = _variables.VariableTracker
_ObjectVariable: Any = _variables.UserDefinedObjectVariable
_ClassVariable: Any = _variables.UserDefinedClassVariable
_ContextVariable: Any = _variables.ctx_manager.ContextWrappingVariable
_constant = _variables.ConstantVariable.create
_SYMBOLIC_TENSORS = (
    _torch._subclasses.fake_tensor.FakeTensor,
    _torch._subclasses.functional_tensor.FunctionalTensor,
)
# PyTorch 2.14 renamed this method.
_GET_ATTRIBUTE = getattr(_Variable, "var_getattr", None) or _Variable.tp_getattro_impl

_SPLITS = os.environ.get("PYITTBIND_SPLIT_GRAPHS", "") not in ("", "0")
_LEFT_OUT = "annotations inside code that torch.compile has compiled were left out"
_CANNOT_SPLIT = "annotations are not recorded where torch.compile may not split its graph"

# These are not annotations. The program needs their results, so they break the graph and run.
_NOT_ANNOTATIONS = {
    *("Error", "Recording", "Status", "Subscription", "preload", "record", "status", "subscribe"),
    *("Configuration", "Origin", "Result", "configure", "error_string", "origin", "serve"),
}
# The class of the result, by the name of the function or method. Any other call gives None, unless
# `_result` has a case for it.
_RESULT_CLASSES: dict[str, type] = {
    "task": itt.Task,
    "region": _regions.Region,
    "frame": _frames.Frame,
    "event": _events.Event,
    "track": _tracks.Track,
    "paused": _control.Paused,
    "trace_functions": _functions.TracedFunctions,
    "counter": itt.Counter,
    "task_group": itt.Id,
    "task_begin_overlapped": itt.OverlappedTask,
    "region_begin": itt.Span,
    "frame_begin": itt.Span,
}
_CLASSES = (
    *(itt.ClockDomain, itt.Counter, itt.Domain, itt.HeapFunction, itt.Histogram, itt.Id),
    *(itt.OverlappedTask, itt.Span, itt.StringHandle, itt.SyncObject),
)
_SPECIAL_METHODS = ("__call__", "__enter__", "__exit__")


class UnrecordedBlock:
    """Takes a block's place at a graph break, where Dynamo really leaves and enters its blocks."""

    def __call__(self, function: object) -> object:
        return function

    def __enter__(self) -> UnrecordedBlock:
        return self

    def __exit__(self, *exception: object) -> None:
        pass

    def annotate(self, /, **values: object) -> None:
        pass


def _is_annotation_class(kind: type) -> bool:
    """The program's own subclasses are left to Dynamo, since their methods may do anything."""
    if issubclass(kind, _blocks.Block):
        return kind.__module__.partition(".")[0] == "pyittbind"
    return any(kind is ours for ours in (*_CLASSES, UnrecordedBlock))


def _is_annotation_function(value: Any) -> bool:
    kind = type(value)
    if not issubclass(kind, (FunctionType, BuiltinFunctionType, type(itt.task), CFuncPtr)):
        return False
    name = getattr(value, "__name__", "")
    modules = (itt, itt.omnitrace, itt.capi)
    return name not in _NOT_ANNOTATIONS and any(vars(one).get(name) is value for one in modules)


def _is_decorated(value: object) -> bool:
    return issubclass(type(value), _decorating.Disguise)


def _is_method(kind: type, name: str) -> bool:
    is_public = name in _SPECIAL_METHODS or not name.startswith("_")
    defined = next((vars(base)[name] for base in kind.__mro__ if name in vars(base)), None)
    return is_public and inspect.isroutine(defined) and not hasattr(tuple, name.lstrip("_"))


def _of_omnitrace(value: object) -> bool:
    return str(getattr(value, "__module__", "")).startswith("pyittbind.omnitrace")


def _wants_split(tx: Any, subject: object) -> bool:
    if not _SPLITS or _of_omnitrace(subject):  # omnitrace's calls need no collector.
        return _SPLITS
    # Reading this through Dynamo makes it compile again when a collector is attached.
    source = _AttrSource(tx.import_source(_binding.__name__), "attached")
    return bool(_Builder(tx, source)(_binding.attached).as_python_constant())


def _may_split(tx: Any) -> bool:
    in_higher_order_operator = tx.output.current_tracer.parent is not None
    is_whole = tx.output.root_tx.one_graph or getattr(tx, "error_on_graph_break", False)
    return not (is_whole or in_higher_order_operator)


def _leave_out(tx: Any, subject: object) -> None:
    """Notes that an annotation is left out, or breaks the graph if the program asked for that."""
    if not _SPLITS:
        _binding.note_in_every_trace(_LEFT_OUT)
    elif _wants_split(tx, subject):
        if _may_split(tx):
            raise _dynamo.exc.Unsupported("an annotation, with PYITTBIND_SPLIT_GRAPHS set")
        _binding.warn_once(_CANNOT_SPLIT)


def _is_name(variable: Any) -> bool:
    """Whether a block's first argument is its name, rather than a function to decorate."""
    # Dynamo guards on a value once it has read it, and would then compile again for each name.
    if not variable.is_realized() and variable.source is not None:
        kind = type(variable._cache.value)
    else:
        try:
            kind = variable.python_type()
        except NotImplementedError:
            return isinstance(variable, _variables.misc.StringFormatVariable)
    return issubclass(kind, (str, itt.StringHandle, type(None)))


def _is_function(variable: Any) -> bool:
    return not _is_name(variable) and not issubclass(variable.python_type(), Iterable)


def _result(tx: Any, call: _Call, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """The variable for what a call that is left out would have returned."""
    name, owner = call.name, call.owner
    first = args[0] if args else next(iter(kwargs.values()), None)
    if name in ("task", "region", "frame", "event"):
        target = args[0] if args else kwargs.get("name")
        if target is not None and not _is_name(target):
            return target
    if name == "trace_functions" and args and _is_function(first):
        return first
    if name in ("__call__", "holding"):
        return first
    if name in ("__enter__", "create"):
        return owner
    if name in ("timestamp", "itt_get_timestamp"):
        # These differ and increase, so a program may divide by the time between two of them.
        return _constant(time.monotonic_ns())
    if name == "task_group" and (given := _given_id(kwargs)) is not None:
        return given
    if name in ("get", "make", "unique"):
        return _made(owner.value, call, args, kwargs)
    if name in _RESULT_CLASSES:
        return _made(_RESULT_CLASSES[name], call, args, kwargs)
    if owner is None and _of_omnitrace(call.subject):
        source = _AttrSource(tx.import_source("pyittbind.omnitrace"), "Result")
        return _Builder(tx, _AttrSource(source, "SUCCESS"))(itt.omnitrace.Result.SUCCESS)
    return _constant(None)


def _given_id(kwargs: dict[str, Any]) -> Any:
    given = kwargs.get("id")
    return None if given is None or given.python_type() is type(None) else given


def _made(kind: Any, maker: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    """The variable for an object that compiled code makes."""
    blank = tuple.__new__(kind, (1, 0, 0)) if kind is itt.Id else object.__new__(kind)
    variable = _Block(blank) if _is_method(kind, "__enter__") else _Object(blank)
    variable.recipe = (maker, list(args), dict(kwargs))
    return variable


def _global(tx: Any, value: object) -> Any:
    """The variable for an object of ours that the program has not named."""
    name = tx.output.install_global_by_id("__pyittbind", value)
    return _Builder(tx, _dynamo.source.GlobalSource(name))(value)


def _make(maker: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
    return maker(*args, **kwargs)


def _unopened(kind: type[itt.Span], id: Any) -> itt.Span:
    span = object.__new__(kind)
    itt.Span.__init__(span, id)
    return span


class _Call(_Variable):  # type: ignore[misc]
    """The function `subject`, or a method of `owner`, whose class is then the subject."""

    def __init__(self, name: str, subject: Any, owner: Any = None, **options: Any) -> None:
        super().__init__(**options)
        self.name, self.subject, self.owner = name, subject, owner

    def python_type(self) -> type:
        return FunctionType if self.owner is None else MethodType

    def call_function(self, tx: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        is_class = type(self.owner) is _Class
        if is_class and self.name not in ("get", "make", "unique", "reset"):
            return args[0].call_method(tx, self.name, args[1:], kwargs)
        _leave_out(tx, self.subject)
        return _result(tx, self, args, kwargs)

    def reconstruct(self, codegen: Any) -> None:
        codegen(self.owner)
        codegen.extend_output(codegen.create_load_attrs(self.name))


class _Methods:
    """Finds the methods of our classes and objects, which Dynamo would otherwise trace."""

    value: Any
    source: Any

    def method(self, name: str) -> _Call | None:
        kind = self.value if isinstance(self.value, type) else type(self.value)
        return _Call(name, kind, self) if _is_method(kind, name) else None

    def attribute(self, tx: Any, name: str) -> Any:
        return None

    def var_getattr(self, tx: Any, name: str) -> Any:
        found = self.method(name) or self.attribute(tx, name)
        return found or getattr(super(), _GET_ATTRIBUTE.__name__)(tx, name)

    tp_getattro_impl = var_getattr

    def call_method(self, tx: Any, name: str, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if method := self.method(name):
            return method.call_function(tx, args, kwargs)
        if name == "__setattr__":
            raise _dynamo.exc.Unsupported("a change to a pyittbind object")
        return super().call_method(tx, name, args, kwargs)  # type: ignore[misc]


class _Class(_Methods, _ClassVariable):  # type: ignore[misc]
    def call_function(self, tx: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if self.value is not UnrecordedBlock:
            _leave_out(tx, self.value)
        return _made(self.value, self, args, kwargs)


class _Object(_Methods, _ObjectVariable):  # type: ignore[misc]
    """One of our objects. If compiled code made it, `recipe` is that call, and `value` a blank."""

    recipe: tuple[Any, list[Any], dict[str, Any]]

    def attribute(self, tx: Any, name: str) -> Any:
        if name.startswith("_") or not hasattr(type(self.value), name):
            return None
        if self.source is not None:
            return _Builder(tx, _AttrSource(self.source, name))(getattr(self.value, name))
        _, args, kwargs = self.recipe
        if name == "id":
            given = _given_id(kwargs)
            return given or _global(tx, itt.Id).call_method(tx, "unique", [], {})
        first = args[0] if args else kwargs.get("name")
        if name == "name" and first is not None:
            return first.attribute(tx, name) if isinstance(first, _Object) else first
        if name == "enabled" and first is not None and first.is_python_constant():
            return _global(tx, itt.Domain(first.as_python_constant())).attribute(tx, name)
        raise _dynamo.exc.Unsupported(f"{name} of a pyittbind object that compiled code made")

    def call_function(self, tx: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        return self.call_method(tx, "__call__", args, kwargs)

    def reconstruct(self, codegen: Any) -> None:
        """Writes the bytecode that makes the real object, since code outside the graph needs it."""
        maker, args, kwargs = self.recipe
        function: Any = _make
        if isinstance(self.value, itt.Span):
            # Its begin was left out, so its end must do nothing.
            function = _unopened
            parts = [_global(codegen.tx, type(self.value)), kwargs.get("id", _constant(None))]
        else:
            keywords = _variables.ConstDictVariable({_constant(k): v for k, v in kwargs.items()})
            parts = [maker, _variables.ListVariable(args), keywords]
        if hasattr(codegen, "add_push_null"):
            codegen.add_push_null(lambda: codegen.load_import_from(__name__, function.__name__))
        else:
            codegen.load_import_from(__name__, function.__name__)
        codegen.foreach(parts)
        instructions = _dynamo.bytecode_transformation.create_call_function
        codegen.extend_output(instructions(len(parts), not hasattr(codegen, "add_push_null")))


class _Block(_Object, _ContextVariable):  # type: ignore[misc]
    """A block. Dynamo can break the graph inside it, as it can inside `torch.no_grad()`."""

    def __init__(self, value: object, **options: Any) -> None:
        super().__init__(value, **{"target_values": None, **options})

    def enter(self, tx: Any) -> Any:
        return self.call_method(tx, "__enter__", [], {})

    def exit(self, tx: Any, *exception: Any) -> Any:
        return _constant(None)

    def module_name(self) -> str:
        return __name__

    def fn_name(self) -> str:
        return UnrecordedBlock.__name__


class _Opaque(_Variable):  # type: ignore[misc]
    """An object that Dynamo knows nothing of, so that a call of it breaks the graph."""


def _variable_for(builder: Any, value: Any) -> Any:
    """The variable for a value of ours, or None to let Dynamo choose one."""
    tx, source, kind = builder.tx, builder.source, type(value)

    def part(name: str) -> Any:
        return _Builder(tx, _AttrSource(source, name))(getattr(value, name))

    if _is_decorated(value):
        block = value._pyittbind_block
        is_disabled = inspect.getattr_static(value.__wrapped__, "_torchdynamo_disable", False)
        if _SPLITS and isinstance(value.__wrapped__, FunctionType) and not is_disabled:
            return None  # `bind_args` decides, since the call may be where no break is allowed.
        builder.install_guards(_Guard.TYPE_MATCH)
        if is_disabled or (_wants_split(tx, block) and _may_split(tx)):
            return _Opaque(source=source)
        _leave_out(tx, block)
        return part("__wrapped__")
    if kind is _sync.Holding:
        builder.install_guards(_Guard.TYPE_MATCH)
        _leave_out(tx, value)
        return part("_lock")
    if _is_annotation_class(kind):
        builder.install_guards(_Guard.TYPE_MATCH)
        is_block = _is_method(kind, "__enter__")
        # A _Block that outlasts a graph break becomes an UnrecordedBlock. An _Object stays itself.
        if is_block and not (_wants_split(tx, kind) and _may_split(tx)):
            return _Block(value, source=source)
        return _Object(value, source=source)
    if kind is type and _is_annotation_class(value):
        builder.install_guards(_Guard.ID_MATCH)
        return _Class(value, source=source)
    if _is_annotation_function(value):
        builder.install_guards(_Guard.ID_MATCH)
        return _Call(value.__name__, value, source=source)
    if kind is MethodType and _is_annotation_class(type(value.__self__)):
        builder.install_guards(_Guard.TYPE_MATCH)
        return part("__self__").method(part("__name__").as_python_constant())
    return None


def _example(value: Any) -> Any:
    """A plain value in place of a symbolic one, with which a non-strict export runs annotations.

    Reading the value itself would add operators to the graph, or fix a size that should vary.
    """
    if isinstance(value, (_torch.SymInt, _torch.SymFloat, _torch.SymBool)):
        return value.node.hint or 0
    if isinstance(value, _SYMBOLIC_TENSORS):
        return [0] * math.prod(map(_example, value.shape)) if value.ndim else 0
    return value


def adapt() -> None:
    """Puts our variables into Dynamo. It has no public way to do that."""
    function_variable = _variables.UserFunctionVariable
    build, bind = _Builder.__call__, function_variable.bind_args
    initialize, wrap = function_variable.__init__, _dynamo.external_utils.wrap_inline

    def build_variable(builder: Any, value: object) -> Any:
        return _variable_for(builder, value) or build(builder, value)

    def initialize_function(function: Any, fn: Any, *args: Any, **options: Any) -> None:
        # Older releases look for this mark of a compiled method without going through getattr.
        inner = getattr(fn, "_torchdynamo_inline", fn) if _is_decorated(fn) else fn
        initialize(function, inner, *args, **options)

    def bind_args(function: Any, tx: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        # Dynamo takes methods straight from their class, and a decorated one passes for a function.
        if not _is_decorated(function.fn):
            return bind(function, tx, args, kwargs)
        _leave_out(tx, function.fn._pyittbind_block)
        # Its guards on defaults and closures work only on a real function.
        source = function.get_source() if hasattr(function, "get_source") else function.source
        inner = source and _AttrSource(source, "__wrapped__")
        return function_variable(function.fn.__wrapped__, source=inner).bind_args(tx, args, kwargs)

    def wrap_inline(function: Any) -> Any:
        # torch.compile puts this wrapper around a callable that has no frame for it to compile.
        # Our decorator stays outside, so that it is recorded as it is on any other function.
        if _is_decorated(function):
            return function._pyittbind_block(wrap_inline(function.__wrapped__))
        return wrap(function)

    # Where Dynamo gives up on a function, it tries to compile each function that this one calls.
    rules = _dynamo.trace_rules
    rules.SKIP_DIRS.extend((os.path.join(os.path.dirname(itt.__file__), ""), _runs.FILE_NAME))
    rules._recompile_re()
    _Builder.__call__, function_variable.bind_args = build_variable, bind_args
    function_variable.__init__ = initialize_function
    _dynamo.external_utils.wrap_inline = wrap_inline
    # Older releases would trace this `__get__`, unless they take it for a function's own.
    objects, get = _variables.user_defined, _runs.BindingCaller.__get__
    if is_native := getattr(objects, "is_wrapper_or_member_descriptor", None):
        objects.is_wrapper_or_member_descriptor = lambda value: value is get or is_native(value)
    # With these, torch.compile would take a decorated function for the compiled one inside it.
    _decorating.hidden_prefixes += ("_torchdynamo_orig", "_torchdynamo_wrap", "get_compiler_config")
    _arguments.concrete = _example
