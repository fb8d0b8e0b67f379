"""Puts off slow imports until they are needed, and keeps private modules out of pickles."""

from __future__ import annotations

import sys
from _thread import RLock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence
    from importlib.machinery import ModuleSpec
    from typing import Any


def publish(module_name: str, objects: Iterable[object]) -> None:
    """Gives our classes, their methods and our functions `module_name` as their `__module__`.

    Pickle refers to them by that attribute. With the public module in it, a saved model does not
    depend on which of our files defines a class.
    """
    for one in objects:
        home = getattr(one, "__module__", None)
        if not (isinstance(home, str) and home.startswith("pyittbind.") and "._" in home):
            continue
        members = vars(one).values() if isinstance(one, type) else ()
        for member in (one, *members):
            # A static method or a class method holds the function that pickle sees.
            defined = getattr(member, "__func__", member)
            if callable(defined) and getattr(defined, "__module__", None) == home:
                defined.__module__ = module_name


def made_by(factory: Callable[..., object], /, *args: object, **kwargs: object) -> tuple[Any, ...]:
    """What `__reduce__` returns for an object of a private class: a call to a public function."""
    from functools import partial

    return partial(factory, *args, **kwargs), ()


class OldModuleFinder:
    """Lets pickle import the private modules that the pickles of release 0.1.0 name.

    It goes last in `sys.meta_path`, so it is asked only for modules that do not exist.
    """

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if not name.startswith("pyittbind."):
            return None
        from pyittbind._old_names import find_spec

        return find_spec(name)


def when_imported(library: str, callback: Callable[[], None]) -> None:
    """Calls `callback` once the program has imported the module `library`."""
    if sys.modules.get(library):
        __import__(library)  # This waits, if another thread is still importing it.
        callback()
    else:
        sys.meta_path.insert(0, _ImportWatcher(library, callback))


class _ImportWatcher:
    """A finder that has the other finders find one module, and calls back after it has run."""

    def __init__(self, library: str, callback: Callable[[], None]) -> None:
        self._library = library
        self._callback = callback
        self._is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._library or self._is_searching:
            return None
        from importlib.util import find_spec

        self._is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self._is_searching = False
        if spec is not None:
            spec.loader = _WatchedLoader(spec.loader, self._callback)  # type: ignore[assignment]
        return spec


class _WatchedLoader:
    def __init__(self, loader: Any, callback: Callable[[], None]) -> None:
        self._loader = loader
        self._callback = callback

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._callback()


def load_on_first_use(
    module_name: str,
    names: Sequence[str],
    import_sources: Callable[[], Sequence[object]],
    *,
    submodules: Sequence[str] = (),
) -> None:
    """Has a module fetch `names` when the program first asks for one of them.

    The module itself can then be imported at almost no cost. `import_sources` does the slow
    imports, and returns the objects that have the names as attributes. Each of `submodules` is
    imported by itself.

    This gives the module a `__getattr__`, and CPython then stops optimizing look-ups in it. So it
    must not be used for `pyittbind` itself, where it would double the cost of `itt.task_begin`.
    """
    namespace = vars(sys.modules[module_name])

    def load(name: str) -> object:
        if name in submodules:
            __import__(f"{module_name}.{name}")
            return sys.modules[f"{module_name}.{name}"]
        if name not in names:
            raise AttributeError(f"module {module_name!r} has no attribute {name!r}")
        sources = import_sources()
        found = {
            wanted: next(getattr(source, wanted) for source in sources if hasattr(source, wanted))
            for wanted in names
            if wanted not in submodules
        }
        publish(module_name, found.values())
        for wanted, value in found.items():
            # Whatever the program has put there already, such as a mock, stays.
            namespace.setdefault(wanted, value)
        return namespace[name]

    namespace["__getattr__"] = load
    namespace["__dir__"] = lambda: sorted({*namespace, *names})


def dataclass_on_first_use(**options: bool) -> Callable[[Any], Any]:
    """As `@dataclass(**options)`, but applied when the class is first called, extended or examined.

    Importing `dataclasses` takes several times as long as importing this whole package.

    Fields with a default are keyword-only. So we can add one, and a program's subclass still takes
    its own fields in the same positions.
    """

    def prepare(cls: Any) -> Any:
        lock = RLock()

        def complete() -> None:
            from dataclasses import dataclass, field

            with lock:
                if "__dataclass_params__" not in vars(cls):
                    for name in cls.__annotations__.keys() & vars(cls):
                        setattr(cls, name, field(default=vars(cls)[name], kw_only=True))
                    dataclass(cls, **options)

        def new(kind: type, /, *args: object, **kwargs: object) -> object:
            complete()
            return object.__new__(kind)

        class Fields:
            def __get__(self, instance: object, owner: type) -> object:
                complete()
                return cls.__dataclass_fields__

        cls.__new__ = staticmethod(new)
        cls.__init_subclass__ = classmethod(lambda subclass: complete())
        cls.__dataclass_fields__ = Fields()
        return cls

    return prepare
