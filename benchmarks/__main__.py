"""Measures pyittbind beside pyitt, ittapi, nvtx, viztracer, py-spy, torch.profiler and Nsight.

Each figure is the median of rounds in which we and the peer take turns. Traces go to the temporary
folder (TMPDIR), which should be on the disk in question and have 5 GB free.
"""

import argparse
import importlib.metadata
import json
import os
import platform
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import nsight
from benchmarks.measuring import Result, python
from benchmarks.rows import GROUPS
from pyittbind import _paths

_SETTINGS = ("INTEL_", "PYITTBIND_", "NVTX_INJECTION", "NVTX_DISABLE")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("groups", nargs="*", metavar="GROUP", help=f"any of: {', '.join(GROUPS)}")
    parser.add_argument("--quick", action="store_true", help="a hundredth of the work, as a check")
    args = parser.parse_args()
    names = args.groups or list(GROUPS)
    if unknown := set(names) - GROUPS.keys():
        parser.error(f"no group {min(unknown)!r}; there are: {', '.join(GROUPS)}")
    peers = sorted({peer for name in names for peer in GROUPS[name].needs})
    if missing := [peer for peer in peers if not any(importlib.metadata.distributions(name=peer))]:
        parser.error(f"these groups need: pip install {' '.join(missing)}")

    if "nvtx" in names and not (nsight.command() and nsight.headers()):
        parser.error("the group nvtx needs NSYS and NVTX_SDK, which CONTRIBUTING.md describes")

    for variable in [name for name in os.environ if name.startswith(_SETTINGS)]:
        del os.environ[variable]
    print(_machine(peers), end="\n\n")
    if args.quick:
        print("Quick mode: too little work for these figures to mean anything.\n")
    print("| Work | pyittbind | Beside | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    for name in names:
        for result in _measure(name, args.quick):
            print(_row(result), flush=True)
    return 0


def _measure(name: str, quick: bool) -> list[Result]:
    with tempfile.TemporaryDirectory(prefix="pyittbind-") as scratch:
        variables = {} if GROUPS[name].accelerated else {"PYITTBIND_NO_SPEEDUPS": "1"}
        if GROUPS[name].records:
            variables["INTEL_LIBITTNOTIFY64"] = _paths.collector()
            variables["PYITTBIND_OUTPUT"] = f"{scratch}/trace"
        printed = python("-m", "benchmarks.rows", name, scratch, "quick" * quick, **variables)
    return [Result(*fields) for fields in json.loads(printed)]


def _machine(peers: list[str]) -> str:
    models = re.findall(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    parts = [
        models[0] if models else platform.machine(),
        f"{len(os.sched_getaffinity(0))} cores",
        f"Linux {platform.release()}",
        f"CPython {platform.python_version()}",
        *(f"{peer} {importlib.metadata.version(peer)}" for peer in peers),
    ]
    return ", ".join(parts)


def _row(result: Result) -> str:
    has_peer = result.theirs is not None
    suffix = "x" if has_peer else f" {result.unit}"
    bounds = (("<=", result.at_most), (">=", result.at_least))
    cells = [
        result.work,
        _figure(result.ours, result.unit),
        "" if result.theirs is None else f"{result.peer}: {_figure(result.theirs, result.unit)}",
        f"{result.score:.2f}x" if has_peer else "",
        "".join(f"{sign} {bound:g}{suffix}" for sign, bound in bounds if bound is not None),
        {True: "yes", False: "NO", None: ""}[result.is_met],
    ]
    return f"| {' | '.join(cells)} |"


def _figure(value: float, unit: str) -> str:
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


if __name__ == "__main__":
    sys.exit(main())
