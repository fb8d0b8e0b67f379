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


def _import_shadowed_sitecustomize() -> None:
    """Imports the sitecustomize that Python would have found without this one."""
    spec = PathFinder.find_spec(__name__)
    if spec and spec.loader:
        sys.modules[__name__] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[__name__])


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if entry != _HERE]
    try:
        # That one may be what makes the package importable.
        _import_shadowed_sitecustomize()
    finally:
        if _asks_for(*_OPTIONS) and not _import_package() and _asks_for("TORCH"):
            _run_file("torch_operators")
