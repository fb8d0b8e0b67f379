"""Each call of a Python function as a task."""

import json
import sys
from collections import Counter
from pathlib import Path

import pytest

import harness
from api.support import outline, paths
from pyittbind import trace
from trace_files import timelines

MONITORS = sys.version_info >= (3, 12)


def calls(recorded):
    return [line.replace("__main__.", "") for line in outline(recorded)]


def counts(recorded):
    return Counter(line.strip() for line in calls(recorded))


def test_only_the_programs_own_code_is_recorded_with_its_place(scripts):
    (scripts.folder / "helper.py").write_text("import json\ndef dump(x): return json.dumps(x)\n")
    recorded = scripts.record(
        """
        import collections, helper, pyittbind, rich.text
        class Shop(collections.namedtuple("Fields", "name")):
            @property
            def sign(self):
                def inner(): return helper.dump(self.name)
                return inner()
        Shop("x").sign, rich.text.Text("y"), pyittbind.status()
        """,
        functions=1,
    )
    assert calls(recorded) == [
        *("<module>", " helper.<module>", " Shop"),
        *(" Shop.sign", "  Shop.sign.<locals>.inner", "   helper.dump"),
    ]
    assert {task.domain for task in recorded.tasks()} == {"python.functions"}
    rows = {row["name"]: row for row in recorded.report()["tasks"]}
    assert (rows["helper.dump"]["file"], rows["helper.dump"]["line"]) == (
        str(scripts.folder / "helper.py"),
        2,
    )
    assert rows["__main__.Shop.sign"]["line"] == scripts.line("@property")
    recorded.export(scripts.folder / "t.pftrace")
    drawn = {one.name: one.args for one in timelines.slices(scripts.folder / "t.pftrace")}
    assert drawn["helper.dump"] == {"itt.source": "helper.py:2"}
    recorded.pack(scripts.folder / "t.ittz")
    assert trace.open(scripts.folder / "t.ittz").report()["tasks"] == recorded.report()["tasks"]


def test_workers_have_the_functions_sent_to_them_but_not_their_start_up(scripts):
    recorded = scripts.record(
        """
        import collections, multiprocessing
        def work():
            collections.namedtuple("Made", "up")
            exec(compile("def sent(): pass\\nsent()", "<dynamic-code>", "exec"), globals())
        if __name__ == "__main__":
            worker = multiprocessing.get_context("spawn").Process(target=work)
            worker.start(); worker.join()
        """,
        functions=1,
    )
    names = {task.name for task in recorded.tasks()}
    assert names == {"__main__.<module>", "__main__.work", "__main__.sent"}


def test_two_functions_with_one_name_get_no_place(scripts):
    recorded = scripts.record("(lambda: 1)()\n(lambda: 2)()", functions=1)
    [row] = recorded.select(name="*<lambda>").report()["tasks"]
    assert (row["count"], row.get("line")) == (2, None)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("json", {"json.dumps", "json.encoder.JSONEncoder.encode"}),
        ("json.enc*", {"json.encoder.JSONEncoder.encode"}),
        ("script, textwrap", {"__main__.work", "textwrap.indent"}),
    ],
)
def test_patterns_choose_modules(scripts, patterns, expected):
    source = """
        import json, textwrap
        def work(): json.dumps("x"), textwrap.indent("x", " ")
        work()
        """
    names = {task.name for task in scripts.record(source, functions=patterns).tasks()}
    every = {"__main__.work", "textwrap.indent", "json.dumps", "json.encoder.JSONEncoder.encode"}
    assert names & every == expected


def test_exceptions_generators_and_coroutines_balance(scripts):
    recorded = scripts.record(
        """
        import types
        def leaf(): pass
        def fails(): leaf(); raise KeyError
        def catches():
            try: fails()
            except KeyError: leaf()
        def numbers():
            try: yield leaf()
            except ValueError: yield leaf()
        def outer(): yield from numbers()
        @types.coroutine
        def pause(): yield
        async def job(): await pause(); leaf()
        catches()
        one = numbers(); next(one); one.throw(ValueError); list(one)
        list(outer())
        list(job().__await__())
        """,
        functions=1,
    )
    assert calls(recorded)[1:] == [
        *(" catches", "  fails", "   leaf", "  leaf"),
        *(" numbers", "  leaf", " numbers", "  leaf", " numbers"),
        *(" outer", "  numbers", "   leaf", " outer", "  numbers"),
        *(" job", "  pause", " job", "  pause", "  leaf"),
    ]


def test_calls_nest_with_annotations_and_native_tasks(scripts):
    recorded = scripts.record(
        """
        import contextlib, pyittbind as itt
        from pyittbind import capi
        domain, name = capi.itt_create_domain("native"), capi.itt_create_string("kernel")
        def callback(): itt.annotate(seen=1)
        @itt.task("decorated")
        def load():
            capi.itt_task_begin(domain, 0, 0, name, 0); callback(); capi.itt_task_end(domain, 0)
        def begins(): itt.task_begin("outlives")
        def device(): itt.task_begin("copy"); itt.task_end()
        with itt.task("step"): load()
        begins(); callback(); itt.task_end()
        with itt.track("GPU", "queue"): device()
        """,
        functions=1,
    )
    assert calls(recorded)[1:] == [
        *(" step", "  decorated", "   load", "    kernel", "     callback"),
        *(" begins", "  outlives", "  callback", " device", "copy"),
    ]
    annotated = {task.name for task in recorded.tasks() if task.args}
    assert annotated == {"decorated", "outlives"}
    assert [task.name for task in recorded.tasks() if task.track] == ["copy"]


def test_calls_follow_the_task_of_their_coroutine(scripts):
    recorded = scripts.record(
        """
        import asyncio, pyittbind as itt
        def parse():
            with itt.task("query"): leaf()
        def leaf(): pass
        def elsewhere(): leaf()
        async def fetch(): await asyncio.sleep(0); parse()
        async def handle(name):
            with itt.task(name):
                await fetch()
                await asyncio.to_thread(elsewhere)
        async def main(): await asyncio.gather(handle("a"), handle("b"))
        asyncio.run(main())
        """,
        functions=1,
    )
    found = {path.replace("__main__.", "") for path in paths(recorded, scripts.folder)}
    assert {path for path in found if path.endswith("leaf")} == {
        f"{name} > {rest} > leaf"
        for name in "ab"
        for rest in ("fetch > parse > query", "elsewhere")
    }
    assert "<module> > handle" in found


def test_greenlets_keep_their_calls_apart(scripts):
    harness.need_modules("greenlet")
    recorded = scripts.record(
        """
        import greenlet
        def switch(): greenlet.getcurrent().parent.switch()
        def first(): switch()
        def second(): switch(); spin(0.02)
        one, two = greenlet.greenlet(first), greenlet.greenlet(second)
        one.switch(), two.switch(), one.switch(), two.switch()
        """,
        functions=1,
    )
    found = {path.replace("__main__.", "") for path in paths(recorded, scripts.folder)}
    assert {"first > switch", "second > switch", "second > spin"} < found
    tasks = {task.name.removeprefix("__main__."): task for task in recorded.tasks()}
    assert all(task.finished for task in tasks.values())
    assert tasks["first"].end_ns < tasks["spin"].start_ns


@pytest.mark.parametrize("sea", [False, True], ids=["fast path", "two outputs"])
def test_short_calls_take_no_disk(scripts, sea):
    recorded = scripts.record(
        """
        import gc, pyittbind as itt
        gc.disable()
        def quick(): pass
        def marks(): itt.marker("here")
        def slow():
            for _ in range(200_000): quick()
            spin(0.25); marks()
        slow()
        """,
        functions_min="0.2s",
        env={"INTEL_SEA_SAVE_TO": scripts.folder / "sea"} if sea else {},
    )
    assert calls(recorded) == ["<module>", " slow", "  spin", "  marks"]
    assert 0.25e9 <= recorded.tasks()[2].duration_ns < recorded.tasks()[1].duration_ns
    assert recorded.size <= 64 << 10


def test_a_block_traces_old_threads_and_leaves_no_call_open(scripts):
    recorded = scripts.record(
        """
        import queue, pyittbind as itt
        orders, done = queue.Queue(), queue.Queue()
        def before(): pass
        def inside(): pass
        def after(): pass
        def straddles(): done.put(1); orders.get()
        def serve():
            while order := orders.get(): order(); done.put(1)
        def ask(order): orders.put(order); done.get()
        worker = threading.Thread(target=serve, name="old"); worker.start()
        ask(before)
        with itt.trace_functions():
            ask(inside); ask(straddles)
        ask(1); ask(after); orders.put(None); worker.join()
        @itt.trace_functions
        def decorated(): inside()
        decorated(); after()
        with itt.task("last"): pass
        """
    )
    assert counts(recorded) == {"ask": 2, "inside": 2, "straddles": 1, "decorated": 1, "last": 1}
    rows = recorded.report(by="thread")["tasks"]
    assert {row["thread"] for row in rows if row["name"] == "__main__.straddles"} == {"old"}
    assert recorded.tasks()[-1].depth == 0


def test_a_later_request_gets_what_an_earlier_one_left_out(scripts):
    recorded = scripts.record(
        """
        import pickle, textwrap, pyittbind as itt
        def work(): textwrap.dedent("x")
        for modules in (None, "textwrap", None):
            with pickle.loads(pickle.dumps(itt.trace_functions(modules))):
                work(); work()
        """
    )
    assert [line for line in calls(recorded) if not line.startswith(" ")] == [
        *("work", "work", "textwrap.dedent", "textwrap.dedent", "work", "work")
    ]


def test_another_collector_gets_ordinary_tasks(scripts):
    source = Path(__file__).parent.parent / "api" / "foreign_collector.c"
    library = harness.compile_native(source, scripts.folder / "libforeign.so", "-shared", "-fPIC")
    log = scripts.folder / "calls.log"
    scripts.run(
        """
        import pyittbind as itt
        def quick(): pass
        def slow(): quick(); time.sleep(0.3)
        with itt.trace_functions(): quick()
        with itt.trace_functions(min_duration=0.2): slow()
        """,
        env={"INTEL_LIBITTNOTIFY64": library, "FOREIGN_LOG": log},
    )
    rows = [line.split("\t") for line in log.read_text().splitlines() if line.startswith("task_")]
    assert [[row[0], *(word for word in row if "." in word)] for row in rows] == [
        ["task_begin", "python.functions", "__main__.quick"],
        ["task_end", "python.functions"],
        ["task_begin_ex", "python.functions", "__main__.slow"],
        ["task_end_ex", "python.functions"],
    ]


def test_a_block_needs_no_collector_yet_and_mistakes_show_without_one(scripts):
    result = scripts.run(
        """
        import pyittbind as itt
        for arguments in ([1], [[]], [[2]], [None, -1], [None, "1ms"]):
            try: itt.trace_functions(*arguments)
            except (TypeError, ValueError) as error: print(str(error).partition(" must")[0])
        def early(): pass
        def late(): pass
        with itt.trace_functions():
            early()
            with itt.record("trace"): late()
        """
    )
    assert result.stdout.splitlines() == ["modules"] * 2 + ["a module"] + ["min_duration"] * 2
    assert calls(trace.open(scripts.output)) == ["late"]


def test_without_the_accelerator_it_says_so(scripts):
    recorded = scripts.record("spin(0.05)", functions=1, sample=100, no_speedups=1, quiet=False)
    assert scripts.result.stderr.count("needs the accelerator") == 1
    assert "needs the accelerator" in recorded.warnings[0]
    assert recorded.samples()


def test_a_deep_recursion_runs_and_the_recursion_limit_stays(scripts):
    source = """
        def down(depth): return depth and 1 + down(depth - 1)
        def reach(depth):
            try: return reach(depth + 1)
            except RecursionError: return depth
        def later(): pass
        print(reach(0))
        # Before 3.11 every call takes room on the C stack, traced or not.
        deep = 80_000 if sys.version_info >= (3, 11) else 10_000
        sys.setrecursionlimit(10**6)
        print(down(deep))
        threading.stack_size(256 << 10)
        small = threading.Thread(target=lambda: print(down(deep // 40)))
        small.start(); small.join()
        later()
        """
    expected = scripts.run(source).stdout
    recorded = scripts.record(source, functions=1, quiet=False)
    assert scripts.result.stdout == expected
    report = recorded.report()
    assert report["unfinished"] == 0
    assert {row["name"]: row["count"] for row in report["tasks"]}["__main__.later"] == 1
    assert ["too deep" in warning for warning in report["warnings"]] == [True] * (not MONITORS)


def test_profilers_debuggers_and_coverage_work_beside_it(scripts):
    harness.need_modules("coverage")
    recorded = scripts.record(
        """
        import bdb, cProfile, coverage, json, pstats
        def work():
            return 1  # covered
        with cProfile.Profile() as profile: work()
        profiled = [key[2] for key in pstats.Stats(profile).stats]
        measuring = coverage.Coverage(data_file=None); measuring.start(); work(); measuring.stop()
        stepped = []
        debugger = bdb.Bdb(); debugger.user_line = lambda frame: stepped.append(frame.f_lineno)
        debugger.runcall(work)
        work()
        print(json.dumps(["work" in profiled, measuring.get_data().lines(__file__), stepped]))
        """,
        functions=1,
    )
    line = scripts.line("# covered")
    profiled, covered, stepped = json.loads(scripts.result.stdout)
    assert (profiled, line in covered, stepped) == (True, True, [line])
    assert counts(recorded)["work"] == 4


def test_the_trace_says_when_the_hook_was_taken(scripts):
    recorded = scripts.record(
        """
        if sys.version_info >= (3, 12):
            sys.monitoring.set_events(4, 0); sys.monitoring.free_tool_id(4)
        else:
            import ctypes
            api = ctypes.pythonapi; api.PyInterpreterState_Get.restype = ctypes.c_void_p
            state = ctypes.c_void_p(api.PyInterpreterState_Get())
            api._PyInterpreterState_SetEvalFrameFunc(state, api._PyEval_EvalFrameDefault)
        """,
        functions=1,
        quiet=False,
    )
    assert ["took the hook" in warning for warning in recorded.warnings] == [True]


def test_a_ring_keeps_places_and_open_calls(scripts):
    recorded = scripts.record(
        """
        def tick(): pass
        def run():
            for _ in range(400_000): tick()
            os.kill(os.getpid(), 9)
        run()
        """,
        functions=1,
        ring_size="1M",
        status=-9,
    )
    report = recorded.report()
    assert [row["name"] for row in report["open_tasks"]] == ["__main__.<module>", "__main__.run"]
    assert report["tasks"][0]["line"] == scripts.line("def tick")
    assert 10_000 < report["count"] < 100_000


@pytest.mark.extras
def test_torch_compiles_and_profiles_beside_it(scripts):
    harness.need_modules("torch")
    recorded = scripts.record(
        """
        import torch, pyittbind as itt
        graphs = []
        def backend(graph, inputs): graphs.append(graph); return graph
        def helper(x): return x.sin()
        @torch.compile(backend=backend, fullgraph=True)
        def model(x): return helper(x) + 1
        def later(): pass
        for _ in range(3): model(torch.ones(2))
        with torch.profiler.profile(with_stack=True) as theirs: later(); torch.ones(2)
        later()
        print(len(graphs), any("ones" in event.name for event in theirs.events()))
        """,
        functions=1,
        auto=1,
        quiet=False,
    )
    assert (scripts.result.stdout, recorded.warnings) == ("1 True\n", [])
    assert {name: counts(recorded)[name] for name in ("model", "later")} == {"model": 3, "later": 2}


def test_ctrl_c_is_never_lost_and_leaves_no_block_open(scripts):
    scripts.run(
        """
        import signal, pyittbind as itt
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        def afterwards(): pass
        # In CPython 3.13, a `try` does not cover the jump back of a `while` directly inside it.
        def until_interrupted(end):
            while time.time() < end or signal.getitimer(signal.ITIMER_REAL)[0]:
                with itt.trace_functions(): pass
        lost = 0
        with itt.record("trace"):
            with itt.trace_functions(): pass
            for number in range(200):
                try:
                    signal.setitimer(signal.ITIMER_REAL, 0.0003 + number * 1e-6)
                    until_interrupted(time.time() + 0.05)
                    lost += 1
                except KeyboardInterrupt: pass
            afterwards(); itt.marker("end")
        print(lost)
        """
    )
    assert scripts.result.stdout == "0\n"
    # In 3.14, a handler can keep any `with` statement from calling `__exit__`.
    if sys.version_info[:2] != (3, 14):
        assert trace.open(scripts.output).select(name="*.afterwards").tasks() == []
