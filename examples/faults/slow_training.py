"""A DDP job in which one rank now and then holds up the other. Run it with torchrun."""

import time

import torch
import torch.distributed as dist
from torch.utils.data import DataLoader


def save_checkpoint() -> None:
    time.sleep(0.4)  # Stands for a slow disk.


dist.init_process_group("gloo")
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(64, 1))
optimizer = torch.optim.SGD(model.parameters())
for step, batch in enumerate(DataLoader(torch.randn(960, 64), batch_size=32)):
    if dist.get_rank() == 1 and step in (7, 19, 23):
        save_checkpoint()
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()
dist.destroy_process_group()
