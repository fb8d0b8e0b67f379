"""A DDP job in which one rank gets stuck, and the other waits for it. Run it with torchrun."""

import time

import torch
import torch.distributed as dist


def read_shard(step: int) -> torch.Tensor:
    if dist.get_rank() == 1 and step == 5:
        print("Rank 1 is stuck now.", flush=True)
        time.sleep(600)  # Stands for a file server that has gone away.
    return torch.randn(32, 64)


dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters())
for step in range(30):
    optimizer.zero_grad()
    model(read_shard(step)).square().mean().backward()
    optimizer.step()
dist.destroy_process_group()
