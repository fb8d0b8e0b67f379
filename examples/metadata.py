"""Attaches values to tasks. The timeline shows them as each task's arguments."""

import contextlib

import pyittbind as itt

itt.metadata("model", "small", scope="process")

with itt.task("convolve") as task:
    task.annotate(batch=32, rate=0.01, split="train", shape=(8, 3, 32, 32), digest=b"\xca\xfe")

with itt.task("query"):
    itt.formatted_metadata("name LIKE '%son'", group=True)

# A task that ends with an exception gets the argument "exception".
with contextlib.suppress(ValueError), itt.task("parse"):
    int("twelve")
