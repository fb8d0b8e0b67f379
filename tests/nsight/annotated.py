"""An annotated script that knows nothing of Nsight. Its argument is the collector's path."""

import asyncio
import json
import multiprocessing
import os
import sys
import threading
import time

import nvtx

import pyittbind as itt


@itt.task
async def fetch(number):
    itt.annotate(number=number)
    await asyncio.sleep(0.01)


async def fetch_two():
    await asyncio.gather(fetch(1), fetch(2))


def work(name):
    with itt.task(name):
        pass


def annotate():
    before = time.monotonic_ns()
    with itt.task("outer") as outer:
        outer.annotate(size=32, rate=0.5, split="größe", shape=[2, 3], size_again=1)
        outer.annotate(size_again=-1)
        with itt.task("inner", domain="other"):
            time.sleep(0.05)
        itt.marker("mark")
    lasted = time.monotonic_ns() - before

    itt.task_begin("crossing a", domain="a"), itt.task_begin("crossing b", domain="b")
    itt.task_end(domain="a"), itt.task_end(domain="b")
    asyncio.run(fetch_two())
    with itt.region("region"), itt.frame("frame"), itt.event("event"):
        itt.task_begin_overlapped("overlapped").end()
    now = itt.timestamp()
    itt.task_begin("past", timestamp=now - 3_000_000), itt.task_end(timestamp=now - 1_000_000)
    itt.marker("past mark", timestamp=now - 2_000_000)
    with itt.paused():
        work("left out")
    loss = itt.Counter("loss")
    loss.set(2), loss.set(0.25)
    thread = threading.Thread(target=work, args=["on a thread"], name="loader")
    thread.start(), thread.join()
    # These are more than the collector keeps, so the last ones travel as text.
    for number in range(9000):
        with itt.task(f"request {number}", domain="server"):
            pass
    return lasted


def describe_and_count():
    with itt.task("forked") as task:
        task.annotate(new_key=1)
    itt.Counter("forked counter").set(1)
    itt.marker("forked mark", timestamp=itt.timestamp())


def fork():
    """Nsight aborts a child that it does not follow, if that registers a schema or a counter."""
    children = [
        multiprocessing.get_context("fork").Process(target=describe_and_count) for _ in "ab"
    ]
    for child in children:
        child.start(), child.join()
    return [child.exitcode for child in children]


def record(collector):
    tool = os.environ["NVTX_INJECTION64_PATH"]
    with itt.record("trace", forward="nvtx"):
        work("recorded")
        child = multiprocessing.get_context("spawn").Process(target=work, args=["in a child"])
        child.start(), child.join()
        # The nvtx package is made to load our collector, as if it had been asked for first.
        assert os.environ["NVTX_INJECTION64_PATH"] == tool
        os.environ["NVTX_INJECTION64_PATH"] = collector
        with nvtx.annotate("from nvtx"):
            nvtx.mark("mark from nvtx")
        os.environ["NVTX_INJECTION64_PATH"] = tool
    work("afterwards")


if __name__ == "__main__":
    status = itt.status()
    facts = {"lasted": annotate(), "status": vars(status), "text": str(status), "forks": fork()}
    record(sys.argv[1])
    with open("facts.json", "w") as file:
        json.dump(facts, file)
