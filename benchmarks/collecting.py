"""What the collector costs a caller in C."""

import ctypes
import os
from collections.abc import Iterator
from functools import partial

import pyittbind
from benchmarks.measuring import Bench, Result

_PAIRS = 2_000_000
# What "flat", "linear" and "no slower" allow.
TOLERANCE = 1.2


def collector(bench: Bench) -> Iterator[Result]:
    loops, pairs = bench.native(), bench.count(_PAIRS)
    folder = bench.scratch / "pairs"

    def recorded(threads: int) -> float:
        with pyittbind.record(folder, overwrite=True):
            return float(loops.task_pairs(pairs, threads))

    recorded(1)
    size = sum(file.stat().st_size for file in folder.iterdir())
    costs = bench.take_turns(
        {
            "clock": partial(loops.clock_pairs, pairs),
            "one": partial(recorded, 1),
            "two": partial(recorded, 2),
        }
    )
    one, two = costs["one"], costs["two"]
    yield Result("From C: begin and end", "ns", one, "two clock_gettime", costs["clock"], 1.0)
    yield Result("From C: two threads at once", "ns", two, "one thread", one, TOLERANCE)
    yield Result("Disk", "bytes a task", size / pairs, at_most=24)


def look_up(bench: Bench) -> Iterator[Result]:
    loops, many = bench.native(), bench.count(1_000_000)
    turns = 2 * many

    def in_a_child(names: int) -> float:
        # Handles are never freed, so only another process can hold fewer again.
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            loops.look_ups(1, 1, names)
            os.write(writer, ctypes.c_double(loops.look_ups(turns, 1, 100)))
            os._exit(0)
        os.close(writer)
        with open(reader, "rb") as pipe:
            cost = ctypes.c_double.from_buffer_copy(pipe.read()).value
        os.waitpid(child, 0)
        return cost

    costs = bench.take_turns(
        {
            "few": partial(in_a_child, 100),
            "many": partial(in_a_child, many),
            "two": partial(loops.look_ups, turns, 2, 100),
        },
        rounds=5,
    )
    few, work = costs["few"], "String handle look-up"
    yield Result(f"{work}: 100 of {many:,}", "ns", costs["many"], "100 of 100", few, TOLERANCE)
    yield Result(f"{work}: two threads", "ns", costs["two"], "one thread", few, TOLERANCE)
    # No table is flat here: a million names do not fit in the processor's caches.
    yield Result(
        f"{work}: all of {many:,}", "ns", loops.look_ups(turns, 1, many), "100 of 100", few
    )
