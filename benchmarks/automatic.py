"""What it costs to trace Python's calls and to leave `--auto` on, and how true the samples are."""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyittbind
from benchmarks.measuring import Bench, Result
from benchmarks.training import step_of_20_ms, training_step

_Around = Callable[[], contextlib.AbstractContextManager[object]]
_folders = itertools.count()


@contextlib.contextmanager
def _recording(bench: Bench, **options: Any) -> Iterator[pyittbind.Recording]:
    with pyittbind.record(bench.scratch / str(next(_folders)), **options) as recording:
        yield recording
    shutil.rmtree(recording.path, ignore_errors=True)


def _seconds(work: Callable[[], object], around: _Around = contextlib.nullcontext) -> float:
    with around():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start


def _add(first: int, second: int) -> int:
    return first + second


def _call(count: int) -> None:
    for number in range(count):
        _add(number, 1)


def calls(bench: Bench) -> Iterator[Result]:
    from viztracer import VizTracer

    count = bench.count(1_000_000)

    @contextlib.contextmanager
    def viztracer(tracer: VizTracer | None = None) -> Iterator[None]:
        tracer = tracer or new_tracer()
        tracer.start()
        yield
        tracer.stop()
        tracer.clear()

    new_tracer = partial(VizTracer, ignore_c_function=True, verbose=0, register_global=False)
    arounds: dict[str, _Around] = {
        "plain": contextlib.nullcontext,
        "ours": partial(_recording, bench, functions=True),
        "short": partial(_recording, bench, functions_min=1),
        "left out": partial(_recording, bench, functions="another_module"),
        "theirs": viztracer,
        "again": partial(viztracer, new_tracer()),
    }
    work = partial(_call, count)
    times = bench.take_turns({name: partial(_seconds, work, one) for name, one in arounds.items()})
    added = {name: (value - times["plain"]) * 1e9 / count for name, value in times.items()}
    peer = ("viztracer", added["theirs"])
    yield Result("Time added to a Python call", "ns", added["ours"], *peer, at_most=0.5)
    again = ("viztracer, in a buffer that it has filled before", added["again"])
    yield Result("Time added to a Python call", "ns", added["ours"], *again)
    yield Result("The same, if it is too short to keep", "ns", added["short"], *peer)
    plain, left_out = (times[name] * 1e9 / count for name in ("plain", "left out"))
    bound = 1.03 if sys.version_info >= (3, 12) else None
    yield Result("A call that the filter leaves out", "ns", left_out, "untraced", plain, bound)
    with _recording(bench, functions=True) as recording:
        work()
        size = recording.open().size
    yield Result("Disk for traced calls", "bytes a call", size / count, at_most=13)


def _fibonacci(number: int) -> int:
    return number if number < 2 else _fibonacci(number - 1) + _fibonacci(number - 2)


async def _serve(requests: int) -> None:
    """Twenty clients ask a server for JSON, over the loopback interface."""

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while line := await reader.readline():
            rows = [{"id": number} for number in json.loads(line)]
            writer.write(json.dumps(rows).encode() + b"\n")
        writer.close()

    async def ask(port: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(requests // 20 + 1):
            writer.write(json.dumps(list(range(20))).encode() + b"\n")
            json.loads(await reader.readline())
        writer.write_eof()
        await reader.read()
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1") as server:
        await asyncio.gather(*(ask(server.sockets[0].getsockname()[1]) for _ in range(20)))


def _below(depth: int, work: Callable[[], object]) -> None:
    _below(depth - 1, work) if depth else work()


def _spin(seconds: float) -> None:
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def slowdown(bench: Bench) -> Iterator[Result]:
    step, tiny_step = step_of_20_ms(), training_step()
    programs: dict[str, Callable[[], object]] = {
        "call-heavy code": lambda: [_fibonacci(20) for _ in range(bench.count(200))],
        "an asyncio service": lambda: asyncio.run(_serve(bench.count(2000))),
        "a training loop of 20 ms steps": lambda: [step() for _ in range(bench.count(12))],
        "a training loop of 1 ms steps": lambda: [tiny_step() for _ in range(bench.count(200))],
    }
    auto = partial(_recording, bench, auto=True)
    for name, work in programs.items():
        turns = {"plain": partial(_seconds, work), "auto": partial(_seconds, work, auto)}
        times = {key: value * 1e3 for key, value in bench.take_turns(turns, 61).items()}
        yield Result(f"--auto on {name}", "ms", times["auto"], "plain", times["plain"], 1.03)


def upkeep(bench: Bench) -> Iterator[Result]:
    seconds = bench.count(1000) / 100
    with _recording(bench, auto=True):
        others = time.process_time() - time.thread_time()
        _below(30, partial(_spin, seconds))
        used = time.process_time() - time.thread_time() - others
    yield Result(
        "--auto's own thread, with 30 frames", "% of a core", 100 * used / seconds, at_most=2
    )

    done = threading.Event()
    for _ in range(8):
        threading.Thread(target=done.wait).start()
    # Another process measures the file, since any work here would be sampled.
    measure = (
        "import glob, sys, time\n"
        "for _ in range(2):\n"
        "    time.sleep(float(sys.argv[2]))\n"
        "    files = [open(name, 'rb').read() for name in glob.glob(sys.argv[1])]\n"
        "    print(sum(len(data[at : at + 256].rstrip(b'\\0')) for data in files\n"
        "              for at in range(0, len(data), 256)))"
    )
    plain = dict(os.environ)
    with _recording(bench, auto=True) as recording:
        command = [sys.executable, "-c", measure, f"{recording.path}/*.itt", str(3 * seconds)]
        before, after = map(int, subprocess.check_output(command, env=plain).split())
    done.set()
    hourly = (after - before) / (3 * seconds) * 3600 / 1e6
    yield Result("--auto on an idle process with 9 threads", "MB an hour", hourly, at_most=1)


def accuracy(bench: Bench) -> Iterator[Result]:
    script, truth = Path(__file__).with_name("known_shares.py"), bench.scratch / "truth.json"
    program = [sys.executable, script, str(bench.count(2000) / 100), truth]
    folded = bench.scratch / "stacks.folded"

    def worst_error() -> float:
        """The largest difference between a function's sampled and true share, in points."""
        true_times, sampled = Counter(json.loads(truth.read_text())), Counter[str]()
        for line in folded.read_text().splitlines():
            stack, _, weight = line.rpartition(" ")
            sampled.update({name: int(weight) for name in true_times if f";{name} (" in stack})
        shares = [
            (sampled[name] / (sampled.total() or 1), time) for name, time in true_times.items()
        ]
        return max(100 * abs(share - time / true_times.total()) for share, time in shares)

    def ours() -> float:
        with _recording(bench, sample=100) as recording:
            subprocess.run(program, check=True)
            recording.open().export(folded)
        return worst_error()

    def theirs() -> float:
        options = ["--rate", "100", "--idle", "--format", "raw", "--output", folded]
        folded.write_text("")
        # It reports an error when the program that it has started ends.
        subprocess.run(["py-spy", "record", *options, "--", *program], capture_output=True)
        return worst_error()

    errors = bench.take_turns({"ours": ours, "theirs": theirs}, 7)
    work = "Worst error in a function's share"
    yield Result(work, "points", errors["ours"], at_most=3)
    yield Result(work, "points", errors["ours"], "py-spy", errors["theirs"], at_most=1)
