"""Python as the backing implementation: omnitrace callbacks and ITT subscribers."""

import ctypes
import time
from collections.abc import Iterator, Sized
from functools import partial

import pyittbind
from benchmarks.measuring import Bench, Result, python
from pyittbind import omnitrace


def round_trip(bench: Bench) -> Iterator[Result]:
    loops, calls = bench.native(), bench.count(100_000)
    library = ctypes.CDLL(python("-m", "pyittbind", "path", "omnitrace-user").removesuffix("\n"))

    def ignore(name: object) -> None:
        pass

    bare = ctypes.CFUNCTYPE(None, ctypes.c_char_p)(ignore)
    with omnitrace.configure(push_region=ignore):
        costs = bench.take_turns(
            {
                "ours": partial(loops.calls_with_a_name, calls, library.omnitrace_user_push_region),
                "bare": partial(loops.calls_with_a_name, calls, bare),
            }
        )
    yield Result("omnitrace callback", "ns", costs["ours"], "bare ctypes callback", costs["bare"])


def subscriber(bench: Bench) -> Iterator[Result]:
    loops, tasks = bench.native(), bench.count(500_000)

    def rate() -> float:
        received = 0

        def count(events: Sized) -> None:
            nonlocal received
            received += len(events)

        start = time.perf_counter()
        with pyittbind.subscribe(count, capacity=4 * tasks):
            loops.task_pairs(tasks, 1)
        return received / (time.perf_counter() - start) / 1e6

    yield Result("subscribe", "M events/s", bench.take_turns({"": rate}, 5)[""], at_least=0.5)
