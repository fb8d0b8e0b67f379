"""Times the omnitrace regions of a C library with Python callbacks. It needs a C compiler."""

import ctypes
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pyittbind import omnitrace

starts: list[int] = []


def on_push(name: str) -> None:
    starts.append(omnitrace.origin().time_ns)


def on_pop(name: str, annotations: dict[str, Any] | None = None) -> None:
    elapsed = omnitrace.origin().time_ns - starts.pop()
    print(f"{'  ' * len(starts)}{name}: {elapsed} ns", annotations or "")


def path(name: str) -> Path:
    command = [sys.executable, "-m", "pyittbind", "path", name]
    return Path(subprocess.check_output(command, text=True).removesuffix("\n"))


def build_solver() -> ctypes.CDLL:
    source, user_library = Path(__file__).with_name("omnitrace_solver.c"), path("omnitrace-user")
    linking = [f"-I{path('include')}", str(user_library), f"-Wl,-rpath,{user_library.parent}"]
    with tempfile.TemporaryDirectory() as folder:
        output = f"{folder}/libsolver.so"
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", output, *linking], check=True)
        return ctypes.CDLL(output)


solver = build_solver()

# queued=True runs the callbacks on another thread, so that printing does not lengthen the regions.
# chain=True also passes each region on, so that `pyittbind run` records it.
with omnitrace.configure(
    push_region=on_push, pop_region=on_pop, pop_annotated_region=on_pop, queued=True, chain=True
):
    solver.square_root(ctypes.c_double(2))
