"""Decorates any kind of callable, so that whatever examines it still sees the original."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import sys
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any

from pyittbind._attach import _accelerator
from pyittbind._core import _runs

if TYPE_CHECKING:
    from pyittbind._core._blocks import Block

if TYPE_CHECKING or not _accelerator.available:
    from pyittbind._core._runs import BindingCaller, Caller
else:
    from pyittbind._speedups import BindingCaller, Caller

# What a decorated function answers itself. It passes every other attribute on.
_OWN_ATTRIBUTES = frozenset(
    ("__call__", "__get__", "__wrapped__", "__reduce__", "__reduce_ex__", "_pyittbind_block")
)
# These would let a caller take the original for the decorated function.
hidden_prefixes: tuple[str, ...] = ("__copy__", "__deepcopy__")
# The special methods that describe the object itself, rather than what it does.
_NOT_PASSED_ON = frozenset(
    (
        *vars(object),
        *_OWN_ATTRIBUTES,
        *("__getattr__", "__del__", "__set__", "__delete__", "__class_getitem__"),
        *("__copy__", "__deepcopy__", "__getstate__", "__setstate__"),
    )
) - {"__str__", "__lt__", "__le__", "__gt__", "__ge__"}
# These picklers save the code of a function that another process could not import.
_BY_VALUE_PICKLERS = ("cloudpickle", "dill")


def decorate(block: Block, target: Any) -> Any:
    kind = type(target)
    if issubclass(kind, (classmethod, staticmethod)):
        return kind(decorate(block, target.__func__))
    if issubclass(kind, property):
        for accessor, replace in (("fget", "getter"), ("fset", "setter"), ("fdel", "deleter")):
            if function := getattr(target, accessor):
                target = getattr(target, replace)(decorate(block, function))
        return target
    if issubclass(kind, functools.cached_property):
        return kind(decorate(block, target.func))
    if not callable(target):
        raise TypeError(f"cannot decorate {kind.__name__} objects")

    function = target.func if isinstance(target, functools.partial) else target
    if block._name is None:
        block = copy.copy(block)
        name = getattr(function, "__qualname__", None)
        block._name = name if type(name) is str else function.__class__.__qualname__
    if isinstance(target, type):
        # A class must stay a class, or isinstance, subclassing and pickle would stop working.
        return _decorate_construction(block, target)
    returns = _declared_result(target) or _declared_result(function.__class__.__call__)
    expected = returns or _declared_result(_innermost(function))
    decorated = _class_for(kind)(block, target, expected, not returns)
    if kind is MethodType:
        # It passes for a function, or tools would take it apart and call the original's parts.
        with contextlib.suppress(ValueError):
            decorated.__signature__ = inspect.signature(target)
    return decorated


def _decorate_construction(block: Block, target: Any) -> Any:
    if target.__init__ is not object.__init__:
        target.__init__ = decorate(block, target.__init__)
    elif target.__new__ is not object.__new__:
        target.__new__ = staticmethod(decorate(block, target.__new__))
    else:
        raise TypeError(
            f"{target.__name__} has no __init__ to measure; put this decorator above @dataclass"
        )
    return target


def _innermost(function: Any) -> Any:
    """The function inside any wrappers that `functools.wraps` made."""
    return inspect.unwrap(function, stop=lambda wrapper: not isinstance(wrapper, FunctionType))


def _declared_result(function: Any) -> int:
    while isinstance(function, functools.partial):
        function = function.func
    flags = getattr(getattr(function, "__code__", None), "co_flags", None)
    results = (
        (inspect.CO_COROUTINE, _runs.COROUTINE),
        (inspect.CO_ASYNC_GENERATOR, _runs.ASYNC_GENERATOR),
        (inspect.CO_GENERATOR, _runs.GENERATOR),
    )
    declared = (result for flag, result in results if type(flags) is int and flags & flag)
    return next(declared, _runs.VALUE)


class Disguise:
    """Makes a Caller look like the function that it calls."""

    __slots__ = ()
    __wrapped__: Any
    _pyittbind_block: Block

    def __getattribute__(self, name: str) -> Any:
        if name in _OWN_ATTRIBUTES:
            return object.__getattribute__(self, name)
        if name == "__deepcopy__" and issubclass(type(self), _FunctionDisguise):
            return object.__getattribute__(self, name)
        if name.startswith(hidden_prefixes):
            raise AttributeError(f"a decorated function has no attribute {name!r}")
        # Such a pickler would save a function's code, and lose the annotation.
        if name == "__class__" and _is_pickling_by_value():
            return type(self)
        target = object.__getattribute__(self, "__wrapped__")
        if name in (refused := _refused_attributes(self)):
            return refused[name]
        if type(target) is MethodType and name in ("__class__", "__self__", "__func__"):
            return getattr(decorate, name)
        value = getattr(target, name)
        # `functools.wraps` copies this dictionary into another wrapper.
        if name == "__dict__" and any(key.startswith(hidden_prefixes) for key in value):
            return {key: value[key] for key in value if not key.startswith(hidden_prefixes)}
        return value

    def __setattr__(self, name: str, value: object) -> None:
        target = self.__wrapped__
        if name == "__wrapped__" and value is target:
            return
        try:
            setattr(target, name, value)
        except AttributeError:
            if not inspect.isroutine(target) or issubclass(type(self), BindingCaller):
                raise
            _refused_attributes(self)[name] = value

    def __delattr__(self, name: str) -> None:
        if _refused_attributes(self).pop(name, self) is self:
            delattr(self.__wrapped__, name)

    def __dir__(self) -> list[str]:
        return dir(self.__wrapped__)

    def __repr__(self) -> str:
        return repr(self.__wrapped__)

    def __reduce_ex__(self, protocol: object) -> str | tuple[Any, ...]:
        module, name = getattr(self, "__module__", ""), getattr(self, "__qualname__", "")
        found: object = functools.reduce(
            lambda outer, part: getattr(outer, part, None), name.split("."), sys.modules.get(module)
        )
        if found is self and not (module == "__main__" and _is_pickling_by_value()):
            return name
        return self._pyittbind_block, (self.__wrapped__,)


class _FunctionDisguise(Disguise):
    __slots__ = ()

    def __copy__(self, memo: object = None) -> Any:
        return self

    __deepcopy__ = __copy__

    def __set_name__(self, owner: type, name: str) -> None:
        # Python does this for a real function.
        if name in ("__init_subclass__", "__class_getitem__", "__new__"):
            kind: Any = staticmethod if name == "__new__" else classmethod
            type.__setattr__(owner, name, kind(self))


def _refused_attributes(decorated: Any) -> dict[str, Any]:
    """The attributes that were set on a decorated built-in or bound method, which takes none."""
    has_dictionary = not issubclass(type(decorated), BindingCaller)
    return object.__getattribute__(decorated, "__dict__") if has_dictionary else {}


def _is_pickling_by_value() -> bool:
    """Whether the method that calls this was called by a pickler of _BY_VALUE_PICKLERS."""
    frame = sys._getframe(1).f_back
    if frame is None or frame.f_code.co_name not in ("reducer_override", "dump", "save"):
        return False
    classes = type(frame.f_locals.get("self")).__mro__
    return any(name in kind.__module__ for kind in classes for name in _BY_VALUE_PICKLERS)


def _class_for(kind: type) -> Any:
    """The class for decorating objects of `kind`, which has the special methods that they have."""
    if kind is FunctionType or issubclass(kind, BindingCaller):
        return _new_class(None)
    if kind is MethodType:
        return _new_class(frozenset())
    names = {name for base in kind.__mro__[:-1] for name in vars(base) if name.startswith("__")}
    special = {name for name in names - _NOT_PASSED_ON if inspect.isroutine(getattr(kind, name, 0))}
    return _new_class(frozenset(special | names & {"__get__"}))


@functools.cache
def _new_class(special: frozenset[str] | None) -> type:
    if special is None:
        made = type("Decorated", (_FunctionDisguise, BindingCaller), {"__slots__": ()})
    else:
        methods = {name: _bind if name == "__get__" else _passing_on(name) for name in special}
        made = type("Decorated", (Disguise, Caller), methods)
    if _accelerator.available:
        _accelerator.native.inherit_speed(made)
    return made


def _passing_on(name: str) -> Any:
    return lambda self, /, *args, **kwargs: getattr(self.__wrapped__, name)(*args, **kwargs)


def _bind(self: Any, instance: object, owner: type | None = None) -> Any:
    target = self.__wrapped__
    bound = type(target).__get__(target, instance, owner)
    if bound is target:
        return self
    if type(bound) is MethodType and bound.__func__ is target:
        return MethodType(self, bound.__self__)
    return decorate(self._pyittbind_block, bound) if callable(bound) else bound
