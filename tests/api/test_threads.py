"""Many threads annotating at once. On a free-threaded CPython they do so in parallel."""

import textwrap
from collections import Counter

import pytest

import harness
from api.support import by_name

THREADS, ROUNDS = 4, 600
IN_THREADS = f"""
import sys, threading
sys.setswitchinterval(1e-5)
ROUNDS = {ROUNDS}
start = threading.Barrier({THREADS})
threads = [
    threading.Thread(target=lambda me: (start.wait(), work(me)), args=[me])
    for me in range({THREADS})
]
for thread in threads: thread.start()
for thread in threads: thread.join()
"""


def record_threads(programs, source, afterwards=""):
    """Records a program in which each thread calls `work` with its number."""
    return programs.record(textwrap.dedent(source) + IN_THREADS + afterwards)


@pytest.mark.skipif(not harness.FREE_THREADED, reason="needs a free-threaded CPython")
def test_the_gil_stays_off(programs):
    result = programs.run("""
        import sys
        with itt.record("trace") as recording, itt.task("step"), itt.omnitrace.region("inner"):
            pass
        assert recording.open().tasks()
        print(sys._is_gil_enabled(), "pyittbind._speedups" in sys.modules)
    """)
    assert result.stdout == f"False {not programs.variables}\n"


def test_each_task_keeps_its_name_domain_and_arguments(programs):
    # New names all the time, so that the threads keep replacing each other's in the caches.
    trace = record_threads(
        programs,
        """
        def work(me):
            for round in range(ROUNDS):
                domain = f"domain {round % 100}"
                with itt.task(f"{me} {round}", domain=domain):
                    itt.task_begin(f"{me} {round}", domain=domain)
                    itt.annotate(me=me, round=round)
                    itt.task_end(domain=domain)
        """,
    )
    assert Counter(
        (task.name, task.domain, task.depth, task.finished, *task.args.values())
        for task in trace.tasks()
    ) == Counter(
        (f"{me} {round}", f"domain {round % 100}", depth, True, *[me, round] * depth)
        for me in range(THREADS)
        for round in range(ROUNDS)
        for depth in (0, 1)
    )


def test_threads_share_blocks_functions_and_counters(programs):
    trace = record_threads(
        programs,
        """
        shared, total = itt.task("shared"), itt.Counter("total")

        @itt.task("generator")
        def generator():
            yield

        @itt.task("function")
        def function():
            list(generator())

        def work(me):
            for _ in range(ROUNDS):
                with shared, itt.task(): function()
                total.add(1)
        """,
    )
    counts = Counter(task.name for task in trace.tasks() if task.finished)
    assert list(counts.values()) == [THREADS * ROUNDS] * 4
    assert [sample.value for sample in trace.counters()] == list(range(1, THREADS * ROUNDS + 1))


def test_generators_that_pass_from_thread_to_thread(programs):
    trace = record_threads(
        programs,
        """
        import queue
        begun = queue.SimpleQueue()

        def generator():
            with itt.task("passed") as task:
                task.annotate(ender=(yield))
            yield

        def work(me):
            for _ in range(ROUNDS):
                with itt.task("own"):
                    next(mine := generator())
                    begun.put(mine)
                    begun.get().send(me)
        """,
    )
    assert Counter((task.name, task.finished, *task.args.values()) for task in trace.tasks()) == {
        ("own", True): THREADS * ROUNDS,
        **{("passed", True, me): ROUNDS for me in range(THREADS)},
    }


def test_a_domain_is_switched_while_others_use_it(programs):
    trace = record_threads(
        programs,
        """
        domain = itt.Domain("switched")
        def work(me):
            for round in range(ROUNDS):
                if me == 0: domain.enabled = round % 2 == 0
                with domain.task("maybe"), itt.task("always"): pass
        """,
        afterwards="with domain.task('while off'): pass",
    )
    counts = Counter((task.name, task.finished) for task in trace.tasks())
    assert counts.pop(("always", True)) == THREADS * ROUNDS
    assert list(counts) == [("maybe", True)]


def test_a_thread_ends_its_own_span_of_a_shared_id(programs):
    trace = programs.record("""
        import threading
        begun, ended = threading.Event(), threading.Event()

        def other():
            itt.task_begin_overlapped("second", id=1)
            begun.set()
            ended.wait()
            itt.task_end_overlapped(1)

        itt.task_begin_overlapped("first", id=1).annotate(mine=1)
        thread = threading.Thread(target=other)
        thread.start()
        begun.wait()
        itt.task_end_overlapped(1)
        ended.set()
        thread.join()
    """)
    tasks = by_name(trace)
    assert tasks["first"].end_ns < tasks["second"].end_ns
