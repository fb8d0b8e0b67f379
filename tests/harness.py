"""Runs real processes for the tests."""

import fcntl
import importlib.util
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from pyittbind import _paths

ROOT = Path(__file__).resolve().parent.parent
COLLECTOR = _paths.collector()
FREE_THREADED = "t" in sys.abiflags
# The package that brings Intel's static part to this Python.
ITT_WHEEL = "pyitt" if FREE_THREADED else "ittapi"
_NEED_THE_GIL = ("duckdb", "gevent", "ittapi", "polars")
_OUR_VARIABLES = ("INTEL_", "NVTX_DISABLE", "NVTX_INJECTION", "PYITTBIND_", "PYTEST_XDIST_")


def unavailable(reason):
    """Skips for a user. CI installs everything, so there it fails."""
    if os.environ.get("CI"):
        pytest.fail(f"CI must provide this: {reason}")
    pytest.skip(reason)


def need_modules(*names):
    for name in names:
        if FREE_THREADED and name in _NEED_THE_GIL:
            pytest.skip(f"{name} has no wheel for a free-threaded CPython")
        if importlib.util.find_spec(name) is None:
            unavailable(f"needs the Python package {name}")


def need_program(name):
    return shutil.which(name) or unavailable(f"needs the program {name}")


def need_itt_sdk():
    """The prefix that holds Intel's include/ittnotify.h and lib/libittnotify.a."""
    return Path(os.environ.get("ITT_SDK") or unavailable("needs ITT_SDK, Intel's ittapi-static"))


def need_nsys():
    """The command of Nsight Systems."""
    return os.environ.get("NSYS") or need_program("nsys")


def need_nvtx_headers(age):
    """The folder of NVIDIA's "old" or "new" headers."""
    root = os.environ.get("NVTX_SDK") or unavailable("needs NVTX_SDK, with NVIDIA's headers")
    return next(Path(root, age).glob("nvidia/*/include"))


def environment(**variables):
    """This process's environment without any tracing setting, plus `variables`."""
    kept = {key: value for key, value in os.environ.items() if not key.startswith(_OUR_VARIABLES)}
    return kept | {key: str(value) for key, value in variables.items()}


def recording_to(output):
    """The variables that make a process record into the folder `output`."""
    return {"INTEL_LIBITTNOTIFY64": COLLECTOR, "PYITTBIND_OUTPUT": str(output)}


def run(command, *, cwd, env=None, status=0, timeout=120, **options):
    """Runs a command to its end and checks its exit status, unless `status` is None."""
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=environment(**(env or {})),
        capture_output=True,
        encoding="utf-8",
        errors="backslashreplace",
        timeout=timeout,
        **options,
    )
    if status is not None:
        assert result.returncode == status, f"{result.returncode}\n{result.stdout}{result.stderr}"
    return result


def run_python(source, *arguments, cwd, **options):
    """Writes `source` to script.py in `cwd`, and runs it."""
    script = Path(cwd, "script.py")
    script.write_text(textwrap.dedent(source), encoding="utf-8")
    return run([sys.executable, script, *arguments], cwd=cwd, **options)


def run_cli(*arguments, cwd, **options):
    return run([sys.executable, "-m", "pyittbind", *arguments], cwd=cwd, **options)


def compile_native(source, output, *flags):
    """Compiles one C or C++ file, with our ABI headers on the include path."""
    compiler = "c++" if Path(source).suffix == ".cpp" else "cc"
    options = ["-O1", "-g", "-D_GNU_SOURCE=1", "-pthread", f"-I{ROOT / 'native' / 'include'}"]
    run([compiler, *options, source, "-o", output, *flags, "-ldl"], cwd=Path(output).parent)
    return Path(output)


def build_sanitized(sanitizer, *targets):
    """Builds CMake targets with -fsanitize, and returns the build folder, which is kept."""
    cmake, build = need_program("cmake"), ROOT / "build" / f"sanitize-{sanitizer.split(',')[0]}"
    build.mkdir(parents=True, exist_ok=True)
    with (build / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # pytest's workers share the folder.
        run(
            [cmake, "-S", ROOT, "-B", build, "-GNinja", f"-DPYITTBIND_SANITIZE={sanitizer}"],
            cwd=build,
        )
        run([cmake, "--build", build, "--target", *targets], cwd=build, timeout=900)
    return build
