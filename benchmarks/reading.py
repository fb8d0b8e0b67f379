"""How fast `report` and `export` are, and how they grow. As a script, measures one command."""

import contextlib
import importlib
import io
import os
import re
import resource
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyittbind
from benchmarks.collecting import TOLERANCE
from benchmarks.measuring import Bench, Result, python
from pyittbind import cli


def _record(bench: Bench, tasks: int) -> Path:
    folder, loops = bench.scratch / f"{tasks} tasks", bench.native()
    with pyittbind.record(folder):
        loops.task_pairs(tasks, 1)
    return folder


def measured_command(name: str, trace: Path, *options: object) -> tuple[float, float]:
    """The seconds of a command, and the peak megabytes of its largest process."""
    output = trace.with_suffix(".pftrace")
    options += ("-o", output) if name == "export" else ()
    seconds, megabytes = map(float, python("-m", __name__, name, trace, *options).split())
    output.unlink(missing_ok=True)
    return seconds, megabytes


def _viztracer_rate(calls: int, output: Path) -> float:
    from viztracer import VizTracer  # type: ignore[import-untyped]

    def work() -> None:
        pass

    tracer = VizTracer(tracer_entries=calls, verbose=0, register_global=False)
    tracer.start()
    for _ in range(calls):
        work()
    tracer.stop()
    start = time.perf_counter()
    tracer.save(str(output))
    return calls / (time.perf_counter() - start) / 1e6


def speed(bench: Bench) -> Iterator[Result]:
    tasks = bench.count(2_000_000)
    trace = _record(bench, tasks)
    rates = bench.take_turns(
        {
            "report": lambda: tasks / measured_command("report", trace)[0] / 1e6,
            "export": lambda: tasks / measured_command("export", trace)[0] / 1e6,
            "peer": partial(_viztracer_rate, tasks // 10, bench.scratch / "viztracer.json"),
        },
        rounds=5,
    )
    unit = "M tasks/s"
    yield Result("export", unit, rates["export"], "viztracer's save", rates["peer"], at_least=10)
    yield Result("report", unit, rates["report"], at_least=3)


def growth(bench: Bench) -> Iterator[Result]:
    small, large = bench.count(2_000_000), bench.count(20_000_000)
    traces = {tasks: _record(bench, tasks) for tasks in (small, large)}
    peaks: dict[tuple[str, int], float] = {}

    def nanoseconds(name: str, tasks: int) -> float:
        seconds, megabytes = measured_command(name, traces[tasks])
        peaks[name, tasks] = max(megabytes, peaks.get((name, tasks), 0))
        return seconds * 1e9 / tasks

    for name in ("report", "export"):
        contenders = {f"{tasks:,} tasks": partial(nanoseconds, name, tasks) for tasks in traces}
        (few, few_cost), (many, many_cost) = bench.take_turns(contenders, rounds=3).items()
        yield Result(f"{name} of {many}", "ns a task", many_cost, few, few_cost, TOLERANCE)
        for tasks in traces:
            yield Result(
                f"{name} of {tasks:,} tasks: memory", "MB", peaks[name, tasks], at_most=300
            )


def distinct_names(bench: Bench) -> Iterator[Result]:
    count, folder = bench.count(500_000), bench.scratch / "names"
    with pyittbind.record(folder):
        for number in range(count):
            with pyittbind.task(f"request {number:08x}"):
                pass
    yield Result(
        f"report of {count:,} names", "MB", measured_command("report", folder)[1], at_most=150
    )


def many_ranks(bench: Bench) -> Iterator[Result]:
    ranks, tasks, folder = bench.count(1000), 100_000, bench.scratch / "ranks"
    folder.mkdir()
    loops = bench.native()
    for rank in range(ranks):
        if not (child := os.fork()):
            os.environ["RANK"] = str(rank)
            with pyittbind.record(bench.scratch / f"rank {rank}"):
                loops.task_pairs(tasks, 1)
            os._exit(0)
        os.waitpid(child, 0)
        [file] = (bench.scratch / f"rank {rank}").glob("*.itt")
        file.rename(folder / f"{rank}.itt")
    peaks = []

    def seconds(workers: int) -> float:
        seconds, megabytes = measured_command("report", folder, "--workers", workers)
        peaks.append(megabytes)
        return seconds

    times = bench.take_turns({"one": partial(seconds, 1), "two": partial(seconds, 2)}, rounds=3)
    work = f"report of {ranks:,} ranks of {tasks:,} tasks"
    yield Result(f"{work}, two workers", "s", times["two"], "one", times["one"], at_most=0.65)
    yield Result(f"{work}: largest process", "MB", max(peaks), at_most=500)


def _measure_command(words: list[str]) -> None:
    # Starting Python and importing cost the same at any size, and are left out of the peer too.
    for module in (f"pyittbind.cli.{words[0]}", "rich.console", "rich.table"):
        importlib.import_module(module)
    start = time.perf_counter()
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        status = cli.main(words)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(log.getvalue())
    [kibibytes] = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    largest_worker = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    print(seconds, max(int(kibibytes), largest_worker) * 1024 / 1e6)


if __name__ == "__main__":
    _measure_command(sys.argv[1:])
