"""Writes synthetic traces of a PyTorch job: its steps, layers, operators and DataLoader workers."""

import contextlib
import struct

from trace_files.packed import METADATA, ON_TASK, RELATION, SHARED_ID, THREAD_NAME, Packed

DEPENDENT_ON = 1
STEP_NS = 1000


def stored(value):
    """Returns the type and the data of an argument. A tuple is those two already."""
    if isinstance(value, str):
        return 9, value.encode()
    if isinstance(value, float):
        return 8, struct.pack("<d", value)
    return value if isinstance(value, tuple) else (2, struct.pack("<q", value))


def add_argument(thread, began, key, value):
    kind, data = stored(value)
    thread.record(METADATA, began, data, name=key, type=kind, flags=ON_TASK, began=began)


@contextlib.contextmanager
def within(thread, start, end, name, domain="app", **args):
    thread.begin(start, name, domain)
    for key, value in args.items():
        add_argument(thread, start, key, value)
    yield
    thread.end(end)


def task(thread, start, end, name, domain="app", **args):
    with within(thread, start, end, name, domain, **args):
        pass


def layer(thread, start, end, path, class_name="Linear"):
    return within(thread, start, end, path, "torch.module", **{"class": class_name})


def training_step(thread, number, batch=None):
    """It lasts 900 ns: 100 of data, 300 forward, 400 backward, 50 in the optimizer and 50 else."""
    t = STEP_NS * (number + 1)
    with within(thread, t, t + 900, "step", "torch.step", step=number):
        thread.task(t + 1, t + 101, "data", "torch.step")
        if batch:
            tail = {"other1": SHARED_ID, "other2": batch}
            thread.record(RELATION, t + 102, type=DEPENDENT_ON, flags=ON_TASK, began=t, **tail)
        with (
            within(thread, t + 105, t + 415, "mine"),
            within(thread, t + 110, t + 410, "forward", "torch.step"),
            layer(thread, t + 120, t + 400, "Net", "Net"),
            within(thread, t + 130, t + 390, "checkpoint", "PyTorch"),
            layer(thread, t + 140, t + 340, "fc"),
            within(thread, t + 150, t + 330, "aten::linear", "PyTorch"),
        ):
            thread.task(t + 160, t + 320, "aten::addmm", "PyTorch")
        with (
            within(thread, t + 420, t + 820, "backward", "torch.step"),
            layer(thread, t + 430, t + 810, "Net backward", "Net"),
            layer(thread, t + 440, t + 800, "fc backward"),
            layer(thread, t + 450, t + 550, "fc"),
        ):
            pass
        thread.task(t + 830, t + 880, "optimizer", "torch.step")


def process(pid, rank=-1, ancestors=(), **header):
    return Packed(pid, version=2, rank=rank, ancestors=ancestors, **header)


def worker(pid, name, batches, rank=-1, ancestors=(), **header):
    """`batches` gives the start and the end of each batch, by the second half of its id."""
    file = process(pid, rank, ancestors, **header)
    file.thread().record(THREAD_NAME, 1, name.encode(), type=int(name == "pt_data_worker"))
    for number, (start, end) in batches.items():
        file.thread().task(start, end, "batch", "torch.data", id1=SHARED_ID, id2=number)
    return file


def job(folder):
    """Two ranks of two steps. A rank's second batch begins after its step, and a third is unused.

    One worker has a lower pid than its trainer.
    """
    for rank, pid in enumerate((100, 200)):
        trainer = process(pid, rank)
        for number in range(2):
            training_step(trainer.thread(), number, pid + number)
        trainer.save(folder)
        batches = {pid: (500, 900 + rank), pid + 2: (2500, 2600)}
        worker(pid - 50, "DataLoader worker 0", batches, rank, [pid]).save(folder)
        worker(pid + 1, "DataLoader worker 1", {pid + 1: (2010, 2090)}, rank, [pid]).save(folder)
    return folder
