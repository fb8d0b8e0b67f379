"""Changes all that the sampler reads, as fast as it can: `stress.py SEED SECONDS`."""

import asyncio
import gc
import os
import random
import sys
import threading
import time
import warnings

seed, seconds = int(sys.argv[1]), float(sys.argv[2])
warnings.simplefilter("ignore", DeprecationWarning)  # It forks while it has threads, on purpose.


def recurse(depth):
    return depth and 1 + recurse(depth - 1)


def chain(depth):
    if depth:
        yield from chain(depth - 1)
    yield from range(20)


def threads(chance):
    started = [threading.Thread(target=recurse, args=[chance.randrange(400)]) for _ in range(4)]
    for thread in started:
        thread.start()
    for thread in started:
        thread.join()


def generators(chance):
    sum(chain(chance.randrange(30)))
    next(chain(chance.randrange(30)))


def freed_code(chance):
    made = {}
    exec(
        f"def f{chance.randrange(50)}():\n" + "    sum(range(200))\n" * chance.randint(1, 99), made
    )
    made.popitem()[1]()


def deep_stack(chance):
    recurse(chance.randrange(900))


def event_loop(chance):
    async def main():
        await asyncio.gather(*(asyncio.sleep(0) for _ in range(chance.randrange(20))))

    asyncio.run(main())


def fork(chance):
    if child := os.fork():
        assert os.waitpid(child, 0)[1] == 0
        return
    end = time.monotonic() + chance.random() / 50
    while time.monotonic() < end:
        generators(chance)
    os._exit(0)


def churn(chance, end, actions):
    while time.monotonic() < end:
        chance.choice(actions)(chance)


usual = [threads, generators, freed_code, deep_stack, event_loop]
# These two are still at work when the interpreter exits.
for number in (1, 2):
    arguments = [random.Random(seed * 10 + number), float("inf"), usual[1:4]]
    threading.Thread(target=churn, args=arguments, daemon=True).start()
sys.setswitchinterval(0.0005)
churn(random.Random(seed), time.monotonic() + seconds, [*usual * 5, fork, lambda _: gc.collect()])
print("done", flush=True)
