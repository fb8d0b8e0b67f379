"""How long `top` takes for its first picture, and for each later one."""

import itertools
import os
import shutil
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from rich.console import Console

import pyittbind
from benchmarks.measuring import Bench, Result
from pyittbind import trace

_BYTES_PER_TASK = 12


def _pictures(
    bench: Bench, folder: Path, subject: str, add_events: Callable[[], object]
) -> Iterator[Result]:
    top, console = trace.Top.of_path(folder), Console(width=120)

    def seconds() -> float:
        add_events()
        start = time.perf_counter()
        console.render_lines(trace.TopView(top.look(), 40))
        return time.perf_counter() - start

    yield Result(f"top of {subject}: first picture", "s", seconds())
    later = bench.take_turns({"refresh": seconds}, rounds=5)["refresh"]
    yield Result(f"top of {subject}: refresh", "s", later, at_most=1)


def full_file(bench: Bench) -> Iterator[Result]:
    """The file gains a million tasks before each picture, and ends just under the size limit."""
    size, folder, loops = bench.count(4000 << 20), bench.scratch / "full", bench.native()
    with pyittbind.record(folder), pyittbind.task("main"):
        loops.task_pairs(size // _BYTES_PER_TASK, 1)
        subject, more = f"a live file of {size >> 20:,} MiB", bench.count(1_000_000)
        yield from _pictures(bench, folder, subject, lambda: loops.task_pairs(more, 1))


def many_ranks(bench: Bench) -> Iterator[Result]:
    """Each rank is a copy of one live file, and gains ten steps before each picture."""
    ranks, own, folder = bench.count(1000), bench.scratch / "rank", bench.scratch / "ranks"
    folder.mkdir()
    steps = itertools.count()

    def add_steps() -> None:
        for step in itertools.islice(steps, 10):
            with pyittbind.task("step"):
                pyittbind.annotate(step=step)
        [file] = own.glob("*.itt")
        for rank in range(ranks):
            # This writes over the copy in place, as its process would.
            copy = os.open(folder / f"{rank}.itt", os.O_WRONLY | os.O_CREAT)
            with file.open("rb") as original, open(copy, "wb") as output:
                shutil.copyfileobj(original, output)

    with pyittbind.record(own), pyittbind.task("main"):
        yield from _pictures(bench, folder, f"{ranks:,} ranks", add_steps)
