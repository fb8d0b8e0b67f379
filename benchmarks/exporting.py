"""How fast each kind of event is exported, and how the options of `export` grow with a trace.

If BASELINE_PYTHON names an interpreter that has release 0.1.0, the formats are compared with that.
"""

import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measuring import Bench, Result, python

# Each format's suffix, and how many times faster than release 0.1.0 it must be.
_FORMATS = {"Perfetto": (".pftrace", 5), "Chrome": (".json", 3), "Parquet": (".parquet", 3)}
_OTHER_KINDS = {
    "markers": "markers",
    "relations": "tasks with an id and a relation",
    "locks": "waits and holds of a lock",
    "heap": "allocations, each freed",
    "histograms": "histograms",
}
# `view` takes the same options, and makes the same export as they do here.
_OPTIONS = [
    *([suffix] for suffix in (".pftrace", ".pftrace.gz", ".json", ".json.gz", ".parquet")),
    *([suffix] for suffix in (".folded", ".speedscope.json")),
    [".pftrace", "--cut", "train"],
    [".pftrace", "--name", "e*", "--name", "main"],
    [".pftrace", "--domain", "p*"],
    [".pftrace", "--start", "1ms", "--end", "1000s"],
    [".pftrace", "--min-duration", "20us"],
]


def _run(interpreter: str | None, *words: object) -> str:
    if interpreter is None:
        return python("-m", "benchmarks.event_programs", *words)
    # With -I, it finds its own pyittbind and not this one.
    script = Path(__file__).with_name("event_programs.py")
    return subprocess.check_output([interpreter, "-I", script, *map(str, words)], text=True)


def _record(bench: Bench, kind: str, count: int, interpreter: str | None = None) -> Path:
    folder = bench.scratch / f"{kind}-{count}-{'baseline' if interpreter else 'ours'}"
    _run(interpreter, "record", folder, kind, count)
    return folder


def _seconds(trace: Path, suffix: str, *options: str, interpreter: str | None = None) -> float:
    return float(_run(interpreter, "export", trace, f"{trace}{suffix}", *options).split()[0])


def _size(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.iterdir())


def formats(bench: Bench) -> Iterator[Result]:
    """Exports tasks that each have two arguments and a counter sample."""
    count, baseline = bench.count(500_000), os.environ.get("BASELINE_PYTHON")
    ours = _record(bench, "arguments", count)
    theirs = _record(bench, "arguments", count, baseline) if baseline else None
    for name, (suffix, target) in _FORMATS.items():
        contenders = {"ours": partial(_seconds, ours, suffix)}
        if theirs:
            contenders["theirs"] = partial(_seconds, theirs, suffix, interpreter=baseline)
        rates = [count / one / 1e6 for one in bench.take_turns(contenders, rounds=3).values()]
        result = Result(f"Tasks with two arguments and a sample, to {name}", "M/s", rates[0])
        yield result._replace(peer="0.1.0", theirs=rates[1], at_least=target) if theirs else result
    yield Result("The same, recorded", "bytes a task", _size(ours) / count, at_most=85)
    _seconds(ours, ".pftrace.gz")
    for suffix in (".pftrace", ".pftrace.gz"):
        size = Path(f"{ours}{suffix}").stat().st_size
        yield Result(f"The same, as {suffix}", "bytes a task", size / count)


def kinds(bench: Bench) -> Iterator[Result]:
    count = bench.count(300_000)
    traces = {kind: _record(bench, kind, count) for kind in ("plain", *_OTHER_KINDS)}
    contenders = {kind: partial(_seconds, trace, ".pftrace") for kind, trace in traces.items()}
    rates = {kind: count / one / 1e6 for kind, one in bench.take_turns(contenders, 3).items()}
    for kind, work in _OTHER_KINDS.items():
        yield Result(f"To Perfetto: {work}", "M/s", rates[kind], "plain tasks", rates["plain"])


def growth(bench: Bench) -> Iterator[Result]:
    """Gives the option whose cost grows most. One that is quadratic would show up to 100x."""
    count = max(bench.count(20_000), 200)
    rank = _record(bench, "epochs", max(count // 10, 200) + 1)
    pairs = {
        "the size": [_record(bench, "epochs", size) for size in (count, 10 * count)],
        "the ranks": [_copies(rank, ranks) for ranks in (bench.count(20), 10 * bench.count(20))],
    }
    for what, traces in pairs.items():
        costs = {
            " ".join(option): [
                min(_seconds(trace, *option) for _ in range(1 if bench.quick else 3)) * 1e3
                for trace in traces
            ]
            for option in _OPTIONS
        }
        worst, (few, many) = max(costs.items(), key=lambda item: item[1][1] / item[1][0])
        work = f"export at ten times {what}, worst of {len(costs)}: {worst}"
        yield Result(work, "ms", many, "a tenth", few, at_most=15)


def _copies(trace: Path, count: int) -> Path:
    folder = trace.with_name(f"{count} ranks")
    folder.mkdir()
    [file] = trace.glob("*.itt")
    for number in range(count):
        (folder / f"{number}.itt").write_bytes(file.read_bytes())
    return folder
