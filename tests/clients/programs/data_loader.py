"""Two DataLoader workers, started by the method in the first argument."""

import sys

import torch

import pyittbind as itt


class Squares(torch.utils.data.Dataset):
    def __len__(self):
        return 8

    def __getitem__(self, index):
        with torch.profiler.itt.range("torch item"), itt.task("our item"):
            return index * index


def work(method="fork"):
    loader = torch.utils.data.DataLoader(Squares(), num_workers=2, multiprocessing_context=method)
    with itt.task("epoch"):
        assert sum(loader) == 140


if __name__ == "__main__":
    work(sys.argv[1])
