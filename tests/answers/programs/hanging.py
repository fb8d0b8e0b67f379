"""Programs that never end. The argument names one, which prints a line once it has got that far."""

import asyncio
import multiprocessing
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pyittbind as itt


def read_shard():
    print(flush=True)
    time.sleep(600)


def die():
    print(flush=True)
    os.kill(os.getpid(), signal.SIGKILL)


def ranks(fault):
    """Three ranks that annotate their own barrier. Rank 1 goes wrong in step 4."""

    def work(rank):
        itt.set_rank(rank)
        for step in range(9):
            with itt.task("step"):
                itt.annotate(step=step)
                if (rank, step) == (1, 4):
                    with itt.task("load"):
                        itt.annotate(shard=7)
                        fault()
                with itt.task("barrier", domain="collective"):
                    barrier.wait()

    fork = multiprocessing.get_context("fork")
    barrier = fork.Barrier(3)
    for rank in range(3):
        fork.Process(target=work, args=(rank,)).start()


def deadlock():
    locks = {name: itt.SyncObject(name).holding(threading.Lock()) for name in ("cache", "index")}
    both_hold = threading.Barrier(2, action=lambda: print(flush=True))

    def update(first, second):
        with locks[first]:
            both_hold.wait()
            with locks[second]:
                pass

    threading.Thread(target=queue.Queue().get, name="idler").start()
    for name, order in (("reader", ("cache", "index")), ("writer", ("index", "cache"))):
        threading.Thread(target=update, args=order, name=name).start()


def one_task():
    for shard in range(5):
        with itt.task("load"):
            itt.annotate(shard=shard)
            if shard == 4:
                read_shard()


async def lost_reply():
    for user in range(5):
        with itt.task("request"):
            itt.annotate(user=user)
            if user == 4:
                print(flush=True)
            await asyncio.sleep(600 * (user == 4))


async def idle_service():
    threading.Thread(target=queue.Queue().get).start()
    threading.Thread(target=lambda: time.sleep(600)).start()
    for _ in range(5):
        with itt.task("request"):
            await asyncio.sleep(0)
    print(flush=True)
    with itt.task("serve"):
        await asyncio.Event().wait()


def long_computation():
    with itt.task("solve"):
        print(flush=True)
        while True:
            sum(range(1000))


def larger_input():
    for size in (1, 1, 1, 10**12):
        with itt.task("solve"):
            if size > 1:
                print(flush=True)
            for _ in range(size):
                pass


def polling():
    print(flush=True)
    while True:
        time.sleep(0.5)


def stuck_pool():
    threading.Thread(target=lambda: asyncio.run(asyncio.sleep(600))).start()
    with ThreadPoolExecutor(2) as pool:
        pool.submit(int)
        pool.submit(read_shard).result()


def waiting_for_a_child():
    threading.Thread(target=lambda: time.sleep(600)).start()
    with ThreadPoolExecutor(1) as pool:
        child = pool.submit(subprocess.run, ["sleep", "600"])
        print(flush=True)
        child.result()


def beside_a_server():
    def take():
        held.acquire()

    held = threading.Lock()
    held.acquire()
    for work in (lambda: asyncio.run(asyncio.sleep(600)), take, take):
        threading.Thread(target=work).start()
    print(flush=True)


def pool_awaits_itself():
    pool = ThreadPoolExecutor(1)
    outer = pool.submit(lambda: pool.submit(int).result())
    print(flush=True)
    outer.result()


def idle_greenlets():
    import gevent

    gevent.get_hub().threadpool.apply(int)
    print(flush=True)
    gevent.sleep(600)


def interrupted():
    with itt.task("save"):
        threading.Timer(2.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        read_shard()


{
    "larger_input": larger_input,
    "polling": polling,
    "stuck_pool": stuck_pool,
    "waiting_for_a_child": waiting_for_a_child,
    "beside_a_server": beside_a_server,
    "pool_awaits_itself": pool_awaits_itself,
    "idle_greenlets": idle_greenlets,
    "interrupted": interrupted,
    "stuck_rank": lambda: ranks(read_shard),
    "dead_rank": lambda: ranks(die),
    "deadlock": deadlock,
    "one_task": one_task,
    "unannotated": read_shard,
    "lost_reply": lambda: asyncio.run(lost_reply()),
    "idle_service": lambda: asyncio.run(idle_service()),
    "long_computation": long_computation,
}[sys.argv[1]]()
