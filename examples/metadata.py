"""Values that show as a task's arguments."""

import contextlib

import pyittbind as itt

itt.metadata("model", "small", scope="process")

with itt.task("convolve") as task:
    task.annotate(batch=32, rate=0.01, split="train", shape=(8, 3, 32, 32), digest=b"\xca\xfe")

with itt.task("query"):
    itt.formatted_metadata("name LIKE '%son'", group=True)

# An exception is noted on the task that it ends.
with contextlib.suppress(ValueError), itt.task("parse"):
    int("twelve")
