"""Starts what a recording asks of Python, in a process that may never import pyittbind itself.

Python imports this at start-up. It may be another interpreter, with no pyittbind installed, so only
the standard library is used.
"""

import contextlib
import os
import sys
from importlib.machinery import PathFinder, SourceFileLoader
from importlib.util import module_from_spec

_HERE = os.path.dirname(__file__)
# A further recording has these with a suffix, such as PYITTBIND_SAMPLE_2.
_OPTIONS = ("AUTO", "FUNCTIONS", "SAMPLE", "TORCH", "WATCH")


def _asks_for(*options: str) -> bool:
    prefixes = tuple(f"PYITTBIND_{option}" for option in options)
    return any(value and name.startswith(prefixes) for name, value in os.environ.items())


def _import_package() -> bool:
    """The package starts everything by itself, as it is imported. Returns whether it can."""
    try:
        import pyittbind
    except Exception as error:
        is_absent = isinstance(error, ImportError) and error.name == "pyittbind"
        _complain("has no pyittbind" if is_absent else f"cannot import pyittbind ({error!r})")
        return False
    if not hasattr(pyittbind, "trace_functions"):
        _complain("has too old a pyittbind")
    return hasattr(pyittbind, "trace_functions")


def _complain(problem: str) -> None:
    folder, job = os.environ.get("PYITTBIND_OUTPUT", ""), os.environ.get("PYITTBIND_JOB", "")
    # Of all the processes of a job, only the one that creates this file speaks.
    with contextlib.suppress(OSError):
        is_first = True
        try:
            open(os.path.join(folder, f".told-{job}") if folder else os.devnull, "x").close()
        except OSError as error:
            is_first = not (folder and isinstance(error, FileExistsError))
        if is_first:
            message = f"{sys.executable} {problem}; install it there to record Python itself"
            os.write(2, os.fsencode(f"pyittbind: {message}\n"))
    with contextlib.suppress(ImportError, OSError, KeyError, AttributeError):
        import ctypes

        note = f"Python's functions, samples, watchers and steps are missing for {sys.executable}"
        ctypes.CDLL(os.environ["INTEL_LIBITTNOTIFY64"]).pyittbind_collector_note(os.fsencode(note))


def _run_file(name: str) -> None:
    module = type(sys)(f"pyittbind_{name}")
    module.__file__ = os.path.join(_HERE, f"{name}.py")
    SourceFileLoader(module.__name__, module.__file__).exec_module(module)


def _make_way_for_own_modules(imported: set[str]) -> None:
    """Lets the program import a file of its own, such as keyword.py, whose name we have taken.

    Python puts the program's folder in front of the standard library only after this has run.
    """
    if getattr(sys.flags, "safe_path", False):
        return
    program = os.path.realpath("." if sys.argv[0] in ("", "-", "-c", "-m") else sys.argv[0])
    folder = program if os.path.isdir(program) else os.path.dirname(program)
    for name in imported:
        package = name.partition(".")[0]
        if package in imported and package in sys.stdlib_module_names:
            own = PathFinder.find_spec(package, [folder])
            if own and own.has_location and package not in sys.builtin_module_names:
                del sys.modules[name]


def _import_shadowed_sitecustomize() -> None:
    """Imports the sitecustomize that Python would have found without this one."""
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    # Modules are listed in the order of their imports, so those above follow this one.
    _own_imports = list(sys.modules)[list(sys.modules).index(__name__) :]
    try:
        # That one may be what makes the package importable.
        _import_shadowed_sitecustomize()
    finally:
        _earlier = set(sys.modules).difference(_own_imports)
        if _asks_for(*_OPTIONS) and not _import_package() and _asks_for("TORCH"):
            _run_file("torch_operators")
        with contextlib.suppress(Exception):  # An embedded Python may have no argv, for one.
            _make_way_for_own_modules(set(sys.modules) - _earlier)
