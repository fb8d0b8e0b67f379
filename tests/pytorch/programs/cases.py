"""Runs each function of a program in a recording of its own, after it has run unrecorded."""

import gc

import pyittbind as itt

itt.preload()

import torch  # noqa: E402
from torch.utils.data import DataLoader, TensorDataset  # noqa: E402

torch.set_num_threads(1)
CASES = []


def case(function=None, /, **options):
    if function is None:
        return lambda function: case(function, **options)
    CASES.append((function, options or {"torch": True}))
    return function


def loader(batches, **options):
    data = TensorDataset(torch.randn(4 * batches, 8), torch.randn(4 * batches, 8))
    return DataLoader(data, batch_size=4, **options)


def seeded(function):
    gc.collect()  # The optimizers and models of the previous case must be gone.
    torch.manual_seed(0)
    return function()


def main():
    # Nothing is patched before the first recording.
    plain = [seeded(function) for function, _ in CASES]
    for (function, options), expected in zip(CASES, plain, strict=True):
        with itt.record(function.__name__, **options):
            result = seeded(function)
        assert result == expected, (function.__name__, result, expected)
