"""A training script with no annotation of pyittbind's, but for other libraries'."""

import subprocess
import sys
import time

import ittapi
import nvtx
import torch

from pyittbind import omnitrace


def slow():
    time.sleep(0.03)


def train():
    model = torch.nn.Sequential(torch.nn.Linear(4, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        model(torch.ones(8, 4)).sum().backward()
        optimizer.step()


train()
slow()
with ittapi.task("from ittapi"), nvtx.annotate("from nvtx"):
    omnitrace.push_region("from omnitrace")
    omnitrace.pop_region("from omnitrace")
with open("doctor.txt", "w") as file:
    subprocess.run([sys.executable, "-m", "pyittbind", "doctor"], stdout=file, check=True)
