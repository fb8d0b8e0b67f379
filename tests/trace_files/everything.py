"""A program that sends every kind of event. It also recorded the version-N.itt.gz files."""

import contextvars
import math
import threading

import pyittbind as itt

base = itt.timestamp()
itt.set_thread_name("main")
producer, consumer, group = itt.Id.unique(), itt.Id.unique(), itt.Id.unique()
lock = itt.SyncObject("queue lock", type="mutex")
pool = itt.HeapFunction("pool")


def work():
    itt.set_thread_name("worker")
    with itt.task("consume", id=consumer):
        itt.relation(None, "dependent_on", producer)
        with lock.holding(threading.Lock()):
            itt.marker("got it")


with itt.task("outer"):
    itt.annotate(batch=32, split="val", exact=2**64 - 1, shape=[8, 3], raw=b"\0\xff", bad=math.nan)
    with itt.task("produce", id=producer):
        itt.formatted_metadata("8x3x32x32")
        pool.allocate(0x1000, 100)
        pool.allocate(0x2000, 50)
        pool.free(0x1000)
    worker = threading.Thread(target=contextvars.Context().run, args=[work])
    worker.start()
    worker.join()

itt.task_group("batch", id=group)
for _ in range(2):
    with itt.task("member", parent=group):
        pass
first, second = itt.task_begin_overlapped("first"), itt.task_begin_overlapped("second")
first.end()
second.end()
itt.cut("late")
with itt.frame(), itt.region("warm-up"), itt.event("io"):
    itt.marker("epoch", scope="global")
    itt.metadata("number", 7, scope="marker")
itt.metadata("model", "resnet", scope="process")
with itt.track("GPU", "queue 0"):
    itt.task_begin("kernel", timestamp=base)
    itt.task_begin("copy", timestamp=base)
    itt.task_end(timestamp=base + 300)
    itt.task_end(timestamp=base + 1000)

for value in (0.5, math.nan, math.inf, -math.inf, 0.25):
    itt.Counter("loss").set(value)
itt.Counter("huge", type="u64").set(2**64 - 1)
itt.Counter("exact", type="s64").set(-(2**53) - 1)
itt.Histogram("sizes", x_type="u32", y_type="u64").submit([5, 7], x=[10, 20])
itt.task_begin("never ends")
