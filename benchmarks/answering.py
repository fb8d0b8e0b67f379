"""How long `explain` and `slowest` take on a job with many ranks, and their memory."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import pyittbind
from benchmarks.measuring import Bench, Result
from benchmarks.reading import measured_command


def _record_rank(folder: Path, rank: int, steps: int) -> None:
    pyittbind.set_rank(rank)
    with pyittbind.record(folder, append=True):
        for step in range(steps):
            with pyittbind.task("step") as task:
                task.annotate(step=step)
                for name in ("data", "solve", "MPI_Allreduce"):
                    with pyittbind.task(name):
                        pass


def beside_report(bench: Bench) -> Iterator[Result]:
    ranks, steps, folder = bench.count(1000), 300, bench.scratch / "job"
    for rank in range(ranks):
        if not (child := os.fork()):
            _record_rank(folder, rank, steps)
            os._exit(0)
        os.waitpid(child, 0)
    peaks: dict[str, float] = {}

    def seconds(command: str) -> float:
        elapsed, peaks[command] = measured_command(command, folder, "--workers", 2)
        return elapsed

    commands = ("report", "explain", "slowest")
    times = bench.take_turns({name: partial(seconds, name) for name in commands}, rounds=3)
    for name in commands[1:]:
        work = f"{name} of {ranks:,} ranks of {steps:,} steps"
        yield Result(work, "s", times[name], "report", times["report"])
        yield Result(f"{work}: largest process", "MB", peaks[name], "report", peaks["report"])
