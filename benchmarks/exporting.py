"""How fast each kind of event is exported, and how the commands' options grow with a trace.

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
_SELECTIONS = [
    "--cut train",
    "--name e* --name main",
    "--domain p*",
    "--start 1ms --end 1000s",
    "--min-duration 20us",
]
_SUFFIXES = [
    ".pftrace",
    ".pftrace.gz",
    ".json",
    ".json.gz",
    ".parquet",
    ".folded",
    ".speedscope.json",
]
_REPORTS = "--tree,--by thread,--by process,--by rank,--sort p99,--top 0,--format json,--format csv"
# `view` takes the same options as `export`, and makes the same timeline.
_COMMANDS = [
    *(f"export TRACE -o TRACE{suffix}" for suffix in _SUFFIXES),
    *(f"report TRACE {option}" for option in _REPORTS.split(",")),
    "report TRACE --by-arg batch --top 30",
    "diff TRACE TRACE --metric median --threshold 10%",
    "pack TRACE -o TRACE.ittz",
    *(
        f"{command} {selection}"
        for command in (
            "export TRACE -o TRACE.pftrace",
            "report TRACE",
            "diff TRACE TRACE",
            "pack TRACE -o TRACE.ittz",
        )
        for selection in _SELECTIONS
    ),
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


def _command_seconds(trace: Path, command: str, interpreter: str | None = None) -> float:
    words = [word.replace("TRACE", str(trace)) for word in command.split()]
    return float(_run(interpreter, *words))


def _seconds(trace: Path, suffix: str, interpreter: str | None = None) -> float:
    return _command_seconds(trace, f"export TRACE -o TRACE{suffix}", interpreter)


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
        # The quick mode only checks that the benchmark runs, and starting each command takes long.
        costs = {
            command: [
                1e3 * min(_command_seconds(trace, f"{command} --workers 1") for _ in range(2))
                for trace in traces
            ]
            for command in (_COMMANDS[:: len(_COMMANDS) // 3] if bench.quick else _COMMANDS)
        }
        worst, (few, many) = max(costs.items(), key=lambda item: item[1][1] / item[1][0])
        work = f"Ten times {what}, worst of {len(costs)}: {worst}"
        yield Result(work, "ms", many, "a tenth", few, at_most=15)


def _copies(trace: Path, count: int) -> Path:
    folder = trace.with_name(f"{count} ranks")
    folder.mkdir()
    [file] = trace.glob("*.itt")
    for number in range(count):
        (folder / f"{number}.itt").write_bytes(file.read_bytes())
    return folder
