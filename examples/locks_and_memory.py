"""Records how long threads wait for a lock and hold it, and how many bytes a pool has in use."""

import threading
import time

import pyittbind as itt

lock = threading.Lock()
described = itt.SyncObject("pool lock")
pool = itt.HeapFunction("pool")


@itt.task
def work(size: int) -> None:
    with described.holding(lock):
        buffer = bytearray(size)
        pool.allocate(id(buffer), size)
        time.sleep(0.01)
    time.sleep(0.015)
    pool.free(id(buffer))


threads = [threading.Thread(target=work, args=[size << 20]) for size in (1, 2, 4)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
