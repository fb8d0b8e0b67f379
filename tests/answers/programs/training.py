"""DDP jobs over gloo, each with one planted fault or none. The arguments name those to run."""

import os
import sys
import time
from multiprocessing import get_context

import pyittbind as itt

itt.preload()

import torch  # noqa: E402
import torch._dynamo  # noqa: E402  An optimizer imports this, which takes each rank a second.
import torch.distributed as dist  # noqa: E402
from torch import nn  # noqa: E402
from torch.utils.data import DataLoader, Dataset  # noqa: E402

torch.set_num_threads(1)
DELAY = 0.4


def save_checkpoint(seconds=DELAY):
    time.sleep(seconds)


def decode(seconds):
    time.sleep(seconds)


class Samples(Dataset):
    def __init__(self, steps, seconds, rows):
        self.steps, self.seconds, self.rows = steps, seconds, rows

    def __len__(self):
        return self.steps

    def __getitem__(self, index):
        if self.seconds:
            decode(self.seconds)
        return torch.ones(self.rows, 256)


def train(
    fault=lambda rank, step: None, *, steps=12, uneven=0, norm=False, workers=0, decoding=0, rows=8
):
    """Start-up, warm-up and shutdown each take one rank `uneven` seconds longer."""
    rank = dist.get_rank()
    save_checkpoint(uneven * (rank == 0))
    dist.barrier()
    layers = [nn.Linear(256, 256) for _ in range(4)] + [nn.BatchNorm1d(256)] * norm
    model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers), bucket_cap_mb=0.2)
    optimizer = torch.optim.SGD(model.parameters())
    loader = DataLoader(Samples(steps, decoding, rows), batch_size=None, num_workers=workers)
    for step, batch in enumerate(loader):
        save_checkpoint(uneven * (step == 0 and rank == 1))
        fault(rank, step)
        model(batch).sum().backward()
        optimizer.step()
    save_checkpoint(uneven * (rank == 0))
    dist.barrier()


def late(plan, seconds=DELAY):
    return lambda rank, step: save_checkpoint(seconds) if rank in plan.get(step, ()) else None


def in_pairs():
    """Rank 2 waits for rank 3 in their own group, and so both are late for everyone's."""
    pair = [dist.new_group(ranks) for ranks in ([0, 1], [2, 3])][dist.get_rank() // 2]
    sleep = late({3: [3], 9: [3]})
    train(lambda rank, step: (sleep(rank, step), dist.all_reduce(torch.ones(4), group=pair)))


# For each: the number of ranks, and what each runs.
CASES = {
    "healthy": (4, lambda: train(steps=24, uneven=DELAY)),
    "healthy_and_heavy": (3, lambda: train(rows=1500)),
    "healthy_with_workers": (2, lambda: train(steps=24, workers=2, rows=64)),
    "one_late": (2, lambda: train(late({7: [1], 19: [1], 23: [1]}), steps=24)),
    "late_for_buffers": (4, lambda: train(late({5: [2], 6: [2]}), norm=True)),
    "late_in_turn": (4, lambda: train(late({2: [0], 5: [3], 7: [1], 10: [3]}))),
    "late_together": (4, lambda: train(late({4: [1, 2], 8: [1, 2]}))),
    "late_in_a_pair": (4, in_pairs),
    "always_late": (2, lambda: train(late(dict.fromkeys(range(8), (0,)), 0.25), steps=8)),
    "slow_workers": (1, lambda: train(steps=8, workers=2, decoding=DELAY)),
    "slow_dataset": (1, lambda: train(steps=8, decoding=0.15)),
}


def work(name, rank, store):
    size, function = CASES[name]
    dist.init_process_group("gloo", f"file://{store}", rank=rank, world_size=size)
    function()
    dist.destroy_process_group()


for folder in sys.argv[1:]:
    name, store = folder.partition(".")[0], os.path.abspath(f"{folder}.store")
    with itt.record(folder, auto=True):
        fork = get_context("fork")
        ranks = [
            fork.Process(target=work, args=(name, one, store)) for one in range(CASES[name][0])
        ]
        for process in ranks:
            process.start()
        for process in ranks:
            process.join()
        assert not any(process.exitcode for process in ranks)
