"""What an annotation costs in Python. The peers use the same collector as we do, or none."""

import os
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial

import pyittbind
from benchmarks.measuring import Bench, Result, python

_UNROLLED = 10
_NATIVE_PAIR = (
    "from {}.native import Domain, StringHandle, task_begin, task_end\n"
    "domain, name = Domain('python'), StringHandle('x')"
)
_DECORATED = "from {} import task\n@task\ndef work(): pass"

# Contender: its set-up, and its statement.
_Contenders = dict[str, tuple[str, str]]
_PAIRS: _Contenders = {
    "ours": ("from pyittbind import task_begin, task_end", "task_begin('x'); task_end()"),
    **{
        f"{peer}.native": (_NATIVE_PAIR.format(peer), "task_begin(domain, name); task_end(domain)")
        for peer in ("pyitt", "ittapi")
    },
}


def _block(package: str, name: str = "task") -> tuple[str, str]:
    return f"from {package} import {name}", f"with {name}('x'): pass"


def _costs(bench: Bench, contenders: _Contenders, calls: int) -> dict[str, float]:
    loops = bench.count(calls // _UNROLLED)

    def nanoseconds(setup: str, statement: str) -> Callable[[], float]:
        timer = timeit.Timer("\n".join([statement] * _UNROLLED), setup)
        return lambda: timer.timeit(loops) * 1e9 / (loops * _UNROLLED)

    return bench.take_turns({name: nanoseconds(*code) for name, code in contenders.items()})


def _against_fastest(work: str, costs: dict[str, float], at_most: float | None) -> Result:
    ours = costs.pop("ours")
    peer = min(costs, key=costs.__getitem__)
    return Result(work, "ns", ours, peer, costs[peer], at_most)


def _pair(state: str, at_most: float | None, bench: Bench) -> Result:
    return _against_fastest(f"{state}: begin and end", _costs(bench, _PAIRS, 200_000), at_most)


def _with(state: str, peers: _Contenders, at_most: float | None, bench: Bench) -> Result:
    costs = _costs(bench, {"ours": _block("pyittbind"), **peers}, 50_000)
    return _against_fastest(f"{state}: with task", costs, at_most)


def _decorator(state: str, at_most: float | None, bench: Bench) -> Result:
    contenders = {
        "ours": (_DECORATED.format("pyittbind"), "work()"),
        "ittapi": (_DECORATED.format("ittapi"), "work()"),
        "bare": ("def work(): pass", "work()"),
    }
    costs = _costs(bench, contenders, 100_000)
    bare = costs.pop("bare")
    added = {name: cost - bare for name, cost in costs.items()}
    return _against_fastest(f"{state}: decorator adds", added, at_most)


def _counters(state: str, bench: Bench) -> Iterator[Result]:
    ours = "from pyittbind import Counter; counter = Counter({!r})"
    theirs = "from pyitt.native import Counter, Domain; counter = Counter('c', Domain('python'))"
    contenders = {
        # Counters of one name share their value, and like the peer's this one must count integers.
        "set": (ours.format("loss"), "counter.set(0.25)"),
        "increment": (ours.format("count"), "counter.increment()"),
        "peer": (theirs, "counter.inc()"),
    }
    costs = _costs(bench, contenders, 100_000)
    peer, at_most = costs.pop("peer"), _targets(state, 0.9)[1][0]
    for method, cost in costs.items():
        yield Result(f"{state}: Counter.{method}", "ns", cost, "pyitt.native's inc", peer, at_most)


def _targets(state: str, *limits: float) -> tuple[str, tuple[float | None, ...]]:
    if pyittbind.status().accelerator:
        return state, limits
    return f"{state}, ctypes only", (None,) * len(limits)


def idle(bench: Bench) -> Iterator[Result]:
    state, (pair, block, decorator) = _targets("No collector", 0.25, 0.3, 0.1)
    yield _pair(state, pair, bench)
    yield _with(state, {"nvtx": _block("nvtx", "annotate")}, block, bench)
    yield _decorator(state, decorator, bench)
    yield from _counters(state, bench)


def recording(bench: Bench) -> Iterator[Result]:
    state, (pair, block, decorator) = _targets("Recording", 0.5, 0.12, 0.2)
    yield _pair(state, pair, bench)
    yield _with(state, {peer: _block(peer) for peer in ("pyitt", "ittapi")}, block, bench)
    yield _decorator(state, decorator, bench)
    yield from _counters(state, bench)


def importing(bench: Bench) -> Iterator[Result]:
    source = "import site; from time import perf_counter as t; s = t(); import {}; print(t() - s)"

    def milliseconds(package: str) -> float:
        # As after an ordinary installation: with compiled files, and with nothing imported but
        # `site`. -S skips the hook of an editable one, which imports modules that ittapi needs.
        variables = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": os.pathsep.join(sys.path)}
        return 1e3 * float(python("-S", "-c", source.format(package), **variables))

    contenders = {"ours": "pyittbind", "ittapi": "ittapi"}
    costs = bench.take_turns({k: partial(milliseconds, v) for k, v in contenders.items()}, 15)
    yield Result("import", "ms", costs["ours"], "ittapi", costs["ittapi"], at_most=0.5)
