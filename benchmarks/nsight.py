"""NVTX both ways, beside the real Nsight Systems. As a script, it is the process under Nsight."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import pyittbind
from benchmarks.measuring import ROOT, Bench, Result
from pyittbind import _paths

_PAIRS, _BLOCKS = 50_000, 20_000
_VARIABLE = "NVTX_INJECTION64_PATH"
_FORMS = {"text": 0, "registered name": 1}


def command() -> str | None:
    return os.environ.get("NSYS") or shutil.which("nsys")


def headers() -> Path | None:
    return next(Path(os.environ.get("NVTX_SDK", os.devnull)).glob("new/nvidia/*/include"), None)


def both_ways(bench: Bench) -> Iterator[Result]:
    bench.native(Path(__file__).with_name("nvtx_loops.c"), f"-I{headers()}")
    light = ["-t", "nvtx", "--sample=none", "--cpuctxsw=none", "--resolve-symbols=false"]
    program = [
        sys.executable,
        "-m",
        __name__,
        str(bench.scratch),
        "quick" if bench.quick else "all",
    ]
    profile = [str(command()), "profile", *light, "-o", str(bench.scratch / "report")]
    # This keeps the import from forwarding to Nsight, which `_from_python` starts later.
    later = os.environ | {"NVTX_DISABLE": "1"}
    subprocess.run([*profile, *program], cwd=ROOT, env=later, stdout=subprocess.DEVNULL, check=True)
    costs = json.loads((bench.scratch / "costs.json").read_text())
    for form in _FORMS:
        work, ours = f"NVTX from C: push and pop, {form}", costs[f"collector, {form}"]
        yield Result(work, "ns", ours, "Nsight", costs[f"Nsight, {form}"], 0.25)
        yield Result(work, "ns", ours, "our ITT task", costs["ITT"], 1.3)
    yield Result("Under Nsight: with task", "ns", costs["ours"], "nvtx", costs["nvtx"], 0.6)


def _cpu_ns(work: Callable[[int], object], count: int) -> float:
    """On a busy machine, elapsed time would count against whichever contender's turn is longer."""
    start = time.thread_time_ns()
    work(count)
    return (time.thread_time_ns() - start) / count


def _from_c(bench: Bench, tool: str) -> dict[str, float]:
    """Each copy of the loops has its own NVTX loader, so one process can take turns with both."""
    loops: dict[str, Callable[[int], object]] = {}
    for name, library in {"Nsight": tool, "collector": _paths.collector()}.items():
        copy = ctypes.CDLL(str(shutil.copy(bench.scratch / "loops.so", bench.scratch / name)))
        copy.range_pairs.argtypes = [ctypes.c_int, ctypes.c_long]
        os.environ[_VARIABLE] = library
        copy.range_pairs(0, 2)
        loops |= {f"{name}, {form}": partial(copy.range_pairs, _FORMS[form]) for form in _FORMS}
    loops["ITT"] = lambda pairs: copy.task_pairs(ctypes.c_long(pairs), 0)
    pairs = bench.count(_PAIRS)
    with pyittbind.record(bench.scratch / "trace"):
        return bench.take_turns({name: partial(_cpu_ns, loops[name], pairs) for name in loops})


def _from_python(bench: Bench, tool: str) -> dict[str, float]:
    # Only now is the collector made to forward, since that would have closed its fast path.
    os.environ[_VARIABLE] = tool
    del os.environ["NVTX_DISABLE"]
    pyittbind.preload()
    if not pyittbind.status().nvtx_tool:
        raise SystemExit("annotations do not reach Nsight")
    imports = {"ours": "from pyittbind import task", "nvtx": "from nvtx import annotate as task"}
    timers = {name: timeit.Timer("with task('x'): pass", imports[name]) for name in imports}
    blocks = bench.count(_BLOCKS)
    return bench.take_turns(
        {name: partial(_cpu_ns, timers[name].timeit, blocks) for name in timers}
    )


if __name__ == "__main__":
    given, nsight = Bench(Path(sys.argv[1]), sys.argv[2] == "quick"), os.environ[_VARIABLE]
    measured = _from_c(given, nsight) | _from_python(given, nsight)
    (given.scratch / "costs.json").write_text(json.dumps(measured))
