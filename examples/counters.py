"""Records numbers that change over time as counters, and a distribution as a histogram."""

import time

import pyittbind as itt

loss = itt.Counter("loss", domain="train")
queued = itt.Counter("queued", domain="train", type="u64")

for step in range(1, 21):
    queued.increment(3)
    with itt.task("step", domain="train"):
        time.sleep(0.001)
    queued.decrement(2)
    loss.set(1 / step)

sizes = itt.Histogram("batch sizes", domain="train", x_type="u32", y_type="u64")
sizes.submit([2, 15, 3], x=[16, 32, 64])
