"""DDP jobs whose rank 1 goes away in step 4, each in another way and into its own folder."""

import atexit
import os
import signal
import sys
import time

import pyittbind as itt

# This is registered before the package's own handlers, and so runs after them.
exit_seconds = []
atexit.register(lambda: time.sleep(sum(exit_seconds)))
itt.preload()

import torch  # noqa: E402
import torch._dynamo  # noqa: E402  An optimizer imports this, which takes each rank a second.
import torch.distributed as dist  # noqa: E402


def interrupt():
    signal.raise_signal(signal.SIGINT)


def read_shard():
    time.sleep(3)


FAULTS = {
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "exit": sys.exit,
    "raise": lambda: int("bad batch"),
    "interrupt": interrupt,
    "exit_slowly": lambda: (exit_seconds.append(2), sys.exit()),
    "interrupt_slowly": lambda: (exit_seconds.append(2), interrupt()),
    "interrupt_stuck": lambda: (read_shard(), interrupt()),
}


def train(fault, rank):
    store = f"file://{os.path.abspath(fault)}.store"
    dist.init_process_group("gloo", store, rank=rank, world_size=2)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(9):
        if (rank, step) == (1, 4):
            FAULTS[fault]()
        try:
            model(torch.ones(4)).sum().backward()
        except RuntimeError:
            # A launcher ends the other ranks soon, but not before gloo's thread has reported.
            time.sleep(1)
            os.kill(os.getpid(), signal.SIGTERM)
        optimizer.step()


for fault in FAULTS:
    recording = itt.record(fault, auto=True)
    for rank in range(2):
        # Unlike multiprocessing's children, these exit as a script does.
        if not os.fork():
            train(fault, rank)
            sys.exit()
    os.wait(), os.wait()
    recording.stop()
