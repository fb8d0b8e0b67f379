"""Say what is attached or not, why, and the remedy.

The status is 1 if INTEL_LIBITTNOTIFY64 or NVTX_INJECTION64_PATH names something unusable, or if the
self-test fails.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pyittbind
from pyittbind import _lib, _paths
from pyittbind._attach import _binding, _loader, _nvtx
from pyittbind._errors import Error
from pyittbind._record import _settings
from pyittbind._text import cause, printable
from pyittbind.omnitrace import _files

_SELF_TEST = """
import pyittbind as itt
with itt.task("outer"), itt.task("inner"):
    pass
"""
_SELF_TEST_SECONDS = 60
_VTUNE_DEFAULT = "/opt/intel/oneapi/vtune/latest"
_REINSTALL = "build it again: pip install --force-reinstall pyittbind"


class _Finding(NamedTuple):
    text: str
    remedy: str = ""
    is_failure: bool = False


def configure(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def execute(args: argparse.Namespace) -> int:
    status = pyittbind.status()
    findings = {
        "Python": _Finding(
            f"{platform.python_version()} on {platform.machine()}, {sys.executable}"
        ),
        "Static part": _static_part(status),
        "Collector": _collector(status),
        "Accelerator": _accelerator(status),
        "Clock": _clock(),
        "VTune": _vtune(),
        "NVTX": _nvtx_tool(status),
        "ROCm": _rocm(),
        "Self-test": _self_test(),
    }
    for title, finding in findings.items():
        print(f"{title:<13}{printable(finding.text)}")
        if finding.remedy:
            print(f"{'':<13}-> {printable(finding.remedy)}")
    return int(any(finding.is_failure for finding in findings.values()))


def _static_part(status: pyittbind.Status) -> _Finding:
    if status.route == "built":
        return _Finding(f"Intel's, built from its SDK: {status.static_part}")
    if status.route != "direct":
        return _Finding(f"Intel's, from the {status.route} wheel: {status.static_part}")
    return _Finding(
        "none; our own collector is called directly",
        f"to reach VTune, which runs on x86-64 only: {_loader.how_to_get_static_part()}",
    )


def _collector(status: pyittbind.Status) -> _Finding:
    if status.own_collector:
        return _Finding(f"pyittbind's: {status.collector}")
    if status.attached:
        return _Finding(
            f"another profiler's: {status.collector}",
            f"to record with pyittbind instead, unset {_binding.VARIABLE}",
        )
    text = f"none, because {status.reason}"
    if not os.environ.get(_binding.VARIABLE):
        return _Finding(text, "that is normal here; `pyittbind run` sets it for your program")
    remedy = f"unset it, or: export {_binding.VARIABLE}=$(pyittbind path collector)"
    return _Finding(text, remedy, is_failure=True)


def _accelerator(status: pyittbind.Status) -> _Finding:
    if status.accelerator:
        return _Finding("in use")
    if os.environ.get("PYITTBIND_NO_SPEEDUPS", "") not in ("", "0"):
        return _Finding("switched off, so calls are slower", "unset PYITTBIND_NO_SPEEDUPS")
    return _Finding(
        "not built for this Python, so calls are slower",
        f"it needs CPython's headers (python3-dev), and 3.14 if free-threaded; then {_REINSTALL}",
    )


def _clock() -> _Finding:
    try:
        clock = _lib.collector().pyittbind_collector_clock().decode()
    except OSError as error:
        return _Finding(f"unknown: {cause(error)}", _REINSTALL, is_failure=True)
    if clock == "clock_gettime":
        return _Finding(f"{clock}, since the kernel's own clock is not the cycle counter")
    return _Finding(clock)


def _vtune() -> _Finding:
    command = shutil.which("vtune")
    beside_command = command and Path(command).resolve().parent.parent
    for root in filter(
        None, (os.environ.get("VTUNE_PROFILER_DIR"), beside_command, _VTUNE_DEFAULT)
    ):
        collector = Path(root, "lib64", "runtime", "libittnotify_collector.so")
        if os.path.exists(collector):
            return _Finding(
                f"found in {root}",
                f"to attach it later, start the program with {_binding.VARIABLE}={collector}",
            )
    return _Finding(f"not found in VTUNE_PROFILER_DIR, PATH or {_VTUNE_DEFAULT}; it is not needed")


def _nvtx_tool(status: pyittbind.Status) -> _Finding:
    variable, tool = _binding.NVTX_VARIABLE, _nvtx.other_tool()
    if status.receives_nvtx:
        return _Finding("libraries that use it are recorded by pyittbind's collector")
    if not tool:
        nsys = shutil.which("nsys")
        return _Finding(
            f"{variable} is not set; Nsight Systems is {f'at {nsys}' if nsys else 'not on PATH'}",
            "`pyittbind run` records NVTX's ranges, and `nsys profile` shows your annotations",
        )
    try:
        _lib.load(tool, {"InitializeInjectionNvtx2": (None,)})
    except (OSError, AttributeError) as error:
        return _Finding(f"{variable} names no tool: {error}", "unset it", is_failure=True)
    if status.nvtx_tool:
        return _Finding(f"annotations are sent to {tool}", "NVTX's own ranges go there, not to us")
    return _Finding(
        f"its ranges go to {tool}, but annotations do not",
        f"unset whichever of NVTX_DISABLE, PYITTBIND_FORWARD and {_binding.VARIABLE} is set",
    )


def _rocm() -> _Finding:
    libraries = _files.amd_libraries()
    if not libraries:
        return _Finding("no omnitrace, rocprof-sys or ROCTx library found; none is needed")
    return _Finding(
        "; ".join(f"{library.name}: {library.path}" for library in libraries),
        "`pyittbind run --forward auto` sends tasks to the one that the program has loaded",
    )


def _self_test() -> _Finding:
    try:
        with tempfile.TemporaryDirectory(prefix="pyittbind-") as scratch:
            _record_and_read(Path(scratch))
    except (Error, OSError, ImportError, subprocess.TimeoutExpired) as error:
        remedy = f"check that TMPDIR is writable and has room, or {_REINSTALL}"
        return _Finding(f"failed: {cause(error)}", remedy, is_failure=True)
    return _Finding("passed: two tasks recorded, read back and exported")


def _record_and_read(folder: Path) -> None:
    from pyittbind import trace

    # Leave out the user's own settings, which might filter, pause or redirect the recording.
    settings = _settings.VARIABLES.values()
    environment = {name: value for name, value in os.environ.items() if name not in settings}
    environment["NVTX_DISABLE"] = "1"
    environment[_binding.VARIABLE] = _paths.collector()
    environment[_settings.VARIABLES["output"]] = str(folder)
    result = subprocess.run(
        [sys.executable, "-c", _SELF_TEST],
        env=environment,
        capture_output=True,
        errors="replace",
        timeout=_SELF_TEST_SECONDS,
    )
    if result.returncode or not any(folder.iterdir()):
        complaint = result.stderr.strip().rpartition("\n")[2]
        raise Error(complaint or f"nothing was recorded, and the status was {result.returncode}")
    recording = trace.open(folder)
    found = [(task.name, task.depth, task.finished) for task in recording.tasks()]
    if found != [("outer", 0, True), ("inner", 1, True)]:
        raise Error("; ".join([f"the trace holds {found}", *recording.warnings]))
    recording.export(folder / "timeline.pftrace")
