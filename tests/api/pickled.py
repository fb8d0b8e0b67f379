"""Objects that a saved model may hold. As a script, pickles them into the file that it is given.

released-0.1.0.pickle is what release 0.1.0 wrote, with its accelerator and a collector.
"""

import pickle
import sys
import threading
from pathlib import Path

import pyittbind as itt
from pyittbind import omnitrace


class Guard:
    """A lock that can be pickled."""

    lock = threading.Lock()

    def __enter__(self):
        self.lock.acquire()

    def __exit__(self, *exception):
        self.lock.release()


def objects():
    domain = itt.Domain("saved")
    clock = itt.ClockDomain((1000, 5).__iter__)
    itt.marker("uses the clock", timestamp=6, clock=clock)
    return {
        # First, while 0.1.0 still has stand-ins for some of them.
        "names": {name: getattr(itt, name) for name in itt.__all__ if name not in MODULES},
        "omnitrace names": {name: getattr(omnitrace, name) for name in omnitrace.__all__},
        "methods": [itt.Domain.task, domain.task_begin, itt.Id.unique, itt.Counter.set],
        "domain": domain,
        "string": itt.StringHandle("text"),
        "id": itt.Id(1, 2, 3),
        "counter": itt.Counter("count", domain=domain, type="s32"),
        "histogram": itt.Histogram("bars", domain=domain, y_type="u16"),
        "heap": itt.HeapFunction("pool", domain=domain),
        "clock": clock,
        "blocks": [
            itt.paused(),
            itt.task("task", domain=domain),
            itt.task("detailed", domain=domain, id=7, overlapped=True),
            itt.region("region", domain=domain, id=8),
            itt.frame("frame", domain=domain),
            itt.event("event"),
            itt.track("group", "track"),
            omnitrace.region("omnitrace", size=2),
            itt.SyncObject("lock").holding(Guard()),
        ],
        "spans": [itt.task_begin_overlapped("a", id=1), itt.region_begin("b", id=2)],
        "others": [
            itt.Status(True, "a", True, "direct", None, None, True),
            itt.Error("why"),
            omnitrace.Result.INTERNAL,
        ],
    }


MODULES = ("capi", "omnitrace", "trace")

if __name__ == "__main__":
    from api import pickled

    Path(sys.argv[1]).write_bytes(pickle.dumps(pickled.objects(), protocol=4))
