"""Makes PyTorch send its operators to ITT, in each Python process that imports it.

Python imports this at start-up under `pyittbind run --torch`. The process may be another
interpreter, with no pyittbind installed, so only the standard library is used.
"""

from __future__ import annotations

import atexit
import importlib.util
import os
import sys
from _thread import get_ident
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any


class _Emitting:
    """Keeps `emit_itt` on for one thread, until this object is deleted.

    It lives in thread-local storage, because PyTorch warns if a thread ends while it is still on.
    """

    def __init__(self, autograd: Any) -> None:
        autograd.profiler.emit_itt().__enter__()
        self._autograd = autograd
        self._thread = get_ident()

    def __del__(self) -> None:
        # After a fork or at exit, one thread deletes the objects of all threads. Skip the others.
        if vars(self).get("_thread") == get_ident() and self._autograd._profiler_enabled():
            self._autograd._disable_profiler()


class _Operators:
    """Keeps `emit_itt` on in every thread, except while the program runs a profiler of its own."""

    def __init__(self, autograd: Any) -> None:
        import threading

        self._autograd = autograd
        self._thread = threading.local()
        self._switch_on()
        atexit.register(self._switch_off)
        # PyTorch allows one profiler per thread, so ours must stop while the program runs its own.
        self._give_way(autograd.profiler, "_enable_profiler", "_disable_profiler")
        legacy = importlib.import_module("torch.autograd.profiler_legacy")
        self._give_way(legacy, "_enable_profiler_legacy", "_disable_profiler_legacy")
        self._next_hook = threading.getprofile()
        threading.setprofile(self._on_new_thread)

    def _on_new_thread(self, *event: Any) -> None:
        sys.setprofile(self._next_hook)
        self._switch_on()
        if self._next_hook:
            self._next_hook(*event)

    def _switch_on(self) -> None:
        if not self._autograd._profiler_enabled():
            self._thread.emitting = _Emitting(self._autograd)

    def _switch_off(self) -> None:
        self._thread.emitting = None

    def _give_way(self, module: ModuleType, enable_name: str, disable_name: str) -> None:
        enable, disable = getattr(module, enable_name), getattr(module, disable_name)

        def enable_theirs(*args: Any, **keywords: Any) -> Any:
            self._switch_off()
            return enable(*args, **keywords)

        def disable_theirs(*args: Any, **keywords: Any) -> Any:
            result = disable(*args, **keywords)
            self._switch_on()
            return result

        setattr(module, enable_name, enable_theirs)
        setattr(module, disable_name, disable_theirs)


class _TorchFinder:
    """Lets the other finders find torch, and swaps in a loader that switches recording on."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "torch":
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _TorchLoader(spec.loader.name, spec.loader.path)
        return spec


class _TorchLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        try:
            _Operators(module.autograd)
            _watch_rank()
        except Exception as error:  # The program must still run if PyTorch's internals change.
            print(f"pyittbind: cannot record PyTorch's operators: {error!r}", file=sys.stderr)


def _watch_rank() -> None:
    """Tells the collector the rank that torch.distributed gives, as importing pyittbind would."""
    import ctypes

    path = os.path.join(os.path.dirname(__file__), "../../_record/_rank_sources.py")
    module = ModuleType("pyittbind_rank_sources")
    SourceFileLoader(module.__name__, path).exec_module(module)
    named = os.environ.get("INTEL_LIBITTNOTIFY64")
    if tell := named and getattr(ctypes.PyDLL(named), "pyittbind_collector_rank", None):
        sources = module.RankSources(tell)
        sources.watch_variables()
        sources.watch_torch()


def _import_shadowed_sitecustomize() -> None:
    """Imports the sitecustomize that Python would have found without this one."""
    here = os.path.dirname(__file__)
    sys.path[:] = [entry for entry in sys.path if entry != here]
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _TorchFinder())
    _import_shadowed_sitecustomize()
