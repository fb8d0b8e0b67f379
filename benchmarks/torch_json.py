"""`report` on a large file of torch.profiler, against `json.load`. As a script, measures that."""

import itertools
import json
import random
import re
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.measuring import Bench, Result, python

_HEADER = {
    "schemaVersion": 1,
    "distributedInfo": {"rank": 0},
    "baseTimeNanoseconds": 1_790_000_000 * 10**9,
}
_HOST, _STREAM = {"pid": 4000, "tid": 4000}, {"pid": 0, "tid": 7}


def _events() -> Iterator[dict[str, Any]]:
    """Yields without end a pair of nested operators with shapes, a launch, its kernel and arrow."""
    choose = random.Random(1).randrange
    for number in itertools.count():
        start, kind = 7e12 + 100 * number + choose(1000) / 1000, choose(200)
        shapes = [[32, 64 * choose(1, 9), 128], [128, 64 * choose(1, 9)], []]
        for depth in range(2):
            identity = {"External id": 2 * number + depth, "Ev Idx": 2 * number + depth}
            args = identity | {"Sequence number": number, "Record function id": 0}
            args |= {"Input type": ["float", "float", "Scalar"], "Input Dims": shapes}  # type: ignore[arg-type]
            name = f"aten::operator_{kind + depth}"
            yield _task("cpu_op", name, _HOST, start + depth, 90 - 2 * depth, args)
        identity = {"External id": 2 * number + 1, "correlation": number}
        arrow = {"id": number, "cat": "ac2g", "name": "ac2g"}
        yield _task(
            "cuda_runtime", "cudaLaunchKernel", _HOST, start + 5, 9, identity | {"cbid": 211}
        )
        yield {"ph": "s", **_HOST, "ts": round(start + 5, 3), **arrow}
        launch = {"device": 0, "context": 1, "stream": 7, "registers per thread": 32 + kind}
        sizes = {"blocks per SM": kind / 108, "grid": [kind, 1, 1], "block": [128, 1, 1]}
        name = (
            f"void at::native::vectorized_elementwise_kernel<4, Functor{kind}<float> >(int, float*)"
        )
        duration = choose(1000, 80_000) / 1000
        yield _task("kernel", name, _STREAM, start + 15, duration, identity | launch | sizes)
        yield {"ph": "f", **_STREAM, "ts": round(start + 15, 3), **arrow, "bp": "e"}


def _task(
    category: str, name: str, place: dict[str, int], start: float, duration: float, args: Any
) -> dict[str, Any]:
    times = {"ts": round(start, 3), "dur": duration}
    return {"ph": "X", "cat": category, "name": name, **place, **times, "args": args}


def _write(path: Path, size: int) -> None:
    with path.open("w") as file:
        written = file.write(json.dumps(_HEADER)[:-1] + ', "traceEvents": [')
        for number, event in enumerate(_events()):
            written += file.write(f"{',' if number else ''}\n  {json.dumps(event)}")
            if written >= size and event["ph"] == "f":
                break
        file.write("\n]}")


def against_json_load(bench: Bench) -> Iterator[Result]:
    size, path = bench.count(200_000_000), bench.scratch / "profile.json"
    _write(path, size)
    peaks: dict[str, float] = {}

    def seconds(name: str, *arguments: object) -> float:
        elapsed, megabytes = map(float, python("-m", *arguments, path).split())
        peaks[name] = max(megabytes, peaks.get(name, 0))
        return elapsed

    times = bench.take_turns(
        {
            "ours": lambda: seconds("ours", "benchmarks.reading", "report"),
            "peer": lambda: seconds("peer", __name__),
        },
        rounds=3,
    )
    work, peer = f"report of {size / 1e6:.0f} MB from torch.profiler", "json.load"
    yield Result(work, "s", times["ours"], peer, times["peer"], at_most=1.5)
    yield Result(f"{work}: memory", "MB", peaks["ours"], peer, peaks["peer"], at_most=1 / 3)


def _measure_load(path: str) -> None:
    start = time.perf_counter()
    with open(path, encoding="utf-8") as file:
        loaded = json.load(file)
    # Freeing the result is left out.
    seconds = time.perf_counter() - start
    del loaded
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    print(seconds, int(kibibytes) * 1024 / 1e6)


if __name__ == "__main__":
    _measure_load(sys.argv[1])
