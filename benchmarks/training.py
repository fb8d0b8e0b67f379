"""What recording every operator of a PyTorch training loop costs, in time and on disk."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial

import pyittbind
from benchmarks.measuring import Bench, Result


def _training_step() -> Callable[[], None]:
    pyittbind.preload()
    import torch
    from torch import nn

    # Small layers on one thread: the operators are short, so that the cost of recording shows.
    torch.set_num_threads(1)
    hidden = [layer for _ in range(4) for layer in (nn.Linear(64, 64), nn.ReLU())]
    model = nn.Sequential(nn.Conv2d(1, 4, 5), nn.ReLU(), nn.Flatten(), *hidden, nn.Linear(64, 10))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.rand(32, 1, 8, 8), torch.randint(10, (32,))

    def step() -> None:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return step


def pack_size(bench: Bench) -> Iterator[Result]:
    step = _training_step()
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
    step = _training_step()
    import torch

    steps, numbers = bench.count(300), itertools.count()

    def microseconds(profiler: Callable[[], contextlib.AbstractContextManager[object]]) -> float:
        start = time.perf_counter()
        with profiler():
            for _ in range(steps):
                step()
        return (time.perf_counter() - start) * 1e6 / steps

    @contextlib.contextmanager
    def ours() -> Iterator[None]:
        with (
            pyittbind.record(bench.scratch / str(next(numbers))),
            torch.autograd.profiler.emit_itt(),
        ):
            yield

    theirs = partial(torch.profiler.profile, activities=[torch.profiler.ProfilerActivity.CPU])
    costs = bench.take_turns(
        {
            "plain": partial(microseconds, contextlib.nullcontext),
            "ours": partial(microseconds, ours),
            "theirs": partial(microseconds, theirs),
        }
    )
    work = "PyTorch step, every operator"
    yield Result(work, "us", costs["ours"], "not recorded", costs["plain"])
    yield Result(work, "us", costs["ours"], "torch.profiler", costs["theirs"])
