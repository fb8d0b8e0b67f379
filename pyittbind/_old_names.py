"""Stand-ins for the private modules of release 0.1.0, so that its pickles still load.

Those pickles name each class and function by the module that defined it then.
"""

from collections.abc import Callable
from importlib import import_module
from importlib.abc import Loader
from importlib.machinery import ModuleSpec
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# A name in one of these modules is the public name of the package that held the module, unless
# it is listed in _PRIVATE_NAMES.
_MODULES = {
    "pyittbind": (
        "_clocks _control _counters _decorating _deferred _domain _events _frames _handles _heap "
        "_histograms _ids _markers _metadata _nested _numbers _overlapped _recording _regions "
        "_relations _spans _status _subscription _sync _tasks _threads _tracks"
    ),
    "pyittbind.trace": "_packed _recording _selection _source _summary _symbols _tables",
}


def _public(name: str) -> Any:
    return getattr(import_module("pyittbind"), name)


def _span_block(factory: str) -> Callable[..., Any]:
    def rebuild(name: str | None, domain: object, id: object, parent: object) -> Any:
        settings = {} if parent is None else {"parent": parent}
        return _public(factory)(name, domain=domain, id=id, **settings)

    return rebuild


# Each is a function that takes the arguments in the pickle, or the place of a class or function.
_PRIVATE_NAMES: dict[str, Callable[..., Any] | str] = {
    "_control.Paused": lambda name: _public("paused")(),
    "_decorating._first_step": "pyittbind._core._decorating:_first_step",
    "_deferred._load": lambda module, name: _public(name),
    "_events.Event": "pyittbind:event",
    "_frames.Frame": _span_block("frame"),
    "_frames._OpenFrame": "pyittbind:Span",
    "_numbers.NumberType": "pyittbind._core._numbers:NumberType",
    "_regions.Region": _span_block("region"),
    "_regions._OpenRegion": "pyittbind:Span",
    "_sync._Holding": "pyittbind._annotations._sync:_Holding",
    "_tasks.QuickTask": lambda name, domain, details: _public("task")(name, domain=domain),
    "_tracks.Track": lambda name, group: _public("track")(group, name),
    "trace._recording.Recording": "pyittbind.trace._read.recording:ProcessRecording",
    "trace._recording.Table": "pyittbind.trace._read.arrays:LazyDict",
    "trace._tables.Table": "pyittbind.trace._display.tables:Table",
}


class _StandInLoader(Loader):
    def exec_module(self, module: ModuleType) -> None:
        package = module.__name__.rpartition(".")[0]

        def look_up(name: str) -> Any:
            found = _PRIVATE_NAMES.get(f"{module.__name__.removeprefix('pyittbind.')}.{name}")
            if found is not None:
                return resolve_name(found) if isinstance(found, str) else found
            if name in import_module(package).__all__:
                return getattr(import_module(package), name)
            if package == "pyittbind.trace" and not name.startswith("__"):
                # cloudpickle saved the insides of a Trace, whose modules are now in _read/.
                moved = module.__name__.replace("trace._", "trace._read.")
                return getattr(import_module(moved), name)
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")

        vars(module)["__getattr__"] = look_up


def find_spec(name: str) -> ModuleSpec | None:
    package, _, module = name.rpartition(".")
    existed = module in _MODULES.get(package, "").split()
    return ModuleSpec(name, _StandInLoader()) if existed else None
