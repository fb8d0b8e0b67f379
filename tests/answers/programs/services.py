"""Programs of one process, each with one planted fault or none. The arguments name those to run."""

import asyncio
import contextlib
import gc
import queue
import sys
import threading
import time

import pyittbind as itt


def spin(seconds):
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        pass


def render_report():
    time.sleep(0.325)


async def request(user, is_unlucky, task):
    with task("request"):
        itt.annotate(user=user)
        await asyncio.sleep(0.002)
        with task("query"):
            if is_unlucky:
                asyncio.get_running_loop().call_soon(render_report)
            await asyncio.sleep(0.004)


async def serve(unlucky=(), task=itt.task):
    time.sleep(0.3)  # Start-up and shutdown block the loop too, but nobody waits for it then.
    for user in range(40):
        await request(user, user in unlucky, task)
    time.sleep(0.3)


def unannotated(name):
    return contextlib.nullcontext()


def build_index():
    return [[] for _ in range(20_000)]


def garbage():
    kept = [[] for _ in range(400_000)]
    gc.set_threshold(700, 2, 2)
    for _ in range(12):
        with itt.task("reindex"):
            kept[0] = build_index()
            gc.collect()
    gc.set_threshold(700, 10, 10)


def crunch(done):
    while not done.is_set():
        sum(range(100_000))


def contended(polls=100):
    done = threading.Event()
    hog = threading.Thread(target=crunch, args=(done,), name="indexer")
    hog.start()
    for _ in range(polls):
        with itt.task("poll"):
            time.sleep(0.001)
    done.set()
    hog.join()


def long_turns():
    """Each wait is far longer than a busy machine can make a nap."""
    usual = sys.getswitchinterval()
    sys.setswitchinterval(0.25)
    contended(polls=3)
    sys.setswitchinterval(usual)


def with_idle_threads():
    """They wait for the GIL whenever they wake, which holds up nothing."""
    done, jobs = threading.Event(), queue.Queue()

    def heartbeat():
        while not done.wait(0.005):
            pass

    threads = [threading.Thread(target=one) for one in (heartbeat, jobs.get)]
    for thread in threads:
        thread.start()
    spin(1)
    done.set()
    jobs.put(None)
    for thread in threads:
        thread.join()


CASES = {
    "healthy_service": lambda: asyncio.run(serve()),
    "healthy_unannotated": lambda: asyncio.run(serve(task=unannotated)),
    "healthy_threads": with_idle_threads,
    "blocked": lambda: asyncio.run(serve(unlucky=(7, 30))),
    "blocked_unannotated": lambda: asyncio.run(serve(unlucky=(7, 30), task=unannotated)),
    "garbage": garbage,
    "contended": contended,
    "long_turns": long_turns,
}

for folder in sys.argv[1:]:
    with itt.record(folder, auto=True):
        CASES[folder.partition(".")[0]]()
