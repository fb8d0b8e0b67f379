"""PyTorch's operators and oneDNN's primitives inside the user's tasks."""

import torch

import pyittbind as itt


def work():
    images, weights, small = torch.ones(8, 3, 32, 32), torch.ones(16, 3, 3, 3), torch.ones(4)
    with torch.autograd.profiler.emit_itt():
        for _ in range(3):
            with itt.task("step"):
                result = torch.nn.functional.conv2d(images, weights)
        with itt.task("sums"):
            for _ in range(10):
                small = small + small
    assert (result.max(), small.max()) == (27, 1024)


if __name__ == "__main__":
    work()
