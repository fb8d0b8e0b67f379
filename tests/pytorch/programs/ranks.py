"""Two ranks train with DDP over gloo. Rank 1 is late in step 1, and once afterwards."""

import os
import time

import torch
import torch.distributed as dist
from torch import nn


def work(rank):
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
    model = nn.parallel.DistributedDataParallel(nn.Sequential(nn.Linear(8, 4)))
    optimizer = torch.optim.SGD(model.parameters())
    for step in range(3):
        loss = model(torch.ones(2, 8)).sum()
        time.sleep(0.5 * (rank == step == 1))
        loss.backward()
        optimizer.step()
    group, parts = dist.new_group([0, 1]), [torch.empty(3), torch.empty(3)]
    time.sleep(0.5 * rank)
    dist.reduce_scatter_tensor(torch.empty(2), torch.ones(4), group=group)
    dist.all_gather(parts, torch.full([3], float(rank)), group)
    dist.all_reduce(parts[1], dist.ReduceOp.SUM, group, async_op=True).wait()
    dist.barrier(group)
    assert [part.tolist() for part in parts] == [[0] * 3, [2] * 3]
    dist.destroy_process_group()


if __name__ == "__main__":
    torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
