"""Stand-ins for the package's names that are too slow to import with it.

A module's `__getattr__` would be simpler, but CPython then stops optimizing every look-up in that
module, which more than doubles the cost of `pyittbind.task_begin(...)`.
"""

from __future__ import annotations

import sys
from types import ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _imported(module: str) -> ModuleType:
    __import__(module)
    return sys.modules[module]


class Submodule(ModuleType):
    """Takes on the contents of the module of its name when it is first looked into."""

    def __getattribute__(self, attribute: str) -> Any:
        contents = ModuleType.__getattribute__(self, "__dict__")
        real = _imported(contents["__name__"])
        # With `__getattr__`, for whatever the real one gains later.
        contents.update(vars(real), __getattr__=real.__getattribute__)
        self.__class__ = ModuleType  # type: ignore[assignment]
        return getattr(self, attribute)


class Member:
    """Acts as a module's function or class, and puts that in its own place once it is used."""

    def __init__(self, module: str, name: str) -> None:
        self.place = (f"pyittbind.{module}", name)

    def __getattribute__(self, attribute: str) -> Any:
        if attribute == "__reduce_ex__":
            return lambda protocol: (_load, object.__getattribute__(self, "place"))
        return getattr(_real(self), attribute)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return _real(self)(*args, **kwargs)

    def __instancecheck__(self, instance: object) -> bool:
        return isinstance(instance, _real(self))

    def __or__(self, other: Any) -> Any:
        return _real(self) | other

    def __ror__(self, other: Any) -> Any:
        return other | _real(self)

    def __repr__(self) -> str:
        return repr(_real(self))


def _real(member: Member) -> Any:
    return _load(*object.__getattribute__(member, "place"))


def _load(module: str, name: str) -> Any:
    value = getattr(_imported(module), name)
    package = vars(sys.modules[module.partition(".")[0]])
    if type(package[name]) is Member:
        package[name] = value
    return value
