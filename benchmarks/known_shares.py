"""A program that times its own functions: `known_shares.py SECONDS FILE` writes their times."""

import json
import random
import sys
import time
import zlib
from collections import Counter
from pathlib import Path

_DATA = random.Random(0).randbytes(60_000)


def computes() -> None:
    sum(number * number for number in range(40_000))


def sleeps() -> None:
    time.sleep(0.001)


def compresses() -> None:
    zlib.compress(_DATA)


def is_brief() -> None:
    sorted(_DATA[:1500])


if __name__ == "__main__":
    times: Counter[str] = Counter()
    end = time.perf_counter() + float(sys.argv[1])
    while time.perf_counter() < end:
        for function in (computes, sleeps, compresses, *[is_brief] * 5):
            start = time.perf_counter_ns()
            function()
            times[function.__name__] += time.perf_counter_ns() - start
    Path(sys.argv[2]).write_text(json.dumps(times))
