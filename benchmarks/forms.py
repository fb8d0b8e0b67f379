"""What each other form of annotation costs while recording, beside a plain `with task`."""

import asyncio
import time
from collections.abc import Callable, Iterator
from typing import Any

from benchmarks.measuring import Bench, Result

_UNROLLED = 10
_SET_UP = """
from pyittbind import annotate, frame, region, task, task_begin_overlapped
async def coroutine(): pass
def generator(): yield
decorated_coroutine, decorated_generator = task(coroutine), task(generator)
"""

# The work: whether it runs in a coroutine, its statement, the same without the annotation, and how
# many times a plain task it may cost.
_FORMS = {
    "with task, and annotate of two values": (
        *(False, "with task('x') as t: t.annotate(size=32, split='val')", "", 2.5),
    ),
    "unnamed block": (False, "with task(): pass", "", 2.5),
    "region": (False, "with region('x'): pass", "", 2.5),
    "frame": (False, "with frame('x'): pass", "", 2.5),
    "overlapped block": (False, "with task('x', overlapped=True): pass", "", 2.5),
    "task_begin_overlapped and end": (False, "task_begin_overlapped('x').end()", "", 2.5),
    "block in a coroutine": (True, "with task('x'): pass", "", 2.5),
    "decorator adds to a coroutine": (True, "await decorated_coroutine()", "await coroutine()", 3),
    "decorator adds to a generator": (
        *(False, "for _ in decorated_generator(): pass", "for _ in generator(): pass", 3),
    ),
}


def _timer(statement: str, in_coroutine: bool, loops: int) -> Callable[[], float]:
    scope: dict[str, Any] = {"now": time.perf_counter}
    body = f"\n        {statement}" * _UNROLLED
    head = f"{'async ' * in_coroutine}def run():\n    start = now()\n    for _ in range({loops}):"
    exec(f"{_SET_UP}{head}{body}\n    return now() - start", scope)
    run = (lambda: asyncio.run(scope["run"]())) if in_coroutine else scope["run"]
    return lambda: run() * 1e9 / (loops * _UNROLLED)


def beside_a_plain_task(bench: Bench) -> Iterator[Result]:
    loops = bench.count(50_000 // _UNROLLED)
    for work, (in_coroutine, statement, without, at_most) in _FORMS.items():
        contenders = {
            "ours": _timer(statement, in_coroutine, loops),
            "without": _timer(without or "pass", in_coroutine, loops),
            "plain": _timer("with task('x'): pass", False, loops),
        }
        costs = bench.take_turns(contenders)
        added = costs["ours"] - costs["without"]
        yield Result(f"Recording: {work}", "ns", added, "with task", costs["plain"], at_most)
