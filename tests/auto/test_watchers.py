"""The garbage collector, the GIL, event loops and resources."""

import json
import signal

import pytest

import harness
from pyittbind import trace

needs_gil = pytest.mark.skipif(harness.FREE_THREADED, reason="this CPython has no GIL")


def test_each_collection_is_a_task_on_its_thread(scripts):
    recorded = scripts.record(
        """
        import gc, pyittbind as itt
        gc.disable(); gc.collect()
        def collect():
            for _ in range(100): cycle = []; cycle.append(cycle)
            del cycle
            with itt.task("request"), itt.track("GPU", "queue"):
                print(gc.collect(), threading.get_native_id())
        worker = threading.Thread(target=collect, name="worker"); worker.start(); worker.join()
        """,
        watch="gc",
    )
    collected, tid = map(int, scripts.result.stdout.split())
    [task] = [task for task in recorded.select(name="gc").tasks() if task.tid == tid]
    assert (task.domain, task.depth, task.track) == ("python.gc", 1, None)
    assert task.args == {"generation": 2, "collected": collected}
    assert collected >= 100


def test_a_recording_leaves_no_callback_and_says_if_it_lost_its_own(scripts):
    result = scripts.run(
        """
        import gc, pyittbind as itt
        with itt.record("first", watch="gc"): gc.collect()
        print(gc.callbacks)
        with itt.record("trace", watch=["gc"]): gc.callbacks.clear()
        """,
        quiet=False,
    )
    assert result.stdout == "[]\n"
    assert trace.open(scripts.folder / "first").warnings == []
    assert "out of gc.callbacks" in trace.open(scripts.output).warnings[0]


HOG = """
    import ctypes, json
    libc, has_held, may_end = ctypes.PyDLL(None), threading.Event(), threading.Event()
    def hog():
        {holding}; has_held.set(); may_end.wait()
    hogger = threading.Thread(target=hog, name="hog")
    start = time.monotonic_ns()
    hogger.start()
    while not has_held.is_set(): time.sleep(0.001)
    print(json.dumps([start, time.monotonic_ns(), hogger.native_id]))
    may_end.set()
"""


@needs_gil
@pytest.mark.parametrize(
    "before",
    [
        "",
        "import pyittbind; pyittbind.omnitrace.configure(push_region=print)",
        "import pyittbind; pyittbind.omnitrace.configure(push_region=print)\n"
        "    pyittbind.record('trace', watch='gil')",
    ],
    ids=["alone", "before the gate", "after the gate"],
)
def test_a_wait_for_the_gil_has_its_length_and_its_holder(scripts, before):
    source = f"\n    {before}" + HOG.format(holding="libc.usleep(500_000)")
    scripts.run(source, env={} if "record" in before else scripts.variables(watch="gil"))
    recorded = trace.open(scripts.output)
    start, end, holder = json.loads(scripts.result.stdout)
    wait = max(recorded.tasks(), key=lambda task: task.duration_ns)
    assert (wait.domain, wait.name, wait.tid) == ("python.gil", "GIL wait", wait.pid)
    assert wait.args == {"holder": "hog", "holder_tid": holder}
    assert start < wait.start_ns < wait.end_ns < end
    assert wait.duration_ns > 0.3e9
    assert recorded.report(by="thread")["tasks"][0]["thread"] == "MainThread"


@needs_gil
def test_a_wait_that_never_ends_is_in_the_trace(scripts):
    source = HOG.format(holding="libc.ualarm(500_000, 0); libc.pause()")
    recorded = scripts.record(source, watch="gil", status=-signal.SIGALRM)
    [wait] = [task for task in recorded.tasks() if not task.finished]
    assert (wait.name, wait.args["holder"]) == ("GIL wait", "hog")


def test_a_program_with_one_thread_has_no_gil_waits_and_no_blocked_loop(scripts):
    source = """
        import asyncio, selectors, pyittbind as itt
        loop = asyncio.new_event_loop()
        for _ in range(2):
            loop.run_until_complete(asyncio.sleep(0.1))
            time.sleep(0.1)
        loop.close()
        with selectors.EpollSelector() as reused:
            reused.select(0); time.sleep(0.1); reused.select(0)
        itt.marker("end")
        """
    recorded = scripts.record(source, watch="gil,asyncio")
    assert [task for task in recorded.tasks() if task.duration_ns > 0.09e9] == []
    assert recorded.select(domain="python.gil").tasks() == []


SERVICE = """
    import asyncio, json, selectors, {module}, pyittbind as itt
    def blocking_call():
        with selectors.EpollSelector() as own: own.select(0.1); own.select(0.1)
    async def main():
        {early}
        await asyncio.sleep(0.15)
        start = time.monotonic_ns()
        blocking_call()
        print(json.dumps([start, time.monotonic_ns(), threading.get_native_id()]))
        await asyncio.sleep(0.15)
        spin(0.1)
    server = threading.Thread(target={module}.run, args=[main()]); server.start(); server.join()
"""


@pytest.mark.parametrize("module", ["asyncio", pytest.param("uvloop", marks=pytest.mark.extras)])
@pytest.mark.parametrize("is_running", [False, True], ids=["new loop", "running loop"])
def test_a_blocked_loop_is_a_task_in_which_the_samples_name_the_cause(scripts, module, is_running):
    harness.need_modules(module)
    early = "itt.record('trace', auto=True)" if is_running else "pass"
    source = SERVICE.format(module=module, early=early)
    scripts.run(source, env={} if is_running else scripts.variables(auto=1))
    start, end, tid = json.loads(scripts.result.stdout)
    blocked = trace.open(scripts.output).select(name="blocked loop", min_duration=0.09)
    first, last = blocked.tasks()
    assert (first.domain, first.tid, last.tid) == ("python.asyncio", tid, tid)
    assert first.start_ns < start < end < first.end_ns < last.start_ns - 0.1e9
    assert [row["function"] for row in blocked.report()["lines"][:2]] == ["blocking_call", "spin"]


def test_a_loop_that_cannot_be_watched_is_named(scripts):
    source = """
        import asyncio, selectors
        loop = asyncio.SelectorEventLoop(selectors.PollSelector())
        loop.run_until_complete(asyncio.sleep(0)); loop.close()
        """
    [warning] = scripts.record(source, watch="asyncio", quiet=False).warnings
    assert "does not poll with epoll" in warning


def test_memory_and_cpu_are_counters(scripts):
    source = "time.sleep(0.35); big = b'x' * 200_000_000; spin(0.4)"
    values = {"rss": [], "cpu": []}
    for sample in scripts.record(source, watch="resources").counters():
        assert sample.domain == "process"
        values[sample.name].append(sample.value)
    assert 190e6 < values["rss"][-1] - values["rss"][0] < 220e6
    assert min(values["cpu"]) <= 2
    assert 15 < max(values["cpu"]) < 130


@needs_gil
def test_no_wait_stays_open_among_many_threads(scripts):
    recorded = scripts.record(
        """
        import pyittbind as itt
        def work():
            for _ in range(2): spin(0.002); time.sleep(0)
            with itt.task("after"): pass
        for _ in range(25):
            threads = [threading.Thread(target=work) for _ in range(16)]
            for thread in threads: thread.start()
            for thread in threads: thread.join()
        """,
        watch="gil",
    )
    assert len(recorded.select(name="GIL wait").tasks()) > 100
    assert {task.depth for task in recorded.select(name="after").tasks()} == {0}


@pytest.mark.parametrize(
    ("options", "ruled_out", "unchecked"),
    [
        ({"auto": True}, "hang, or loss to GC, the GIL or a blocked asyncio loop", ""),
        (
            {"auto": True, "exclude": "python.gil"},
            "hang, or loss to GC or a blocked asyncio loop",
            "the GIL",
        ),
        (
            {"sample": 100, "watch": "asyncio"},
            "hang or loss to a blocked asyncio loop",
            "GC or the GIL",
        ),
        ({"watch": "gc"}, "hang or loss to GC", "the GIL or a blocked asyncio loop"),
        ({"sample": 100}, "hang", "GC, the GIL or a blocked asyncio loop"),
    ],
)
def test_explain_rules_out_only_what_was_watched(scripts, options, ruled_out, unchecked):
    scripts.run(
        f"""
        import gc, pyittbind as itt
        with itt.record("trace", **{options}), itt.subscribe(id, domains=["other"]):
            gc.collect(0); time.sleep(0.4)
        """
    )
    advice = unchecked and f" Record with --auto to check for loss to {unchecked}."
    recorded, pack = trace.open(scripts.output), scripts.folder / "trace.ittz"
    assert recorded.explain()["verdict"] == f"No {ruled_out} was found.{advice}"
    recorded.pack(pack)
    assert trace.open(pack).explain()["verdict"] == recorded.explain()["verdict"]


def test_a_short_time_still_shows_the_watchers_but_a_pack_of_some_tasks_does_not(scripts):
    source = """
        import pyittbind as itt
        with itt.task("nap"): time.sleep(1.2)
        """
    recorded = scripts.record(source, auto=1)
    end = (recorded.select(name="nap").tasks()[0].end_ns - recorded.report()["start_ns"]) / 1e9
    verdict = recorded.select(start=end - 0.1, end=end - 0.099).explain()["verdict"]
    assert verdict == "No loss to GC, the GIL or a blocked asyncio loop was found."
    recorded.select(name="nap").pack(scripts.folder / "nap.ittz")
    verdict = trace.open(scripts.folder / "nap.ittz").explain()["verdict"]
    assert verdict.endswith("to check for loss to GC, the GIL or a blocked asyncio loop.")


def test_a_loop_that_is_blocked_at_the_edge_of_a_selection_is_not_just_starting(scripts):
    source = """
        import asyncio, pyittbind as itt
        def stall(): itt.cut("stall"); time.sleep(0.3); itt.cut("rest")
        async def main():
            time.sleep(0.3); await asyncio.sleep(0.1); stall(); await asyncio.sleep(0.1)
        asyncio.run(main())
        """
    recorded = scripts.record(source, auto=1)
    [found] = recorded.select(cut="stall").explain()["findings"]
    assert found["kind"] == "blocked_loop" and found["stack"][0].startswith("stall (")
    whole, from_the_start = (
        one.explain()["findings"] for one in (recorded, recorded.select(start=0))
    )
    assert [one["stack"] for one in from_the_start] == [one["stack"] for one in whole]


def test_a_loop_whose_last_work_blocks_it_is_mentioned(scripts):
    source = """
        import asyncio, gc
        async def main(): gc.disable(); time.sleep(1.5)
        asyncio.run(main())
        """
    text = str(scripts.record(source, auto=1).explain())
    assert "event loop was blocked" in text
