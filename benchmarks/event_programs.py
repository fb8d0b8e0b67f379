"""Records one kind of event, or times a command. Release 0.1.0 can run this file too.

python event_programs.py record FOLDER KIND COUNT
python event_programs.py COMMAND [ARGUMENT ...]
"""

import contextlib
import importlib
import io
import os
import sys
import threading
import time
from collections.abc import Callable

import pyittbind as itt
from pyittbind import cli


def plain(count: int) -> None:
    for _ in range(count):
        with itt.task("step"):
            pass


def arguments(count: int) -> None:
    loss = itt.Counter("loss")
    for index in range(count):
        with itt.task("step") as task:
            task.annotate(batch=index, phase="train")
        loss.set(index)


def markers(count: int) -> None:
    for _ in range(count):
        itt.marker("tick")


def relations(count: int) -> None:
    for index in range(1, count + 1):
        with itt.task("job", id=index + 1):
            itt.relation(index + 1, "dependent_on", index)


def locks(count: int) -> None:
    sync, lock = itt.SyncObject("queue"), threading.Lock()
    for _ in range(count):
        with sync.holding(lock):
            pass


def heap(count: int) -> None:
    pool = itt.HeapFunction("pool")
    for index in range(1, count + 1):
        pool.allocate(index, 64)
        pool.free(index)


def histograms(count: int) -> None:
    sizes = itt.Histogram("sizes")
    for index in range(count):
        sizes.submit([1, 2, index])


def epochs(count: int) -> None:
    """Has cuts whose names come again, and a task that spans them all and has many children."""
    with itt.task("main", id=1):
        for index in range(count // 100):
            itt.cut("train" if index % 2 else "validate")
            with itt.task("epoch", id=index + 2):
                itt.relation(index + 2, "child_of", 1)
                for record in (arguments, markers, locks, heap):
                    record(25)


KINDS: dict[str, Callable[[int], None]] = {
    record.__name__: record
    for record in (plain, arguments, markers, relations, locks, heap, histograms, epochs)
}


def _time_command(words: list[str]) -> None:
    # Importing costs the same at any size.
    for module in (f"pyittbind.cli.{words[0]}", "rich.console", "rich.table"):
        importlib.import_module(module)
    if any(word.endswith(".parquet") for word in words):
        # Arrow imports pandas, if that is installed, when it first meets a list.
        importlib.import_module("pyarrow.compute")
        importlib.import_module("pyarrow.parquet")
        importlib.import_module("pyarrow").array([0])
    start = time.perf_counter()
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        if cli.main(words):
            sys.exit(log.getvalue())
    print(time.perf_counter() - start)


if __name__ == "__main__":
    if sys.argv[1] == "record":
        with itt.record(os.path.abspath(sys.argv[2])):
            KINDS[sys.argv[3]](int(sys.argv[4]))
    else:
        _time_command(sys.argv[1:])
