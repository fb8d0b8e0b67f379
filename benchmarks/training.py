"""What recording a PyTorch training loop costs, in time and on disk."""

import contextlib
import gc
import itertools
import time
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import pyittbind
from benchmarks.measuring import Bench, Result

# No option gives the steps without the watchers, so their cost is the difference between two.
_STEPS: dict[str, dict[str, Any]] = {
    "steps": {"auto": True, "sample": 0},
    "watchers": {"watch": "gc,gil,asyncio,resources"},
    "plain": {},
}


def training_step(batch: int = 32) -> Callable[[], None]:
    pyittbind.preload()
    import torch
    from torch import nn

    # Small layers on one thread: the operators are short, so that the cost of recording shows.
    torch.set_num_threads(1)
    hidden = [layer for _ in range(4) for layer in (nn.Linear(64, 64), nn.ReLU())]
    model = nn.Sequential(nn.Conv2d(1, 4, 5), nn.ReLU(), nn.Flatten(), *hidden, nn.Linear(64, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.rand(batch, 1, 8, 8), torch.randint(10, (batch,))

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def step_of_20_ms() -> Callable[[], None]:
    batch = 1000
    for _ in range(3):
        # A new model's first steps are slower than its later ones.
        times = timeit.repeat(training_step(batch), number=1, repeat=20)[10:]
        batch = round(batch * 0.02 / median(times))
    return training_step(batch)


def pack_size(bench: Bench) -> Iterator[Result]:
    step = training_step()
    import torch

    with pyittbind.record(bench.scratch / "trace") as recording, torch.autograd.profiler.emit_itt():
        for _ in range(bench.count(2000)):
            step()
    recorded, pack = recording.open(), bench.scratch / "trace.ittz"
    recorded.pack(pack)
    tasks = recorded.report(top=1)["count"]
    yield Result("PyTorch's operators, as recorded", "bytes a task", recorded.size / tasks)
    size = pack.stat().st_size
    yield Result("PyTorch's operators, in a pack", "bytes a task", size / tasks, at_most=5)


def slowdown(bench: Bench) -> Iterator[Result]:
    step = training_step()
    import torch

    steps, numbers = bench.count(100), itertools.count()

    def microseconds(profiler: Callable[[], contextlib.AbstractContextManager[object]]) -> float:
        # Otherwise a later contender would pay for freeing torch.profiler's events.
        gc.collect()
        start = time.perf_counter()
        with profiler():
            for _ in range(steps):
                step()
        return (time.perf_counter() - start) * 1e6 / steps

    def ours() -> pyittbind.Recording:
        return pyittbind.record(bench.scratch / str(next(numbers)), torch=True)

    theirs = partial(torch.profiler.profile, activities=[torch.profiler.ProfilerActivity.CPU])
    costs = bench.compare_each_round(
        {
            "ours": partial(microseconds, ours),
            "theirs": partial(microseconds, theirs),
            "shapes": partial(microseconds, partial(theirs, record_shapes=True)),
            "plain": partial(microseconds, contextlib.nullcontext),
        },
        41,
    )
    work = "PyTorch step, every layer and operator"
    yield Result(work, "us", costs["ours"], "not recorded", costs["plain"])
    yield Result(work, "us", costs["ours"], "torch.profiler", costs["theirs"], at_most=0.7)
    yield Result(work, "us", costs["ours"], "torch.profiler with shapes", costs["shapes"])


def steps_alone(bench: Bench) -> Iterator[Result]:
    """A change of 1% is within a step's noise, so it is also measured where steps are short."""
    numbers = itertools.count()

    def microseconds(step: Callable[[], None], count: int, options: dict[str, Any]) -> float:
        with contextlib.ExitStack() as stack:
            if options:
                folder = bench.scratch / str(next(numbers))
                stack.enter_context(pyittbind.record(folder, **options))
            step()
            start = time.perf_counter()
            for _ in range(count):
                step()
            return (time.perf_counter() - start) * 1e6 / count

    def compare(step: Callable[[], None], count: int) -> dict[str, float]:
        turns = {name: partial(microseconds, step, count, one) for name, one in _STEPS.items()}
        return bench.compare_each_round(turns, 401)

    costs = compare(training_step(batch=1), bench.count(25))
    added = costs["steps"] - costs["watchers"]
    yield Result("Time that finding its phases adds to a step", "us", added, at_most=200)
    costs = compare(step_of_20_ms(), 2)
    work, ours = "A step of about 20 ms, with its phases", costs["steps"]
    yield Result(work, "us", ours, "with only the watchers", costs["watchers"], at_most=1.01)
    yield Result(work, "us", ours, "not recorded", costs["plain"])
