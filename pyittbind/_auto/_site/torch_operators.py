"""Makes PyTorch send its operators to ITT.

The package uses this for `--torch`. In an interpreter that has no pyittbind, sitecustomize.py runs
it by itself. So only the standard library is used.
"""

from __future__ import annotations

import atexit
import contextlib
import importlib
import os
import sys
from _thread import get_ident
from importlib.machinery import ModuleSpec, SourceFileLoader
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


class Operators:
    """Keeps `emit_itt` on in every thread, except while the program runs a profiler of its own."""

    def __init__(self, autograd: Any) -> None:
        import threading

        self._autograd = autograd
        self._thread = threading.local()
        self.is_wanted = True
        self.follow()
        atexit.register(self._switch_off)
        # PyTorch allows one profiler per thread, so ours must stop while the program runs its own.
        self._give_way(autograd.profiler, "_enable_profiler", "_disable_profiler")
        legacy = importlib.import_module("torch.autograd.profiler_legacy")
        self._give_way(legacy, "_enable_profiler_legacy", "_disable_profiler_legacy")
        self._next_hook = threading.getprofile()
        threading.setprofile(self._on_new_thread)

    def _on_new_thread(self, *event: Any) -> None:
        sys.setprofile(self._next_hook)
        self.follow()
        if self._next_hook:
            self._next_hook(*event)

    @property
    def is_switching(self) -> bool:
        """Whether it is we who are starting a profiler on this thread."""
        return getattr(self._thread, "is_switching", False)

    def hold(self, is_held: bool) -> None:
        """Keeps `emit_itt` off on this thread, or lets it start again."""
        self._thread.is_held = is_held
        self.follow()

    def follow(self) -> None:
        """Brings this thread into line with `is_wanted`."""
        if not self.is_wanted or getattr(self._thread, "is_held", False):
            if getattr(self._thread, "emitting", None):
                self._switch_off()
                # Compiled code does extra work while this flag of `emit_itt` is set.
                getattr(self._autograd.profiler, "_run_on_profiler_stop", int)()
        elif not self._autograd._profiler_enabled():
            self._thread.is_switching = True
            try:
                self._thread.emitting = _Emitting(self._autograd)
            finally:
                self._thread.is_switching = False

    def _switch_off(self) -> None:
        self._thread.emitting = None

    def _give_way(self, module: ModuleType, enable_name: str, disable_name: str) -> None:
        enable, disable = getattr(module, enable_name), getattr(module, disable_name)

        def enable_theirs(*args: Any, **keywords: Any) -> Any:
            self._switch_off()
            return enable(*args, **keywords)

        def disable_theirs(*args: Any, **keywords: Any) -> Any:
            result = disable(*args, **keywords)
            self.follow()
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
        record_alone(module)
        with contextlib.suppress(Exception):  # A report by rank says if one is unknown.
            _watch_rank()


def record_alone(torch: ModuleType) -> None:
    """Records the operators from now on, without steps or layers."""
    try:
        Operators(torch.autograd)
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


if __name__ == "pyittbind_torch_operators":
    sys.meta_path.insert(0, _TorchFinder())
