"""The program that `benchmarks.gate` records. Each task has a twin that does its work twice."""

import functools
import threading
import time
from collections.abc import Callable

import pyittbind as itt

TWIN_DOMAIN = "doubled"


def compute(rounds: int) -> None:
    total = 0
    for number in range(rounds):
        total += number * number


def allocate() -> None:
    [[number] for number in range(3000)]


def contend() -> None:
    other = threading.Thread(target=compute, args=(150_000,))
    other.start()
    compute(50_000)
    other.join()


# The name of each task, its number of calls and its work. A round takes about 50 ns.
TASKS: list[tuple[str, int, Callable[[], None]]] = [
    ("repeated 5 us", 200, functools.partial(compute, 100)),
    ("repeated 100 us", 50, functools.partial(compute, 2000)),
    ("repeated 1 ms", 10, functools.partial(compute, 20_000)),
    ("repeated allocation", 10, allocate),
    ("repeated sleep", 5, functools.partial(time.sleep, 0.002)),
    ("long 5 ms", 4, functools.partial(compute, 100_000)),
    ("long 20 ms", 1, functools.partial(compute, 400_000)),
    *((f"single {one}", 1, functools.partial(compute, 400 * one)) for one in range(1, 31)),
]

if __name__ == "__main__":
    for name, calls, work in TASKS:
        for _ in range(calls):
            with itt.task(name):
                work()
            with itt.task(name, domain=TWIN_DOMAIN):
                work()
                work()
    with itt.task("threads"):
        contend()
