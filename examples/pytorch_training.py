"""Shows your tasks, PyTorch's operators and oneDNN's primitives in one timeline.

pyittbind run -o trace examples/pytorch_training.py
pyittbind view trace
"""

import torch
from torch import nn

import pyittbind as itt

model = nn.Sequential(
    nn.Conv2d(3, 32, 3, padding=1),
    nn.ReLU(),
    nn.Conv2d(32, 64, 3, stride=2, padding=1),
    nn.ReLU(),
    nn.AdaptiveAvgPool2d(1),
    nn.Flatten(),
    nn.Linear(64, 10),
)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05)
loss_counter = itt.Counter("loss")


@itt.task
def load_batch() -> tuple[torch.Tensor, torch.Tensor]:
    labels = torch.randint(10, (32,))
    return torch.rand(32, 3, 32, 32) + labels.view(-1, 1, 1, 1) / 5, labels


def train_step() -> None:
    images, labels = load_batch()
    with itt.task("forward"):
        loss = nn.functional.cross_entropy(model(images), labels)
    with itt.task("backward"):
        optimizer.zero_grad()
        loss.backward()
    with itt.task("update"):
        optimizer.step()
    loss_counter.set(loss.item())


# PyTorch reports its operators only inside emit_itt(), or under `pyittbind run --torch`.
with torch.autograd.profiler.emit_itt():
    for number in range(10):
        with itt.task("train step") as step:
            step.annotate(number=number)
            train_step()
